"""Take codes and factors out of an .npz or HDF5 file by name."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from disbench.base.cells import TextColumn
from disbench.base.errors import UsageError, listed
from disbench.datasets.arrays import ArrayFile, records, texts
from disbench.inputs.columns import matching, select


class NamedArrays:
    """Remembers what was taken, so that the rest can be named."""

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
            return records({name.rpartition("/")[2]: array for name, array in arrays.items()})
        if len(arrays) > 1:
            flag = {"codes": "latents"}.get(default, default)
            raise UsageError(
                f"{self.file.path} holds {listed(list(arrays))}. Choose one with --{flag}, or "
                "several vectors of one length"
            )
        return next(iter(arrays.values()), None)

    def ids(self) -> list[TextColumn]:
        """The unused vectors of whole numbers or text. One that cannot be read is none."""
        found = []
        for name in self.unused:
            with suppress(UsageError):
                shape, dtype = self.file.header(name)
                if (
                    shape == (self._rows,)
                    and dtype.kind in "iuSUO"
                    and name.startswith(self._group)
                ):
                    found.append(TextColumn(name.rpartition("/")[2], texts(self.file.read(name))))
        return found


def _nested(first: str, second: str) -> bool:
    return f"{first}/".startswith(f"{second}/") or second.startswith(f"{first}/")
