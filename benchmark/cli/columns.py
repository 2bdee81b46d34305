"""Plain aligned columns, quick enough for a hundred thousand rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import typer

from disbench.spec import Params, RunSpec


def print_columns(columns: dict[str, list[str]]) -> None:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    widths = [max(map(len, [name, *cells])) for name, cells in columns.items()]
    typer.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def shown(value: Any) -> str:
    """A setting's value as a study would spell it."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


def _labels(named: list[tuple[str, Params]]) -> list[str]:
    """Each name, with those of its settings that tell its entries apart."""
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, params in named:
        for key, value in params.items():
            seen[name, key].add(repr(value))
    return [
        " ".join([name, *(f"{k}={shown(v)}" for k, v in params.items() if len(seen[name, k]) > 1)])
        for name, params in named
    ]


def run_columns(runs: Sequence[RunSpec]) -> dict[str, list[str]]:
    return {
        "run": [run.id for run in runs],
        "dataset": _labels([(run.dataset, run.dataset_params) for run in runs]),
        "regime": _labels([(run.regime, run.regime_params) for run in runs]),
        "model": _labels([(run.model, run.params) for run in runs]),
        "steps": [str(run.steps) for run in runs],
        "seed": [str(run.seed) for run in runs],
    }
