"""The layout of `--help`: a usage line, the docstring, and the options under their headings.

Typer's own layout shows types such as `<bool>`, and leaves half of 80 columns for the text.
Docstrings and help texts are Markdown, because the manual's page of commands is made from them.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class _Layout:
    help: str | None

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        for paragraph in inspect.cleandoc(self.help or "").split("\n\n"):
            formatter.write_paragraph()
            if paragraph.startswith("    "):  # an example, which must stay as it is typed
                formatter.write(f"{paragraph}\n")
            else:
                with formatter.indentation():
                    formatter.write_text(paragraph)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = getattr(self, "commands", {}).items()
        entries = [
            *((_heading(c, "Commands"), name, c.help.split("\n\n")[0]) for name, c in commands),
            *map(help_entry, ctx.command.get_params(ctx)),
        ]
        sections = defaultdict(list)
        for heading, term, text in entries:
            sections[heading].append((term, text))
        for heading in sorted(sections, key=lambda heading: heading == "Options"):
            with formatter.section(typer.style(heading, bold=True)):
                formatter.write_dl(sections[heading], col_max=22)


class Command(_Layout, TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*usage(p for p in self.params if p.param_type_name == "argument"), "[OPTIONS]"]


class Group(_Layout, TyperGroup):
    pass


def usage(arguments: Iterable[Any]) -> Iterable[str]:
    for argument in arguments:
        name = argument.metavar if argument.required else f"[{argument.metavar}]"
        yield name if argument.nargs == 1 else f"{name}..."


def _heading(item: Any, default: str) -> str:
    panel = getattr(item, "rich_help_panel", None)
    return panel if isinstance(panel, str) else default


def help_entry(param: Any) -> tuple[str, str, str]:
    text = param.help
    if param.show_default and not isinstance(param.default, bool | None):
        text += f" By default, `{param.default}`."
    if param.param_type_name == "argument":
        return "Arguments", param.metavar, text
    flags = ", ".join(sorted([*param.opts, *param.secondary_opts], key=len))
    return _heading(param, "Options"), f"{flags} {param.metavar or ''}".strip(), text
