"""Each command of `bench`, from the same declarations as its `--help`."""

import inspect
from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from disbench.cli import app
from docsite.writing import blocks, fenced, literal, required, table

_MARKS = "*<["  # help is plain text


def _placeholder(parameter: Any) -> str:
    return parameter.metavar or parameter.name.upper()


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def _spelling(parameter: Any) -> str:
    word = _placeholder(parameter)
    if not _is_argument(parameter):
        flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
        return flags if parameter.is_flag else f"{flags} {word}"
    if parameter.metavar and not word.isalpha():
        return word
    word = word if parameter.required else f"[{word}]"
    return f"{word}..." if parameter.nargs == -1 else word


def _row(parameter: Any, command: str) -> list[str]:
    text = literal(required(parameter.help, f"{parameter.opts[0]} of {command}"), _MARKS)
    default = parameter.default
    if parameter.show_default and default not in (None, "") and not isinstance(default, bool):
        text += f" Default: `{default}`."
    return [f"`{_spelling(parameter)}`", text]


def _sections(command: Any, name: str, heading: str) -> Iterator[str]:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    children = getattr(command, "commands", {})
    usage = [name, *(_spelling(parameter) for parameter in shown if _is_argument(parameter))]
    if not all(map(_is_argument, shown)):
        usage.append("[OPTIONS]")
    yield f"{heading} {name}"
    yield literal(inspect.cleandoc(required(command.help, name)), _MARKS)
    yield fenced(" ".join(usage + (["COMMAND"] if children else [])), "text")
    panels: dict[str, list[list[str]]] = {}
    for parameter in shown:
        panel = parameter.rich_help_panel or ("Arguments" if _is_argument(parameter) else "Options")
        panels.setdefault(panel, []).append(_row(parameter, name))
    yield from (table([panel, "Meaning"], rows) for panel, rows in panels.items())
    yield literal(inspect.cleandoc(command.epilog or ""), _MARKS)
    for word, child in children.items():
        if not child.hidden:
            yield from _sections(child, f"{name} {word}", heading)


def commands(heading: str) -> str:
    return blocks(*_sections(get_command(app), "bench", heading))
