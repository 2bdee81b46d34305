"""Open a user's file as a table, as named arrays or as one array. Nothing is ever unpickled."""

import gzip
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError
from disbench.datasets.arrays import ArrayFile
from disbench.datasets.errors import reading
from disbench.tables.columns import Columns, InputTable, frame_table, matching

_PICKLES = {".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_NO_PICKLE = "is a pickle, and unpickling can run any code, so it is never done"


def open_file(
    path: Path, columns: Columns, stack: ExitStack
) -> InputTable | ArrayFile | np.ndarray:
    """The suffix tells the format, and any other is text. `stack` closes named arrays."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file.")
    if suffix in _PICKLES:
        raise UsageError(f"{path} {_NO_PICKLE}. Save the arrays with numpy.savez.")
    if suffix in _WORKBOOKS:
        raise UsageError(f"{path}: workbooks are not read. Save the sheet as CSV.")
    with reading(path, f"Is it damaged, or not a {suffix or 'text'} file?"):
        if suffix == ".npy":
            return _npy(path)
        if suffix in (".npz", ".h5", ".hdf5") or zipfile.is_zipfile(path):
            return stack.enter_context(ArrayFile(path))
        if {".parquet", ".parq", ".pq"} & {part.lower() for part in path.suffixes}:
            return _parquet(path, columns)

        def headings(cells: list[str]) -> int:
            return sum(bool(matching(factor, cells)) for factor in columns.factors)

        data = gzip.decompress(path.read_bytes()) if suffix == ".gz" else path.read_bytes()
        return InputTable(read_columns(data, str(path), headings, decimal=columns.decimal))


def _npy(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except ValueError as error:
        if "Object arrays" not in str(error):
            raise
        raise UsageError(
            f"{path} holds Python objects, so it {_NO_PICKLE}. Save it with .astype(float)."
        ) from None


def _parquet(path: Path, columns: Columns) -> InputTable:
    import pandas as pd

    frame = pd.read_parquet(path)
    # A named index is set aside like any other, unless it holds factors.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    wanted = [n for n in levels if any(matching(f, [str(n)]) for f in columns.factors)]
    return frame_table(frame.reset_index(wanted) if wanted else frame, str(path))
