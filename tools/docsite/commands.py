"""Each command of `bench`, in the words of its `--help`."""

import inspect
from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from disbench.cli import app
from disbench.cli.help import help_entry, usage
from docsite.writing import blocks, fenced, required, table


def _sections(command: Any, name: str, heading: str) -> Iterator[str]:
    children = getattr(command, "commands", {})
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    words = [name, *usage(arguments), "COMMAND" if children else "[OPTIONS]"]
    yield f"{heading} {name}"
    yield fenced(" ".join(words), "text")
    yield inspect.cleandoc(required(command.help, name))
    panels: dict[str, list[list[str]]] = {}
    for panel, term, text in map(help_entry, command.params):
        panels.setdefault(panel, []).append([f"`{term}`", required(text, f"{name} {term}")])
    for panel in sorted(panels, key=lambda panel: panel == "Options"):
        yield table([panel, "Meaning"], panels[panel])
    yield inspect.cleandoc(command.epilog or "")
    for word, child in children.items():
        yield from _sections(child, f"{name} {word}", heading)


def commands(heading: str) -> str:
    return blocks(*_sections(get_command(app), "bench", heading))
