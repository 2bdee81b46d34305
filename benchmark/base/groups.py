"""Rows that belong together, such as a patient's, and must stay on one side of every split."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from disbench.base.contents import is_discrete
from disbench.base.errors import UsageError
from disbench.base.factors import Column, Factor, read_factor
from disbench.base.text import fold

_USUAL = re.compile(r"(patient|subject|speaker|donor|participant|person|individual|animal)(id)?")
_FEWEST = 8


def read_groups(
    name: str, column: Column, missing: float | str | None, notes: list[str]
) -> np.ndarray:
    """[N]: each row's group as 0, 1, ... A row without one might be in any, so it is refused."""
    ids = read_factor(name, column, notes, True, missing, order_only=True)
    if not ids.known.all():
        raise UsageError(
            f"the group {name} is missing in {(~ids.known).sum():,} of {len(ids.known):,} rows, "
            f"first in row {ids.known.argmin()} (counting from 0). Fill it in, or remove those rows"
        )
    distinct, groups = np.unique(ids.values, return_inverse=True)
    if len(distinct) < 2:
        raise UsageError(f"every row has the same {name}, so the rows cannot be split by it")
    return groups


def leading(sizes: np.ndarray, rows: int, fewest: int = 1) -> int:
    """How many of the first groups, of these sizes, it takes to reach so many rows."""
    return max(fewest, int(np.searchsorted(sizes.cumsum(), rows)) + 1)


def likely_groups(
    unused: Mapping[str, Column], factors: Sequence[Factor]
) -> Iterator[tuple[str, np.ndarray]]:
    """The columns with values that repeat, and are named like people or settle a coarser factor."""
    for name, column in unused.items():
        with suppress(UsageError):  # a column that is not used may hold anything
            ids = read_factor(name, column, [], True, order_only=True)
            count = len(np.unique(ids.values))
            if not (1 < count < len(ids.values) and is_discrete(column)):
                continue
            groups, fine = ids.indices(), _FEWEST <= count <= len(ids.values) / 2
            if _USUAL.fullmatch(fold(name)) or (fine and any(_settles(ids, f) for f in factors)):
                yield name, groups


def _settles(ids: Factor, factor: Factor) -> bool:
    """Whether each group has one value of the factor, and they are not just its other names."""
    pairs = np.stack([ids.indices(), factor.indices()], axis=1)[ids.known & factor.known]
    groups, classes = (len(np.unique(side)) for side in pairs.T)
    return 1 < classes < groups == len(np.unique(pairs, axis=0))


def leak_warning(name: str, fix: str) -> str:
    return (
        f"{name} looks like a group, and its rows fall on both sides of the split, so a predictor "
        f"can score by recognising it. To keep each {name} on one side, {fix}"
    )
