"""How tables and figures look, and what the terminal is told of them."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from disbench.cli.common import option

_LOOK = "Appearance"

LabelTexts = Annotated[
    list[str] | None,
    option(
        "Show a model, regime, data set or score under another name, as in "
        "`beta_vae=β-VAE`. If NAME itself has an equals sign, put spaces around the one "
        "before TEXT. Nothing is stored. You can repeat this option.",
        "NAME=TEXT",
        panel=_LOOK,
        flag="--label",
    ),
]
Order = Annotated[
    list[str] | None, option("Show these models first, in this order.", "A,B", panel=_LOOK)
]
Size = Annotated[
    str | None,
    option(
        "The width and height of each figure in inches, legend included, as in `5.5x3`.",
        "WxH",
        panel=_LOOK,
    ),
]
Dpi = Annotated[
    int | None,
    option("The resolution of PNG files in dots per inch. By default, 150.", "N", panel=_LOOK),
]


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size((100, 24)).columns)


def wrote(paths: Iterable[Path]) -> None:
    for path in paths:
        typer.echo(f"wrote {path}", err=True)
