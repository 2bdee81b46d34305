"""A table's columns, and how users name them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

from disbench.base.cells import TextColumn, tidy
from disbench.base.errors import UsageError, unknown
from disbench.base.text import fold

Column = Any
"""A `TextColumn`, or a pandas Series of anything but text. Both have a `name`."""


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which columns are what. Each is a name or a pattern such as `z*`."""

    factors: Sequence[str] = ()
    latents: Sequence[str] = ()
    """By default every column that has no other role."""
    logvar: Sequence[str] = ()
    """By default the columns with "logvar" in their names."""
    ignore: Sequence[str] = ()
    decimal: str | None = None
    """The decimal mark of a text table, where it is ambiguous."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is '.' or ',', got {self.decimal!r}")


@dataclass(frozen=True)
class InputTable:
    """A text table, a Parquet file or a DataFrame."""

    columns: Sequence[Column]

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]


def frame_table(frame: Any, source: str, prefix: str = "") -> InputTable:
    """A DataFrame's text is read like a file's. Columns that are only numbered get the `prefix`."""
    if frame.empty:
        raise UsageError(f"{source}: the table is empty, with shape {frame.shape}")
    columns = []
    for label, values in frame.reset_index(drop=True).items():
        name = prefix * isinstance(label, Integral) + str(label)
        if values.dtype != "category" and all(isinstance(value, str) for value in values):
            columns.append(TextColumn(name, list(map(tidy, values)), source))
        else:
            columns.append(values.rename(name))
    return InputTable(columns)


def matching(pattern: str, header: Sequence[str]) -> list[int]:
    """The columns that a name or a pattern stands for. An exact match comes before a loose one."""
    return (
        [i for i, name in enumerate(header) if name == pattern]
        or [i for i, name in enumerate(header) if name and fold(name) == fold(pattern)]
        or [i for i, name in enumerate(header) if name and fnmatchcase(_even(name), _even(pattern))]
    )


def _even(name: str) -> str:
    """For patterns, a separator counts: `f_*` must not catch `file`."""
    return name.strip().casefold().replace(" ", "_").replace("-", "_")


def select(patterns: Sequence[str], header: Sequence[str], kind: str = "column") -> list[int]:
    """The columns of all the patterns, in the patterns' order; each must match something."""
    chosen: list[int] = []
    for pattern in patterns:
        found = matching(pattern, header)
        if not found:
            raise UsageError(unknown(kind, pattern, filter(None, header)))
        if len(found) > 1 and not set(pattern) & set("*?["):
            raise UsageError(f"{len(found)} columns are called {pattern!r}; rename all but one")
        chosen += found
    return list(dict.fromkeys(chosen))
