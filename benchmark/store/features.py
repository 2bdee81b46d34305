"""An encoder's features of a data set's rows, each computed once and shared by all workers."""

import hashlib
import io
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import Timeout

from disbench.base.locks import locked
from disbench.store.files import names_in, publish, set_aside

Compute = Callable[[np.ndarray], Iterator[np.ndarray]]
"""Row numbers [n] to their features [n, F], a batch at a time."""

_FEWEST_ROWS, _MOST_PARTS = 1024, 32  # each part becomes a file, which stays open


class FeatureCache:
    """A folder of `.npy` files that is only ever added to. Each holds some rows' features."""

    def __init__(self, folder: Path, size: int, width: int) -> None:
        self.folder, self._width = folder, width
        self._record = np.dtype([("row", "<i8"), ("features", "<f4", (width,))])
        self._names: set[str] = set()
        self._parts: list[np.ndarray] = []
        self._part_of, self._place_of = np.full(size, -1, np.int32), np.zeros(size, np.int32)

    def read(self, rows: np.ndarray) -> np.ndarray:
        """float32 [n, F], of rows that `fill` has been given."""
        found, parts = np.empty((len(rows), self._width), np.float32), self._part_of[rows]
        if (parts < 0).any():
            raise KeyError(f"{self.folder} lacks the features of row {rows[parts < 0][0]}")
        for part in np.unique(parts):
            found[parts == part] = self._parts[part][self._place_of[rows[parts == part]]]
        return found

    def fill(self, rows: np.ndarray, compute: Compute) -> None:
        """Compute the rows that are not there. Workers that want the same rows share the work."""
        if not len(self.missing(rows)):
            return
        rows = np.unique(rows)
        size = _FEWEST_ROWS * -(-len(rows) // (_FEWEST_ROWS * _MOST_PARTS))
        self.folder.mkdir(parents=True, exist_ok=True)
        for timeout in 0, -1:  # first what nobody else is at
            for part in np.split(rows, range(size, len(rows), size)):
                lock = self.folder / f".{hashlib.sha256(part.tobytes()).hexdigest()[:16]}.lock"
                with suppress(Timeout), locked(lock, timeout):
                    self._add(self.missing(part), compute)

    def missing(self, rows: np.ndarray) -> np.ndarray:
        if (self._part_of[rows] < 0).any():
            for name in names_in(self.folder):
                if name.endswith(".npy") and name not in self._names:
                    self._open(name)
        return rows[self._part_of[rows] < 0]

    def _open(self, name: str) -> None:
        self._names.add(name)
        try:
            part = np.asarray(np.load(self.folder / name, mmap_mode="r"))
        except (ValueError, EOFError, FileNotFoundError):
            with suppress(FileNotFoundError):
                set_aside(self.folder / name)
            return
        self._part_of[part["row"]] = len(self._parts)
        self._place_of[part["row"]] = np.arange(len(part))
        self._parts.append(part["features"])

    def _add(self, rows: np.ndarray, compute: Compute) -> None:
        """What is done is kept, even if `compute` then fails or is stopped."""
        part, done = np.empty(len(rows), self._record), 0
        part["row"] = rows
        try:
            for batch in compute(rows) if len(rows) else ():
                part["features"][done : done + len(batch)] = batch
                done += len(batch)
        finally:
            if done:
                np.save(buffer := io.BytesIO(), part[:done])
                publish(self.folder / (name := f"{uuid.uuid4().hex}.npy"), buffer.getvalue())
                self._open(name)
