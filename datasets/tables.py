"""Vectors with a table of labels as a study's data: a table of features, AnnData or a matrix."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.cells import TextColumn
from disbench.base.contents import is_discrete, is_id, is_index, is_text, values
from disbench.base.delimited import read_columns
from disbench.base.errors import listed, suggest
from disbench.base.factors import Column
from disbench.base.sparse import dense
from disbench.base.text import matching
from disbench.datasets.annotated import Annotated
from disbench.datasets.arrays import BLOCK_BYTES, PARQUET
from disbench.datasets.errors import DataError
from disbench.datasets.sources import Source


def matrix_source(matrix: Any, columns: Mapping[str, Column], source: object) -> Source:
    """Of a matrix [N, F]. A sparse one is made dense a block at a time."""
    if len(matrix.shape) != 2 or matrix.dtype.kind not in "biuf":
        raise DataError(
            f"{source} is {matrix.dtype} with shape {matrix.shape}, and not numbers [N, F].", "path"
        )
    rows, width = matrix.shape
    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else matrix
    step = max(1, BLOCK_BYTES // (8 * width or 1))

    def blocks() -> Iterator[np.ndarray]:
        return (np.asarray(dense(matrix[start : start + step])) for start in range(0, rows, step))

    return Source(rows, (width,), blocks, columns)


def annotated_source(data: Annotated, matrix: str, factors: Sequence[str] | None) -> Source:
    columns = {str(name): column for name, column in data.obs.items()}
    _require_factors(factors, columns, data.source)
    return matrix_source(data.matrix(matrix, "images"), columns, f"'{matrix}' in {data.source}")


def sparse_source(matrix: Any, path: Path, sheet: Path | None, named: Sequence[str]) -> Source:
    """The matrix has no ids, so the sheet's rows are its rows in order."""
    columns = _read_table(sheet, named) if sheet else {}
    if columns and (rows := len(values(next(iter(columns.values()))))) != matrix.shape[0]:
        raise DataError(f"{path} has {matrix.shape[0]:,} rows, but {sheet} has {rows:,}.", "labels")
    ids = [name for name, c in columns.items() if name not in named and is_id(c)]
    notes = [f"{sheet} is paired with {path.name} by position, and not by {name}" for name in ids]
    return replace(matrix_source(matrix, columns, path), notes=notes[:1])


def table_source(
    path: Path, features: Sequence[str], factors: Sequence[str] | None, named: Sequence[str]
) -> Source:
    """`named` are the columns with another role. By default all other numbers are `features`."""
    columns = _read_table(path, [*named, *features])
    _require_factors(factors, columns, path)
    header = list(columns)
    for pattern in (*named, *features):
        if not matching(pattern, header):
            hint = suggest(pattern, header)
            raise DataError(f"{path} has no column '{pattern}'. {hint}", "path")
    taken, chosen = (
        [header[k] for k in sorted({k for p in patterns for k in matching(p, header)})]
        for patterns in (named, features)
    )
    if both := [name for name in chosen if name in taken]:
        raise DataError(f"{listed(both)} cannot be a feature and have another role.", "features")
    chosen = chosen or _features([c for name, c in columns.items() if name not in taken], path)
    matrix = np.column_stack([_numbers(columns.pop(name)) for name in chosen])
    return matrix_source(matrix, columns, path)


def _features(rest: Sequence[Column], path: Path) -> list[str]:
    numbers = [column for column in rest if not is_index(column) and not is_text(column)]
    numbers = [column for column in numbers if any(map(str, values(column)))]  # unless blank
    if not numbers:
        raise DataError(
            f"{path} has no features, and names no image beside it. If it labels images, set path "
            "to their folder, and labels to this table.",
            "path",
        )
    # Whole numbers are counts if all are numbered alike, as gene1 and gene2 are.
    whole = [column.name for column in numbers if is_discrete(column)]
    stems = {column.name.rstrip("0123456789") for column in numbers}
    if whole and len(stems) > 1:
        raise DataError(
            f"In {path}, {listed(whole, 6)} could be features, or else labels or ids: they hold "
            "only whole numbers. List the features under features, by name or by a pattern.",
            "path",
        )
    return [column.name for column in numbers]


def _require_factors(factors: Sequence[str] | None, columns: Mapping[str, Any], path: Any) -> None:
    if factors is None and columns:
        raise DataError(
            f"Say which columns of {path} are factors, or set factors to [] for none. They are: "
            f"{listed(list(columns), 30)}.",
            "path",
        )


def _read_table(path: Path, named: Sequence[str]) -> dict[str, Column]:
    """The columns by name, without the row labels that pandas and R save."""
    if path.suffix.lower() in PARQUET:
        import pandas as pd

        frame = pd.read_parquet(path)
        frame = frame.reset_index(drop=not all(frame.index.names))
        columns = [column.rename(str(name)) for name, column in frame.items()]
    else:

        def headings(cells: list[str]) -> int:
            return sum(bool(matching(pattern, cells)) for pattern in named)

        columns = read_columns(path.read_bytes(), str(path), headings)
    columns = [column for column in columns if column.name or not is_index(column)]
    counts = Counter(column.name for column in columns)
    if bad := [name for name, count in counts.items() if count > 1 or not name]:
        fault = f"several are called {bad[0]}" if bad[0] else "one has none"
        raise DataError(f"Each column of {path} needs a name of its own, but {fault}.", "path")
    return {column.name: column for column in columns}


def _numbers(column: Column) -> np.ndarray:
    """[N], or [N, n] of a Parquet column of vectors."""
    if isinstance(column, TextColumn):
        return column.numbers()
    return np.array(column.tolist(), np.float64)
