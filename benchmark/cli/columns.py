"""Runs as aligned columns."""

from collections.abc import Sequence

import typer

from disbench.base.text import aligned
from disbench.reports.likeness import run_titles
from disbench.spec import RunSpec
from disbench.store.labels import Labels


def print_columns(columns: dict[str, list[str]]) -> None:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    typer.echo("\n".join(aligned(rows)))


def run_columns(runs: Sequence[RunSpec], labels: Labels) -> dict[str, list[str]]:
    return {
        "run": [run.id for run in runs],
        **run_titles(runs, labels),
        "steps": [str(run.steps) for run in runs],
        "seed": [str(run.seed) for run in runs],
    }
