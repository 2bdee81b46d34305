"""The one reader of labels. Studies, `bench score` and `make_sample` all get their factors here."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from disbench.base.cells import MISSING, TextColumn, is_marker, text_column, typos
from disbench.base.errors import UsageError, listed

UNKNOWN = -1
"""The index of a label that is missing."""
CONTINUOUS_BINS = 20
LARGEST = 1e30  # scikit-learn's trees and SVMs refuse anything much larger

Column = Any
"""The labels [N] of one factor as they came: a `TextColumn`, an array or a pandas Series."""


@dataclass(frozen=True, eq=False)
class Factor:
    """`values` holds numbers or words, for the rows in the mask `known` [N]."""

    name: str
    values: np.ndarray
    known: np.ndarray
    categorical: bool = False
    one_hot: tuple[str, ...] = ()
    """The columns that it came as, if several."""

    @classmethod
    def of(cls, name: str, column: np.ndarray, known: np.ndarray) -> Self:
        """Take a column [N] as it is. Words have no order."""
        return cls(name, column[known], known, column.dtype.kind not in "biuf")

    @property
    def worded(self) -> bool:
        return self.values.dtype.kind not in "biuf"

    @property
    def varies(self) -> bool:
        return bool(ranks(self.values).any())

    def indices(self) -> np.ndarray:
        """[N]: each label's position among the sorted distinct ones."""
        return self.filled(ranks(self.values))

    def numbers(self) -> np.ndarray:
        """[N]: the numbers themselves, or the indices of words."""
        return self.indices() if self.worded else self.filled(self.values.astype(np.float64))

    def filled(self, values: np.ndarray) -> np.ndarray:
        """[N] of a number for each known row. The other rows get `UNKNOWN`."""
        column = np.full(len(self.known), UNKNOWN, values.dtype)
        column[self.known] = values
        return column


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


