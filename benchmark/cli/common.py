"""Options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from disbench.base.errors import unknown

DEFAULT_DB = Path("results.db")

INPUT = "Reading the input"
SCORING = "Scoring"
OUTPUT = "Output"


def option(
    help: str, metavar: str | None = None, *, panel: str | None = None, flag: str = "", **more: Any
) -> Any:
    """An option, under the heading `panel`. A switch has a `flag` and no `metavar`."""
    return typer.Option(*flag.split(), help=help, metavar=metavar, rich_help_panel=panel, **more)


def argument(help: str, metavar: str, **more: Any) -> Any:
    return typer.Argument(help=help, metavar=metavar, **more)


def one_of(choices: type[StrEnum], noun: str) -> Callable[[str], StrEnum]:
    """A parser that offers the nearest choice in place of a wrong one."""

    def parse(word: str) -> StrEnum:
        try:
            return choices(word.lower())
        except ValueError:
            raise typer.BadParameter(unknown(noun, word, choices)) from None

    return parse


def names_in(values: list[str] | None) -> list[str]:
    """The names of an option that takes a comma-separated list, and may be repeated."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


Db = Annotated[Path, option("The results database.", "PATH", flag="--db")]

StudyName = Annotated[
    str | None, argument("The name of a study in the database. By default, all studies.", "STUDY")
]

Ignore = Annotated[
    list[str] | None,
    option("Leave out these columns. Patterns such as `'kl_*'` work too.", "A,B", panel=INPUT),
]

Categorical = Annotated[
    list[str] | None,
    option(
        "The factors whose values have no order, such as shape. Give their names, or their "
        "positions from 0.",
        "A,B",
        panel=INPUT,
    ),
]

Missing = Annotated[
    str | None,
    option(
        "Read this value, such as -999, as a missing label. Blanks, NA and NaN always count "
        "as missing.",
        "VALUE",
        panel=INPUT,
    ),
]

DECIMAL = "The decimal mark, `.` or `,`. It is needed only if numbers like 1,250 are ambiguous."

Decimal = Annotated[str | None, option(DECIMAL, "MARK", panel=INPUT)]

MetricSettings = Annotated[
    list[str] | None,
    option(
        "Change a setting of a metric, as in `dci.trees=10`. A list, as in "
        "`'higgins.group_size=[8,64]'`, gives a score for each value. You can repeat this "
        "option.",
        "METRIC.KEY=VALUE",
        panel=SCORING,
        flag="--set",
    ),
]
