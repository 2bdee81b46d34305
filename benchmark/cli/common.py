"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_DB = Path("results.db")

Db = Annotated[Path, typer.Option("--db", metavar="PATH", help="The results database.")]
StudyName = Annotated[str | None, typer.Argument(help="A study's name. Default: all of them.")]


def names_option(help: str, panel: str = "Input") -> Any:
    """An option that takes a comma-separated list, and may be repeated."""
    return typer.Option(help=help, metavar="A,B", show_default=False, rich_help_panel=panel)


def option(help: str, panel: str, *flags: str, **options: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel=panel, **options)


def names_in(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


Ignore = Annotated[list[str] | None, names_option("Columns to leave out.")]

Categorical = Annotated[
    list[str] | None, names_option("Factors that have no order, by name or position from 0.")
]

Missing = Annotated[
    str | None, option("A value that stands for a missing label.", "Input", metavar="VALUE")
]

Decimal = Annotated[
    str | None, option("The decimal mark, where it is ambiguous.", "Input", metavar="MARK")
]

MetricSettings = Annotated[
    list[str] | None,
    option(
        "A metric's setting, such as dci.trees=10. A list sweeps it.",
        "Scoring",
        "--set",
        metavar="METRIC.KEY=VALUE",
    ),
]
