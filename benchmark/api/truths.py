"""The factors that an audit is of: a user's own, or those that a regime draws from a data set."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from disbench import datasets
from disbench.api.data import find_data
from disbench.base.errors import UsageError, unknown
from disbench.base.factors import UNKNOWN
from disbench.base.text import fold, known_name
from disbench.datasets import DATASETS, DatasetSpec, Regime
from disbench.inputs.columns import Columns, select
from disbench.inputs.reading import read_labels
from disbench.metrics.audit import Truth

if TYPE_CHECKING:
    from disbench.study.outline import Outline

SPLITS = {"train": "training", "test": "test", "held_out": "held-out"}


class Source(NamedTuple):
    """`dataset` and `regime` are titles. `name` settles the metrics' settings, as in a study."""

    dataset: str
    regime: str
    name: str | None
    truth: Truth
    notes: list[str]


def of_labels(
    given: Any,
    columns: Columns,
    categorical: Sequence[int | str],
    factor_names: Sequence[str] | None,
    dataset: str | None,
) -> Source:
    notes: list[str] = []
    name = dataset and known_name(dataset, DATASETS)
    factors = read_labels(given, columns, categorical, factor_names, name, notes)
    truth = Truth(
        factors=np.column_stack([np.where(f.known, f.numbers(), np.nan) for f in factors]),
        names=tuple(f.name for f in factors),
        categorical=tuple(f.name for f in factors if f.categorical),
    )
    title = str(given) if isinstance(given, str | os.PathLike) else "your factors"
    # The reader's word on a factor with gaps is about `score`. An audit drops those rows.
    notes = [note.removesuffix(", and is scored where it is known") for note in notes]
    return Source(title, "", name, truth, notes)


def named_data(entries: Sequence[Any]) -> Iterator[tuple[str, DatasetSpec]]:
    """Each is a name, a path, a class, or an entry as in a study."""
    for entry in entries:
        settings = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        given = f"{settings.pop('path')}" if "path" in settings else settings.pop("name", None)
        if given is None:
            raise UsageError(f"a data set needs a `name` or a `path`, and {entry} has neither")
        name = given.__name__ if isinstance(given, type) else str(given)
        yield name, find_data(given if isinstance(given, type) else name, settings)


def in_study(outline: "Outline", word: str, wanted: Sequence[Any]) -> list[tuple[str, Any]]:
    """A study's data sets or regimes: all, or those with these names or labels."""
    grids: list[Any] = outline.datasets if word == "data set" else outline.regimes
    labels = {grid: str(node.value) for grid, node in outline.labels.items()}
    known = [(called, grid) for name, grid in grids for called in (name, labels.get(grid, name))]
    for name in map(str, wanted):
        if fold(name) not in (fold(called) for called, _ in known):
            raise UsageError(unknown(f"{word} of the study", name, dict(known)))
    kept = [grid for called, grid in known if fold(called) in map(fold, map(str, wanted))]
    return [(name, point) for name, grid in grids if grid in kept or not wanted for point in grid]


def _title(name: str, settings: BaseModel) -> str:
    given = settings.model_dump(mode="json", exclude_unset=True)
    path = given.pop("path", None)
    words = (f"{key}={value}".replace("'", "") for key, value in given.items())
    return " ".join([path or name, *words])


def of_data(
    data: tuple[str, DatasetSpec],
    regimes: Sequence[tuple[str, Regime]],
    split: str,
    factors: Sequence[str],
) -> Iterator[Source]:
    """The rows of each regime's `split`, with all factors or the named ones."""
    if split not in SPLITS:
        raise UsageError(unknown("split", split, SPLITS))
    spec, title = data[1], _title(*data)
    info = spec.info()
    if not info.factor_names:
        raise UsageError(
            f"{title} has no factors, and an audit needs factors to build its codes from"
        )
    kept = sorted(select(factors, info.factor_names, "factor")) or range(len(info.factor_names))
    resolved = [regime.resolve(info) for _, regime in regimes]  # refused before any download
    indices, measured = spec.factor_indices(), spec.continuous_values()
    columns = {name: measured.get(name, indices[:, k]) for k, name in enumerate(info.factor_names)}
    names = tuple(info.factor_names[k] for k in kept)
    for given, regime in zip(regimes, resolved, strict=True):
        rows = getattr(datasets.split(spec, regime, indices), split)
        if not len(rows):
            raise UsageError(f"{given[0]} withholds no rows, so there is no held_out split")
        drawn = np.column_stack([columns[name][rows] for name in names])
        truth = Truth(
            factors=np.where(indices[rows][:, kept] == UNKNOWN, np.nan, drawn),
            names=names,
            measured=tuple(name for name in names if name in measured),
            categorical=tuple(info.factor_names[k] for k in info.categorical),
            tied_pairs=regime.tied_pairs(info),
        )
        yield Source(title, _title(*given), info.name, truth, [])
