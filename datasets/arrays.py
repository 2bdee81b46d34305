"""Arrays in .npz and HDF5 files, read a block of rows at a time."""

import glob
import math
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from disbench.base.errors import UsageError, listed
from disbench.datasets.errors import DataError

BLOCK_BYTES = 1 << 24
_LARGEST_BLOCK_BYTES = 1 << 29
PARQUET = (".parquet", ".parq", ".pq")
_PICKLES = {".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib"}
_UNREAD = {".xlsx", ".xlsm", ".xls", ".ods", ".json", ".jsonl", ".mat", ".feather", ".safetensors"}
NO_PICKLE = "is a pickle, which is never loaded because unpickling can run any code"


def refuse_unread(path: Path) -> None:
    """Name a sound file's format as the reason why it is not read."""
    if (suffix := path.suffix.lower()) in _PICKLES:
        raise DataError(f"{path} {NO_PICKLE}. Save the arrays with numpy.savez.", "path")
    if suffix in _UNREAD:
        raise DataError(
            f"{path}: {suffix} files are not read. Save a table as CSV, and arrays as .npz.", "path"
        )


class ArrayFile:
    """An .npz or HDF5 file, told apart by content. Nothing in it is ever unpickled."""

    def __init__(self, path: Path) -> None:
        import h5py

        self.path = path
        self._is_npz = not h5py.is_hdf5(path)
        if self._is_npz and not zipfile.is_zipfile(path):
            refuse_unread(path)
            cut = "is cut short, or " if path.suffix.lower() in (".npz", ".h5", ".hdf5") else ""
            raise DataError(
                f"{path} {cut}is neither an .npz nor an HDF5 file. Save the arrays with "
                "numpy.savez.",
                "path",
            )
        self._file: Any = np.load(path) if self._is_npz else h5py.File(path, "r")
        self.names: list[str] = list(self._file)
        """In HDF5, those of groups and of what is in them too, such as `train/codes`."""
        if not self._is_npz:
            self._file.visit(lambda name: self.names.append(name) if "/" in name else None)
        elif self.names and not any(n.endswith(".npy") for n in self._file.zip.namelist()):
            self._file.close()
            refuse_unread(path)
            raise DataError(f"{path} is an archive of {listed(self.names)}. Unpack it.", "path")

    def __enter__(self) -> "ArrayFile":
        return self

    def __exit__(self, *details: object) -> None:
        self._file.close()

    def sparse(self) -> Any:
        """The matrix, if this is a file of `scipy.sparse.save_npz`. Else None."""
        if not (self._is_npz and {"format", "shape", "data"} <= set(self.names)):
            return None
        from scipy.sparse import load_npz

        return load_npz(self.path)

    def attribute(self, name: str) -> np.ndarray | None:
        """An HDF5 attribute of the file, or of any of its arrays."""
        if self._is_npz:
            return None
        holders = (self._file, *self._file.values())
        return next((np.asarray(h.attrs[name]) for h in holders if name in h.attrs), None)

    def header(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        """(shape, dtype), without reading the array."""
        if name not in self.names:
            held = ", ".join(self.names) or "nothing"
            raise DataError(f"{self.path} has no array named '{name}'. It holds: {held}.", "path")
        if self._members(name) is not None:
            group = self.read(name)
            return group.shape, group.dtype
        if not self._is_npz:
            _refuse_lost_sources(array := self._file[name])
            return array.shape, array.dtype
        with self._member(name) as member:
            shape, _, dtype = _read_header(member)
        if dtype.hasobject:
            raise DataError(
                f"'{name}' in {self.path} holds Python objects, so it {NO_PICKLE}. Save it with "
                ".astype(float) or .astype(str).",
                "path",
            )
        return shape, dtype

    def read(self, name: str) -> np.ndarray:
        """An HDF5 group of vectors [N] comes as a record array."""
        if (members := self._members(name)) is not None:
            shapes = {getattr(member, "shape", ()) for member in members.values()}
            if len(shapes) != 1 or len(shapes.pop()) != 1:
                inside = listed([f"{name}/{key}" for key in members]) or "nothing"
                raise DataError(
                    f"'{name}' in {self.path} is an HDF5 group, and its members are not vectors "
                    f"of equal length. Choose from what it holds: {inside}.",
                    "path",
                )
            return records(
                {key: _refuse_lost_sources(member)[()] for key, member in members.items()}
            )
        self.header(name)
        return np.asarray(self._file[name][()])

    def labels(self, names: Iterable[str], rows: int) -> dict[str, np.ndarray]:
        """Those arrays that hold a word or a whole number for each row, and can be read."""
        found = {}
        for name in names:
            with suppress(UsageError):
                shape, dtype = self.header(name)
                if shape == (rows,) and dtype.kind in "iuSUO":
                    found[name] = self.read(name)
        return found

    def pickled(self, names: Iterable[str], rows: int) -> list[str]:
        """Those arrays that hold a Python object for each row, as pandas gives its text."""
        found = []
        for name in names if self._is_npz else ():
            with suppress(KeyError, ValueError), self._member(name) as member:  # unless no array
                shape, _, dtype = _read_header(member)
                if shape == (rows,) and dtype.hasobject:
                    found.append(name)
        return found

    def blocks(self, name: str) -> Iterator[np.ndarray]:
        """The rows in order, in blocks of about 16 MB."""
        shape, dtype = self.header(name)
        row_bytes = max(1, math.prod(shape[1:]) * dtype.itemsize)
        step = max(1, BLOCK_BYTES // row_bytes)
        if self._is_npz:
            with self._member(name) as member:
                _, fortran_order, _ = _read_header(member)
                if not fortran_order:
                    for start in range(0, shape[0], step):
                        count = min(step, shape[0] - start)
                        data = member.read(count * row_bytes)
                        yield np.frombuffer(data, dtype).reshape(count, *shape[1:])
                    return
        array = self._file[name]
        # An HDF5 chunk is unpacked whole, and 3DShapes' span 15,000 rows: read each just once.
        chunk_rows = (getattr(array, "chunks", None) or (1,))[0]
        stride = min(
            math.ceil(step / chunk_rows) * chunk_rows, _LARGEST_BLOCK_BYTES // row_bytes or 1
        )
        for start in range(0, shape[0], stride):
            rows = array[start : start + stride]
            for offset in range(0, len(rows), step):
                yield rows[offset : offset + step]

    def _members(self, name: str) -> dict[str, Any] | None:
        """What an HDF5 group holds, or None if `name` is no group."""
        is_group = not self._is_npz and hasattr(self._file.get(name), "items")
        return dict(self._file[name]) if is_group else None

    def _member(self, name: str) -> IO[bytes]:
        archive: zipfile.ZipFile = self._file.zip
        return archive.open(f"{name}.npy")


def linked_files(path: Path) -> list[Path]:
    """The file, and all that HDF5 may read for it through links, virtual or external storage."""
    import h5py

    found = [path]
    for parent in filter(h5py.is_hdf5, found):  # `found` grows on the way
        with h5py.File(parent, "r") as file:
            links: dict[str, Any] = {}
            file.visititems_links(links.__setitem__)
            names = {link.filename for link in links.values() if hasattr(link, "filename")}
            for item in (file[n] for n, link in links.items() if isinstance(link, h5py.HardLink)):
                if isinstance(item, h5py.Dataset):
                    names |= {name for name, _, _ in item.external or ()} | _sources(item)
        found += sorted({place for name in names for place in _places(name, parent)} - {*found})
    return found


def _sources(array: Any) -> set[str]:
    """The other files that a virtual array is made of."""
    layout = array.id.get_create_plist()
    count = layout.get_virtual_count() if array.is_virtual else 0
    return {layout.get_virtual_filename(k) for k in range(count)} - {"."}


def _places(name: str, parent: Path) -> set[Path]:
    """The files that HDF5 could take a name in `parent` for. Its `%b` stands for a number."""
    folders = [".", str(parent.parent), str(parent.resolve().parent)]
    for kind in ("EXT", "VDS", "EXTFILE"):
        prefixes = os.environ.get(f"HDF5_{kind}_PREFIX", "").replace("${ORIGIN}", folders[1])
        folders += prefixes.split(os.pathsep)
    places = {Path(folder, end).absolute() for folder in folders for end in (name, Path(name).name)}
    numbered = glob.escape(Path(name).name).replace("%b", "[0-9]*").replace("%%", "%")
    places |= {file for place in places if "%" in name for file in place.parent.glob(numbered)}
    return {place.resolve() for place in places if place.is_file()}


def _refuse_lost_sources(array: Any) -> Any:
    """HDF5 would give zeros for the part of a virtual array whose file is not there."""
    for name in sorted(_sources(array)):
        if not _places(name, parent := Path(array.file.filename)):
            raise DataError(f"'{array.name}' in {parent} is kept in {name}, which is gone.", "path")
    return array


def _read_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(member) == (1, 0):
        return np.lib.format.read_array_header_1_0(member)
    return np.lib.format.read_array_header_2_0(member)


def records(vectors: dict[str, np.ndarray]) -> np.ndarray:
    """Equally long vectors as one record array."""
    return np.rec.fromarrays([*vectors.values()], [(k, v.dtype) for k, v in vectors.items()])
