"""Factor values become factor indices."""

import numpy as np

UNKNOWN = -1
"""The index of a label that is missing."""


def grid_factors(sizes: tuple[int, ...]) -> np.ndarray:
    """[prod(sizes), K]: every combination of factor indices, the last factor fastest."""
    return np.ascontiguousarray(np.indices(sizes, dtype=np.int64).reshape(len(sizes), -1).T)


def ranks(values: np.ndarray) -> np.ndarray:
    """[N]: each value's position among the sorted distinct values.

    Fractions that differ only by rounding, like 0.3 and 0.1 + 0.2, are one value.
    """
    distinct, positions = np.unique(values, return_inverse=True)
    if values.dtype.kind == "f" and np.any(distinct % 1):
        distinct = distinct.astype(np.float64)
        span = np.ptp(distinct)
        apart = np.diff(distinct) > 1e-6 * np.abs(distinct[1:]).clip(1e-8 * span, span)
        return np.concatenate([[0], np.cumsum(apart)])[positions]
    return positions


def one_hot_groups(factors: np.ndarray) -> list[range]:
    """The runs of two or more columns of [N, K] in which each row has one 1, and else 0."""
    groups: list[range] = []
    binary = [bool(np.isin(column, (0, 1)).all()) for column in factors.T]
    for start, first in enumerate(factors.T):
        if not binary[start] or not first.any() or first.all() or (groups and start in groups[-1]):
            continue
        end, total = start + 1, first
        while end < len(binary) and binary[end] and total.max() == 1 and not total.all():
            end, total = end + 1, total + factors[:, end]
        if (total == 1).all():
            groups.append(range(start, end))
    return groups


def equal_bins(values: np.ndarray, count: int) -> np.ndarray:
    """[N]: bin numbers from 0, for at most `count` bins of about equally many values."""
    ordered = np.sort(values)
    # Twice the middle position of a value's ties, so that a common value keeps a bin to itself.
    middle = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks(middle * count // (2 * len(values)))
