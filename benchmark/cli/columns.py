"""Runs as aligned columns."""

from collections.abc import Sequence

import typer

from disbench.base.text import aligned
from disbench.reports.names import Named, titles
from disbench.spec import RunSpec


def print_columns(columns: dict[str, list[str]]) -> None:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    typer.echo("\n".join(aligned(rows)))


def run_columns(runs: Sequence[RunSpec]) -> dict[str, list[str]]:
    return {
        "run": [run.id for run in runs],
        "dataset": titles([Named(run.dataset, run.dataset_params) for run in runs]),
        "regime": titles([Named(run.regime, run.regime_params) for run in runs]),
        "model": titles([Named(run.model, run.params) for run in runs]),
        "steps": [str(run.steps) for run in runs],
        "seed": [str(run.seed) for run in runs],
    }
