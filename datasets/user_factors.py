"""The columns of a user's data become factor indices, with `UNKNOWN` where a label is missing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from disbench.base.cells import TextColumn
from disbench.base.errors import listed, suggest
from disbench.base.text import known_name
from disbench.datasets.errors import DataError
from disbench.datasets.factors import UNKNOWN, equal_bins, one_hot_groups, ranks
from disbench.datasets.sources import Source

_SPLITS = {"train", "training", "val", "valid", "validation", "test"}
_CONTINUOUS_BINS = 20


@dataclass
class UserFactors:
    """`indices` [N, K], and for each factor what its indices stand for."""

    indices: np.ndarray
    values: dict[str, list[str]]
    categorical: list[str]


@dataclass
class FactorReader:
    """The settings of `UserData` that concern factors. `notes` gets what the user should know."""

    path: Path
    factors: tuple[str, ...] | None
    categorical: tuple[str, ...]
    bins: int | None
    missing: float | str | None
    notes: list[str] = field(default_factory=list)

    def read(self, source: Source) -> UserFactors:
        wanted, declared = self._names(source)
        found = UserFactors(np.zeros(0), {}, [])
        columns = []
        for name in (name for name in source.columns if name in wanted):
            known, values = self._values(name, source.columns[name], name in declared)
            if not known.any():
                self.notes.append(
                    f"The factor '{name}' of {self.path} is empty, so it is left out."
                )
                continue
            indices = self._index(name, values, name in declared, len(source.image_shape) == 1)
            if not indices.any():
                self.notes.append(
                    f"The factor '{name}' of {self.path} never varies, so it is left out."
                )
                continue
            if not known.all():
                self.notes.append(
                    f"The factor '{name}' of {self.path} is missing in {(~known).sum():,} of "
                    f"{source.rows:,} rows. It is scored where it is known."
                )
            columns.append(np.full(source.rows, UNKNOWN))
            columns[-1][known] = indices
            found.values[name] = _labels(values, indices)
            found.categorical += [name] * (name in declared or values.dtype.kind == "U")
        found.indices, names = (
            np.array(columns, np.int64).reshape(-1, source.rows).T,
            [*found.values],
        )
        self.notes += [
            f"The columns {listed([names[k] for k in group])} of {self.path} look like one factor "
            f"in one-hot form, but are {len(group)} factors. Give it as one column."
            for group in one_hot_groups(found.indices)
        ]
        return found

    def groups(self, source: Source, pair_by: str) -> tuple[Source, np.ndarray]:
        """The source without that column, and a number [N] for each of the column's values."""
        if (name := known_name(pair_by, source.columns)) not in source.columns:
            hint = suggest(pair_by, source.columns)
            raise DataError(f"{self.path} has no column '{pair_by}'. {hint}", "pair_by")
        others = dict(source.columns)
        known, values = self._values(name, others.pop(name), declared=True)
        groups = np.full(source.rows, UNKNOWN)
        groups[known] = np.unique(values, return_inverse=True)[1]
        if groups.max() + 1 == known.sum():
            raise DataError(f"No two rows of {self.path} have the same '{name}'.", "pair_by")
        return replace(source, columns=others), groups

    def _names(self, source: Source) -> tuple[list[str], list[str]]:
        """The chosen factors, and those that are declared categorical."""
        asked = source.columns if self.factors is None else self.factors
        wanted = [known_name(name, source.columns) for name in asked]
        declared = [known_name(name, wanted) for name in self.categorical]
        for setting, given, known in (
            ("factors", wanted, list(source.columns)),
            ("categorical", declared, wanted),
        ):
            for name in given:
                if name not in known:
                    raise DataError(
                        f"{self.path} has no factor '{name}'. {suggest(name, known)}", setting
                    )
        return wanted, declared

    def _values(
        self, name: str, column: np.ndarray | TextColumn, declared: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """A mask [N] of the rows with a label, and those labels."""
        marker = f"{self.missing:g}" if isinstance(self.missing, float) else self.missing
        if isinstance(column, TextColumn):
            known = ~column.missing(declared) & (np.array(column.cells) != marker)
            values = self._texts(column.rows(known), declared) if known.any() else np.zeros(0)
        elif (bad := np.flatnonzero(np.isinf(column))).size:
            raise DataError(
                f"{self.path}, row {bad[0]} of factor '{name}' is {column[bad[0]]}. Make it NaN "
                "if it is not known.",
                "path",
            )
        else:
            known = ~np.isnan(column)
            if isinstance(self.missing, float):
                known &= column != self.missing
            values = column[known]
        if values.dtype.kind in "if" and np.array_equal(np.unique(values)[:3], [-1, 0, 1]):
            self.notes.append(
                f"-1 is a value of '{name}' in {self.path}. If it stands for a missing label, set "
                "missing: -1."
            )
        return known, values

    def _texts(self, column: TextColumn, declared: bool) -> np.ndarray:
        values, said = column.factor(declared, order_only=True)
        self.notes += said
        cells = set(map(str.lower, column.cells))
        if values.dtype.kind == "U" and not declared and column.looks_numeric():
            self.notes.append(
                f"The values of '{column.name}', such as {column.cells[0]}, are taken as labels "
                "without an order. Write plain numbers to keep it."
            )
        if self.factors is None and cells <= _SPLITS:
            self.notes.append(
                f"The column '{column.name}' of {self.path} is a factor, and does not split the "
                "rows. To leave it out, list the others under factors."
            )
        # Such a factor is stored as categorical, which is part of its runs' ids.
        return column.labels() if cells == {"true", "false"} else values

    def _index(self, name: str, values: np.ndarray, declared: bool, vectors: bool) -> np.ndarray:
        indices = ranks(values)
        size = int(indices.max()) + 1
        if self.bins and not declared and values.dtype.kind != "U":
            return equal_bins(indices, self.bins) if size > self.bins else indices
        if declared or size <= max(100, len(values) // 10):
            return indices
        if vectors and values.dtype.kind == "f" and np.any(values % 1):
            self.notes.append(
                f"The factor '{name}' of {self.path} is continuous, so it is cut into "
                f"{_CONTINUOUS_BINS} bins of equal count. Set bins for another number."
            )
            return equal_bins(indices, _CONTINUOUS_BINS)
        raise DataError(
            f"The factor '{name}' of {self.path} has {size:,} values in {len(values):,} rows, "
            "too many for the metrics. If it is continuous, set bins (20, say). If it is an "
            "identifier, list the real factors under factors. If it is a class, list it under "
            "categorical.",
            "path",
        )


def _labels(values: np.ndarray, indices: np.ndarray) -> list[str]:
    """For each index, the value that it stands for, or the range of its bin."""
    ordered = np.sort(values).tolist()
    counts = np.bincount(indices)
    labels = []
    for end, count in zip(counts.cumsum(), counts, strict=True):
        ends = (ordered[end - count], ordered[end - 1])
        labels.append(
            " to ".join(dict.fromkeys(v if isinstance(v, str) else f"{v:g}" for v in ends))
        )
    return labels
