"""A loaded data set, and what is known of one before it is loaded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from disbench.datasets.errors import DataError
from disbench.datasets.resize import area_resize

Reader = Callable[[np.ndarray], np.ndarray]
"""Row numbers [n] to stored uint8 images [n, H, W, C]."""

_BLOCK_BYTES = 1 << 19  # Small enough that a block's temporaries stay in the processor's cache.


@dataclass(frozen=True)
class DatasetInfo:
    """`image_shape` is (H, W, C) after resizing, and `categorical` holds factor positions.

    `default_pair` names the two factors that a regime ties together unless told otherwise.
    """

    name: str
    image_shape: tuple[int, int, int]
    factor_names: tuple[str, ...]
    factor_sizes: tuple[int, ...]
    categorical: tuple[int, ...] = ()
    default_pair: tuple[str, str] | None = None


class Dataset:
    """Images on disk, and `factors`: their [N, K] integer factor indices."""

    def __init__(self, info: DatasetInfo, factors: np.ndarray, read: Reader) -> None:
        self.info = info
        self.factors = factors
        self.factors.flags.writeable = False
        self._read = read
        stored_bytes = read(np.zeros(1, np.intp)).nbytes
        self._block = max(1, _BLOCK_BYTES // stored_bytes)

    def __len__(self) -> int:
        return len(self.factors)

    def __repr__(self) -> str:
        factors = dict(zip(self.info.factor_names, self.info.factor_sizes, strict=True))
        return f"<Dataset {self.info.name}: {len(self)} × {self.info.image_shape}, {factors}>"

    def images(self, rows: ArrayLike | slice) -> np.ndarray:
        """uint8 [n, H, W, C], 0 to 255. Rows may come in any order, and may repeat."""
        numbers = self._row_numbers(rows)
        height, width, _ = self.info.image_shape
        out = np.empty((len(numbers), *self.info.image_shape), np.uint8)
        for start in range(0, len(numbers), self._block):
            block = slice(start, start + self._block)
            out[block] = area_resize(self._read(numbers[block]), height, width)
        return out

    def _row_numbers(self, rows: ArrayLike | slice) -> np.ndarray:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        numbers = np.atleast_1d(rows)
        if numbers.dtype == bool and numbers.shape == (len(self),):
            return np.flatnonzero(numbers)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise DataError(
                f"Rows must be a flat list of whole numbers, not {numbers.dtype} {numbers.shape}."
            )
        outside = numbers[(numbers < 0) | (numbers >= len(self))]
        if outside.size:
            raise DataError(f"There is no row {outside[0]}: rows run from 0 to {len(self) - 1}.")
        return numbers.astype(np.intp, copy=False)
