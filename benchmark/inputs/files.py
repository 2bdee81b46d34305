"""Open a user's file as a table, as named arrays or as one array. Nothing is ever unpickled."""

import gzip
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError
from disbench.datasets.arrays import NO_PICKLE, ArrayFile, refuse_unread
from disbench.datasets.errors import reading
from disbench.inputs.columns import Columns, InputTable, frame_table, input_table, matching
from disbench.inputs.named import NamedArrays


def open_file(
    path: Path, columns: Columns, stack: ExitStack
) -> InputTable | NamedArrays | np.ndarray:
    """The suffix tells the format, and any other is text. `stack` closes named arrays."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file.")
    refuse_unread(path)
    with reading(path, f"Is it damaged, or not a {suffix or 'text'} file?"):
        if suffix == ".npy":
            return _npy(path)
        if {".parquet", ".parq", ".pq"} & {part.lower() for part in path.suffixes}:
            import pandas as pd

            return frame_table(pd.read_parquet(path), str(path), columns)
        if suffix in (".npz", ".h5", ".hdf5", ".hdf") or zipfile.is_zipfile(path):
            return NamedArrays(stack.enter_context(ArrayFile(path)))

        def headings(cells: list[str]) -> int:
            return sum(bool(matching(factor, cells)) for factor in columns.factors)

        data = gzip.decompress(path.read_bytes()) if suffix == ".gz" else path.read_bytes()
        by_position = all(map(str.isdecimal, columns.factors))
        return input_table(
            read_columns(data, str(path), headings, None, columns.decimal, by_position)
        )


def _npy(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        raise UsageError(
            f"{path} holds Python objects, so it {NO_PICKLE}. Save it with .astype(float)."
        ) from None
