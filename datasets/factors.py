"""Factor values become the factor indices of a data set."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from disbench.base.errors import suggest
from disbench.base.factors import (
    CONTINUOUS_BINS,
    Column,
    Factor,
    is_continuous,
    ranks,
    read_factors,
)
from disbench.base.text import matching
from disbench.datasets.errors import DataError

_SPLITS = {"train", "training", "val", "valid", "validation", "test"}
_FEW = 100  # so many values are kept as they are, however few the rows


def grid_factors(sizes: tuple[int, ...]) -> np.ndarray:
    """[prod(sizes), K]: every combination of factor indices, the last factor fastest."""
    return np.ascontiguousarray(np.indices(sizes, dtype=np.int64).reshape(len(sizes), -1).T)


def equal_bins(values: np.ndarray, count: int) -> np.ndarray:
    """[N]: bin numbers from 0, for at most `count` bins of about equally many values."""
    ordered = np.sort(values)
    # Twice the middle position of a value's ties, so that a common value keeps a bin to itself.
    middle = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks(middle * count // (2 * len(values)))


def chosen_factors(
    columns: Mapping[str, Column],
    wanted: Sequence[str] | None,
    categorical: Sequence[str],
    missing: float | str | None,
    notes: list[str],
) -> list[Factor]:
    """The `wanted` columns of a user's data, in its own order, without those that never vary."""
    names = list(columns)
    names = names if wanted is None else [names[k] for k in _places(wanted, names, "factors")]
    declared = _places(categorical, names, "categorical")
    chosen = [(name, columns[name]) for name in names]
    factors = []
    for factor in read_factors(chosen, declared, missing, notes, order_only=True):
        if not factor.varies:
            notes.append(f"the factor '{factor.name}' never varies, so it is left out")
            continue
        cells = getattr(columns.get(factor.name), "cells", ())
        words = set(map(str.lower, compress(cells, factor.known)))
        if wanted is None and words and words <= _SPLITS:
            notes.append(
                f"the column '{factor.name}' is used as a factor, and does not split the rows "
                "into training and test. To leave it out, list the others under factors"
            )
        if words == {"true", "false"}:  # stored as categorical, which is part of its runs' ids
            factor = Factor(
                factor.name, np.where(factor.values, "true", "false"), factor.known, True
            )
        factors.append(factor)
    return factors


def _places(patterns: Sequence[str], names: list[str], setting: str) -> list[int]:
    for pattern in patterns:
        if not matching(pattern, names):
            raise DataError(f"There is no factor '{pattern}'. {suggest(pattern, names)}", setting)
    return sorted({k for pattern in patterns for k in matching(pattern, names)})


def has_many_values(factor: Factor) -> bool:
    many = not factor.categorical and ranks(factor.values).max() >= _FEW
    return many and is_continuous(factor.values, len(factor.values) // 5)  # a fifth are scored


def values_digest(values: Mapping[str, np.ndarray]) -> str:
    """A hash of continuous factors [N], by name."""
    digest = hashlib.sha256(json.dumps(list(values)).encode())
    for column in values.values():
        digest.update(column.astype("<f8").tobytes())
    return digest.hexdigest()[:12]


def continuous_factors(
    factors: Sequence[Factor], listed: Sequence[str], bins: int | None, notes: list[str]
) -> list[Factor]:
    """The factors that keep their values: those `listed`, and without `bins` any with many."""
    names = [factor.name for factor in factors]
    found = [names[k] for k in _places(listed, names, "continuous")]
    for factor in factors:
        if factor.name in found and factor.categorical:
            raise DataError(
                f"The factor '{factor.name}' is categorical, so it cannot be listed under "
                "continuous.",
                "continuous",
            )
        if factor.name in found or bins or not has_many_values(factor):
            continue
        if not np.any(factor.values % 1):
            raise DataError(
                f"The factor '{factor.name}' has {len(np.unique(factor.values)):,} values in "
                f"{len(factor.values):,} rows, too many for the metrics. If it is a measurement, "
                "list it under continuous, or set bins (20, say). If it is an identifier, list the "
                "real factors under factors. If it is a class, list it under categorical.",
                "path",
            )
        found.append(factor.name)
        notes.append(
            f"the factor '{factor.name}' is continuous. Metrics use its values, and regimes cut "
            f"it into {CONTINUOUS_BINS} bins of equal count"
        )
    return [factor for factor in factors if factor.name in found]


def indexed(factor: Factor, bins: int | None) -> tuple[np.ndarray, list[str]]:
    """Indices [N], and for each index the value that it stands for, or the range of its bin."""
    indices = ranks(factor.values)
    size = int(indices.max()) + 1
    if bins and size > bins and not factor.categorical:
        indices = equal_bins(indices, bins)
    ordered = np.sort(factor.values)
    ends = (
        part[[0, -1]].tolist() for part in np.split(ordered, np.bincount(indices).cumsum()[:-1])
    )
    spelt = (dict.fromkeys(v if factor.worded else f"{v:g}" for v in pair) for pair in ends)
    return factor.filled(indices), list(map(" to ".join, spelt))
