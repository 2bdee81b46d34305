"""A table's columns, and how users name them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from disbench.base.cells import TextColumn, is_number, text_column
from disbench.base.errors import UsageError, unknown
from disbench.base.factors import Column
from disbench.base.text import fold, matching
from disbench.metrics.arrays import as_matrix

_PRINTED = re.compile(
    r"\b(?:tensor|array|np\.\w+)\((\[.*\]|[^,()]+)(?:, ?\w+=[^()]*(?:\([^()]*\))?)?\)"
)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Says which of a table's columns, or of a file's arrays, are latents and factors.

    Each is given by its name, or by a pattern such as `z*`.
    """

    factors: Sequence[str] = ()
    latents: Sequence[str] = ()
    """By default the columns that have no other role and look like latents."""
    logvar: Sequence[str] = ()
    """By default the columns with "logvar" in their names."""
    ignore: Sequence[str] = ()
    decimal: str | None = None
    """The decimal mark of a text table, where it is ambiguous."""
    missing: float | str | None = None
    """A value that stands for a missing label, besides NaN and an empty cell."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is '.' or ',', got {self.decimal!r}")


@dataclass(frozen=True)
class InputTable:
    """A text table, a Parquet file or a DataFrame. Its columns are `TextColumn`s or Series."""

    columns: Sequence[Column]
    index: Sequence[Column] = ()
    """A DataFrame's index, which serves only to pair rows."""

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]


def input_table(columns: Iterable[Column], index: Sequence[Column] = ()) -> InputTable:
    """With each printed tensor as its number, and a column of vectors as `NAME_0`, `NAME_1`, ..."""
    return InputTable([part for column in columns for part in _unpacked(column)], index)


def _unpacked(column: Column) -> list[Column]:
    if isinstance(column, TextColumn):
        if not _PRINTED.search(first := column.cells[0]) and not first.startswith("["):
            return [column]
        cells = [_PRINTED.sub(r"\1", cell) for cell in column.cells]
        if not all(cell[:1] + cell[-1:] == "[]" for cell in cells):
            return [replace(column, cells=cells)]
        rows = [re.findall(r"[^][, ]+", cell) for cell in cells]
        if any("..." in row for row in rows):
            raise UsageError(
                f"{column.source}: the vectors in column '{column.name}' were cut short to '...' "
                "when they were saved. Save them again, as Parquet or with a column for each number"
            )
        if len(set(map(len, rows))) > 1 or not any(map(is_number, rows[0])):
            return [column]
        parts = enumerate(zip(*rows, strict=True))
        return [
            replace(column, name=f"{column.name}_{j}", cells=part, decimal=".") for j, part in parts
        ]
    cell = column.iloc[0]
    if not (isinstance(cell, list | tuple | np.ndarray) or hasattr(cell, "detach")):
        return [column]
    matrix = as_matrix(list(column), f"column {column.name}")
    if getattr(cell, "ndim", 1) == 0:
        return [type(column)(matrix[:, 0], name=column.name)]
    return [type(column)(part, name=f"{column.name}_{j}") for j, part in enumerate(matrix.T)]


def frame_table(frame: Any, source: str, chosen: Columns) -> InputTable:
    """A DataFrame's text is read like a file's. Its index is set aside unless it holds factors."""
    if frame.empty:
        raise UsageError(f"{source}: the table is empty, with shape {frame.shape}")

    def column(label: object, series: Any) -> Column:
        name = "" if label is None else str(label)
        if series.dtype != "category" and all(isinstance(cell, str | bytes) for cell in series):
            return text_column(name, series.to_numpy(), source)
        return series.reset_index(drop=True).rename(name)

    levels = enumerate(frame.index.names)
    index = [column(name, frame.index.get_level_values(k).to_series()) for k, name in levels]
    columns = [column(label, series) for label, series in frame.items()]
    missing = [f for f in chosen.factors if not matching(f, [c.name for c in columns])]
    columns += [c for c in index if any(matching(factor, [c.name]) for factor in missing)]
    counting = frame.index.names == [None] and list(frame.index) == list(range(len(frame)))
    return input_table(columns, [] if counting else index)


def factor_positions(factor: Any, names: Sequence[str]) -> list[Any]:
    """The factors that a name, a pattern or a position stands for; none if it fits no name."""
    if not isinstance(factor, str):
        return [factor]
    return [int(factor)] if factor.isdecimal() and factor not in names else matching(factor, names)


def select(patterns: Sequence[str], header: Sequence[str], kind: str = "column") -> list[int]:
    """The columns of all the patterns, in the patterns' order; each must match something."""
    chosen: list[int] = []
    for pattern in patterns:
        found = matching(pattern, header)
        if not found:
            raise UsageError(unknown(kind, pattern, filter(None, header)))
        if len(found) > 1 and fold(header[found[0]]) == fold(pattern):
            raise UsageError(f"{len(found)} columns are called {pattern!r}; rename all but one")
        chosen += found
    return list(dict.fromkeys(chosen))
