"""`bench list`"""

import textwrap
from enum import StrEnum
from typing import Annotated

import typer

from disbench.cli.common import argument, one_of


class Kind(StrEnum):
    STUDIES = "studies"
    MODELS = "models"
    ARCHITECTURES = "architectures"
    METRICS = "metrics"
    DATASETS = "datasets"
    REGIMES = "regimes"

    @classmethod
    def _missing_(cls, value: object) -> "Kind | None":
        """The manual's words for two of the kinds."""
        return {"methods": cls.MODELS, "networks": cls.ARCHITECTURES}.get(str(value))


def list_names(
    kind: Annotated[
        Kind | None,
        argument(
            "`studies`, `models` (or `methods`), `architectures` (or `networks`), `metrics`, "
            "`datasets` or `regimes`. By default, all of them.",
            "KIND",
            parser=one_of(Kind, "kind"),
        ),
    ] = None,
) -> None:
    """List the built-in names that a study can use, with their settings.

        bench list models
        bench list metrics

    Each name is followed by a short description, and by its settings with their defaults.
    """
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
