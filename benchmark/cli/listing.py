"""`bench list`"""

import textwrap
from enum import StrEnum
from typing import Annotated

import typer


class Kind(StrEnum):
    STUDIES = "studies"
    MODELS = "models"
    ARCHITECTURES = "architectures"
    METRICS = "metrics"
    DATASETS = "datasets"
    REGIMES = "regimes"


def list_names(
    kind: Annotated[Kind | None, typer.Argument(help="Only this kind of name.")] = None,
) -> None:
    """List the names that a study can use, with their settings and defaults."""
    from disbench.api import names
    from disbench.reports.names import spelled

    for each in [kind] if kind else list(Kind):
        typer.secho(each.capitalize(), bold=True)
        for name, about in names.list_names(each).items():
            typer.echo(f"  {name}")
            pairs = [k if v is ... else f"{k}={spelled(v)}" for k, v in about.settings.items()]
            settings = f"settings: {', '.join(pairs)}" if pairs else ""
            for text in filter(None, [about.summary, *about.remarks, settings]):
                typer.echo(textwrap.indent(textwrap.fill(text, 92), " " * 6))
        typer.echo()