def is_continuous(values: np.ndarray, scored_rows: int) -> bool:
    """Whether numbers [N] have too many distinct values to score each as a class."""
    distinct, limit = np.unique(values), min(256, scored_rows // 2)
    return len(distinct) > (limit if np.any(distinct % 1) else max(limit, len(values) // 10))


def read_factors(
    columns: Sequence[tuple[str, Column]],
    categorical: Collection[int],
    missing: float | str | None,
    notes: list[str],
    order_only: bool = False,
) -> list[Factor]:
    """The factors of named columns. Empty ones are left out, and one-hot ones become one."""
    factors = []
    for k, (name, column) in enumerate(columns):
        factor = read_factor(name, column, notes, k in categorical, missing, order_only)
        if not factor.known.any():
            notes.append(f"{name} is empty, so it is left out")
            continue
        if not factor.known.all():
            notes.append(
                f"{name} is missing in {(~factor.known).sum():,} of {len(factor.known):,} rows, "
                "and is scored where it is known"
            )
        if np.unique(factor.values)[:3].tolist() == [-1, 0, 1]:
            notes.append(f"-1 is a value of {name}. If it marks a missing label, set missing to -1")
        factors.append(_without_rounding(factor, notes))
    found: list[Factor] = []
    while factors:
        count = _one_hot_width(factors)
        group, factors = factors[:count], factors[count:]
        taken = [factor.name for factor in found + group + factors]
        found.append(group[0] if count == 1 else _from_one_hot(group, taken, notes))
    return found


def read_factor(
    name: str,
    column: Column,
    notes: list[str],
    categorical: bool = False,
    missing: float | str | None = None,
    order_only: bool = False,
) -> Factor:
    """One column, in which NaN, None, a blank and `missing` mean that a label is not known.

    With `order_only`, the caller keeps no more of the numbers than their order, so text passes that
    would leave their sizes in doubt.
    """
    if hasattr(column, "cat"):
        return _from_category(name, column, categorical, missing, notes)
    if not isinstance(column, TextColumn):
        column = _numbers_or_text(name, column)
    if isinstance(column, TextColumn):
        known = ~column.missing(categorical, missing)
        values, said = column.take(np.flatnonzero(known)).factor(categorical, order_only)
        notes += said
    else:
        known = ~np.isnan(column) & ~is_marker(column, missing)
        values = column[known]
    if values.dtype.kind == "f" and (bad := np.abs(values.astype(float)) > LARGEST).any():
        raise UsageError(
            f"row {np.flatnonzero(known)[bad][0]} of factor '{name}' is {values[bad][0]}, which is "
            "too large. If it marks a missing label, set missing to it."
        )
    return Factor(name, values, known, categorical or values.dtype.kind == "U")


def _numbers_or_text(name: str, column: Column) -> np.ndarray | TextColumn:
    values = np.asarray(column)
    if values.dtype.kind == "O" and hasattr(column, "isna"):
        values = np.where(column.isna(), np.array(None), values)
    if values.dtype.kind == "O" and not any(isinstance(cell, str | bytes) for cell in values):
        with suppress(TypeError, ValueError):
            values = values.astype(np.float64)
    return values if values.dtype.kind in "biuf" else text_column(name, values)


def _from_category(
    name: str, column: Any, declared: bool, missing: float | str | None, notes: list[str]
) -> Factor:
    """A pandas category says itself what its classes are, and whether they have an order."""
    codes, classes = column.cat.codes.to_numpy(), np.asarray(column.cat.categories)
    marked = np.flatnonzero(text_column(name, classes).marked(missing))
    known = (codes >= 0) & ~np.isin(codes, marked)
    used = classes[np.unique(codes[known])].astype(str)
    if classes.dtype.kind not in "biuf":
        notes += typos(name, used)
    if blank := [word for word in used if len(word) > 1 and word.casefold() in MISSING]:
        notes.append(
            f"'{blank[0]}' is a class of {name}. If it marks a missing label, set missing to it"
        )
    if column.cat.ordered:
        return Factor(name, codes[known], known, declared)
    with suppress(TypeError, ValueError):
        return Factor(name, classes.astype(np.float64)[codes[known]], known, True)
    return Factor(name, classes.astype(str)[codes[known]], known, True)


def _without_rounding(factor: Factor, notes: list[str]) -> Factor:
    """Make one level of values that differ only by rounding, as after a trip through float32."""
    levels = ranks(factor.values)
    count = levels.max() + 1
    if count == len(np.unique(factor.values)) or count > len(levels) // 2:
        return factor
    lowest = np.full(count, np.inf)
    np.minimum.at(lowest, levels, factor.values)
    notes.append(f"values of {factor.name} that differ only by rounding were taken as one")
    return replace(factor, values=lowest[levels])


def _one_hot_width(factors: Sequence[Factor]) -> int:
    """How many of the first factors have one 1 in each row, and else 0. Without any such, 1."""
    total = np.zeros(len(factors[0].values))
    for count, factor in enumerate(factors, 1):
        alike = not factor.worded and np.array_equal(factor.known, factors[0].known)
        if not alike or not np.isin(factor.values, (0, 1)).all():
            break
        total += factor.values
        if total.max() != 1:
            break
        if total.all():
            return count
    return 1


def _from_one_hot(group: Sequence[Factor], taken: Collection[str], notes: list[str]) -> Factor:
    """Undo `pandas.get_dummies`: pos_0, pos_1, ... become numbers, and any others classes."""
    given = tuple(factor.name for factor in group)
    # The longest beginning that the names share, up to a separator or a number.
    stems = (
        given[0][: cut.start()] for cut in re.finditer(r"(?<=[_= ])|(?<![\d.-])(?=\d)", given[0])
    )
    stem = max((s for s in stems if all(n.startswith(s) for n in given)), key=len, default="")
    levels = np.array([name.removeprefix(stem) for name in given])
    numbers = all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels)
    values = levels.astype(float) if numbers else levels
    name = given[0] if (name := stem.rstrip("_= ")) in ("", "factor", *taken) else name
    notes.append(f"took the one-hot columns {listed(given, 4)} as one factor, {name}")
    return replace(
        group[0],
        name=name,
        values=values[np.argmax([factor.values for factor in group], axis=0)],
        categorical=not numbers or stem == "factor_" or any(f.categorical for f in group),
        one_hot=given,
    )
