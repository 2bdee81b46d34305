"""`bench list`"""

import textwrap
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

Entry = tuple[str, list[str]]  # a name, and paragraphs about it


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
    for each in [kind] if kind else list(Kind):
        typer.secho(each.capitalize(), bold=True)
        for name, paragraphs in _entries(each):
            typer.echo(f"  {name}")
            for text in filter(None, paragraphs):
                typer.echo(textwrap.indent(textwrap.fill(text, 92), " " * 6))
        typer.echo()


def _summary(kind: type) -> str:
    return " ".join((kind.__doc__ or "").split("\n\n")[0].split())


def _defaults(settings: "type[BaseModel]") -> str:
    from disbench.reports.names import spelled

    pairs = [
        name
        if field.is_required()
        else f"{name}={spelled(field.get_default(call_default_factory=True))}"
        for name, field in settings.model_fields.items()
    ]
    return f"settings: {', '.join(pairs)}" if pairs else ""


def _entries(kind: Kind) -> Iterator[Entry]:
    if kind is Kind.STUDIES:
        from disbench.study.locate import bundled_studies
        from disbench.study.yamlfile import read_yaml

        for name, path in bundled_studies().items():
            study = read_yaml(path).plain()
            profiles = ", ".join(study.get("profiles", ()))
            yield name, [study.get("note", ""), profiles and f"profiles: {profiles}"]
    elif kind is Kind.MODELS:
        from disbench.models import METHODS

        for name, method in METHODS.items():
            alone = method.unstackable and f"trains one run at a time: {method.unstackable}"
            yield name, [_summary(method), _defaults(method.Settings), alone or ""]
    elif kind is Kind.ARCHITECTURES:
        from disbench.models import ARCHITECTURES

        yield from ((name, [_summary(recipe)]) for name, recipe in ARCHITECTURES.items())
    elif kind is Kind.METRICS:
        from disbench.metrics import METRICS

        for name, metric in METRICS.items():
            outputs = (
                f"{name}.{part}".rstrip(".") + f" ({way})" for part, way in metric.outputs.items()
            )
            yield (
                name,
                [_summary(metric), f"scores (better): {', '.join(outputs)}", _defaults(metric)],
            )
    else:
        from disbench.datasets import DATASETS, REGIMES

        for name, spec in (DATASETS if kind is Kind.DATASETS else REGIMES).items():
            yield name, [_summary(spec), _defaults(spec)]
