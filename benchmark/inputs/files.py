"""Open a user's file as a table, as named arrays or as one array. Nothing is ever unpickled."""

import gzip
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.cells import TextColumn, text_column
from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError, listed
from disbench.base.text import matching
from disbench.datasets.annotated import Annotated, is_annotated, read_annotated
from disbench.datasets.arrays import NO_PICKLE, PARQUET, ArrayFile, records, refuse_unread
from disbench.datasets.errors import reading
from disbench.inputs.columns import Columns, InputTable, frame_table, input_table, select


class NamedArrays:
    """An .npz or HDF5 file. It remembers what was taken, so that the rest can be named."""

    def __init__(self, file: ArrayFile) -> None:
        self.file, self.unused = file, list(file.names)
        self._group, self._rows = "", 0

    def has(self, keys: Sequence[str]) -> bool:
        return bool(keys) and all(matching(key, self.file.names) for key in keys)

    def take(self, keys: Sequence[str], default: str) -> np.ndarray | None:
        """The array that `keys` name, or their vectors as a record array, or else the `default`.

        The first may lie in a group, and then later defaults are looked for there first.
        """
        known = self.file.names
        found = select(keys, known, "array") or matching(self._group + default, known)
        found = found or matching(default if self._rows else f"*/{default}", known)
        arrays = {known[k]: self.file.read(known[k]) for k in found}
        for name, array in arrays.items():
            self.unused = [n for n in self.unused if not _nested(n, name)]
            if not self._rows:
                self._group, self._rows = name[: name.rfind("/") + 1], len(np.atleast_1d(array))
        shapes = {array.shape if not array.dtype.names else () for array in arrays.values()}
        if keys and len(shapes) == 1 and len(shapes.pop()) == 1:
            return records(dict(zip(_short(list(arrays)), arrays.values(), strict=True)))
        if len(arrays) > 1:
            flag = {"codes": "latents"}.get(default, default)
            raise UsageError(
                f"{self.file.path} holds {listed(list(arrays))}. Choose one with --{flag}, or "
                "several vectors of one length"
            )
        return next(iter(arrays.values()), None)

    def ids(self) -> list[TextColumn]:
        """The unused vectors of whole numbers or text, beside the codes or the factors."""
        near = (name for name in self.unused if name.startswith(self._group))
        found = self.file.labels(near, self._rows)
        return list(map(text_column, _short(list(found)), found.values()))

    def unread(self) -> list[str]:
        """The titles of the unused vectors that might be ids too, but are pickles."""
        return [f"'{n}' in {self.file.path}" for n in self.file.pickled(self.unused, self._rows)]


def _short(paths: list[str]) -> list[str]:
    """Each array's own name, or its whole path where another has that name too."""
    leaves = [path.rpartition("/")[2] for path in paths]
    return [leaf if leaves.count(leaf) == 1 else p for leaf, p in zip(leaves, paths, strict=True)]


def _nested(first: str, second: str) -> bool:
    return f"{first}/".startswith(f"{second}/") or second.startswith(f"{first}/")


def open_file(
    path: Path, columns: Columns, stack: ExitStack
) -> InputTable | NamedArrays | Annotated | np.ndarray:
    """The suffix tells the format, and any other is text. `stack` closes named arrays."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file.")
    refuse_unread(path)
    with reading(path, f"Is it damaged, or not a {suffix or 'text'} file?"):
        if suffix == ".npy":
            return _npy(path)
        if set(PARQUET) & {part.lower() for part in path.suffixes}:
            import pandas as pd

            return frame_table(pd.read_parquet(path), str(path), columns)
        if is_annotated(path):
            return read_annotated(path)
        if suffix in (".npz", ".h5", ".hdf5", ".hdf") or zipfile.is_zipfile(path):
            file = stack.enter_context(ArrayFile(path))
            return NamedArrays(file) if (sparse := file.sparse()) is None else sparse.toarray()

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
