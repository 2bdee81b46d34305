"""A loaded data set, and what is known of one before it is loaded."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from disbench.datasets.errors import DataError
from disbench.datasets.looks import DRAWS, Look
from disbench.datasets.resize import area_resize
from disbench.datasets.vectors import Scaling

Reader = Callable[[np.ndarray], np.ndarray]
"""Row numbers [n] to stored uint8 images [n, H, W, C], or float vectors [n, F]."""

_BLOCK_BYTES = 1 << 19  # Small enough that a block's temporaries stay in the processor's cache.


@dataclass(frozen=True)
class DatasetInfo:
    """`image_shape` is (H, W, C) after resizing, or (F,) for vectors.

    `categorical` holds factor positions. `default_pair` names the two factors that a regime ties
    together unless told otherwise. `value_range` is that of the data before it is `standardised`.
    """

    name: str
    image_shape: tuple[int, ...]
    factor_names: tuple[str, ...]
    factor_sizes: tuple[int, ...]
    categorical: tuple[int, ...] = ()
    default_pair: tuple[str, str] | None = None
    value_range: tuple[float, float] = (0, 1)
    standardised: bool = False
    paired: bool = False  # whether the data says which rows form pairs

    @property
    def vectors(self) -> bool:
        return len(self.image_shape) == 1

    def as_vectors(self, width: int) -> "DatasetInfo":
        """Of the same rows, as standardised vectors."""
        return replace(self, image_shape=(width,), value_range=(0, 1), standardised=True)


class Dataset:
    """Images on disk, and `factors`: their [N, K] integer factor indices, -1 where unknown."""

    def __init__(self, info: DatasetInfo, factors: np.ndarray, read: Reader) -> None:
        self.info = info
        self.factors = factors
        self.factors.flags.writeable = False
        self._read = read
        self.scaling: Scaling | None = None
        self.look: Look | None = None
        self.groups: np.ndarray | None = None
        """[N]: rows with one number form pairs, where the data gives them."""
        stored_bytes = read(np.zeros(1, np.intp)).nbytes
        self._block = max(1, _BLOCK_BYTES // stored_bytes)

    def __len__(self) -> int:
        return len(self.factors)

    def __repr__(self) -> str:
        factors = dict(zip(self.info.factor_names, self.info.factor_sizes, strict=True))
        return f"<Dataset {self.info.name}: {len(self)} × {self.info.image_shape}, {factors}>"

    def images(self, rows: ArrayLike | slice) -> np.ndarray:
        """uint8 [n, H, W, C], or float32 vectors [n, F]. Rows may come in any order, or repeat."""
        numbers = self._row_numbers(rows)
        images = self.plain(numbers)
        if self.look is None:
            return images
        dressed = np.empty((len(numbers), *self.info.image_shape), np.uint8)
        for start in range(0, len(numbers), self._block):
            block = slice(start, start + self._block)
            dressed[block] = self.look(images[block], self._look_draws[numbers[block]])
        return dressed

    @cached_property
    def _look_draws(self) -> np.ndarray:
        """Outside training, a row always looks the same."""
        return np.random.RandomState(0).rand(len(self), DRAWS).astype(np.float32)

    @property
    def plain_shape(self) -> tuple[int, ...]:
        return (*self.info.image_shape[:2], 1) if self.look else self.info.image_shape

    def plain(self, numbers: np.ndarray) -> np.ndarray:
        """The rows with these numbers, without the random `look` that a set may put on them."""
        if self.info.vectors:
            vectors = self._read(numbers)
            return self.scaling(vectors) if self.scaling else vectors.astype(np.float32)
        height, width, _ = self.info.image_shape
        out = np.empty((len(numbers), *self.plain_shape), np.uint8)
        for start in range(0, len(numbers), self._block):
            block = slice(start, start + self._block)
            out[block] = area_resize(self._read(numbers[block]), height, width)
        return out

    def as_vectors(self, width: int, read: Reader) -> "Dataset":
        """The same rows and labels, with what `read` gives in place of the images."""
        other = copy(self)
        other.info, other._read = self.info.as_vectors(width), read
        other.scaling, other.look, other._block = None, None, max(1, _BLOCK_BYTES // (4 * width))
        return other

    def fitted_to(self, train: np.ndarray) -> "Dataset":
        """The data as a run on the rows `train` sees it: standardised by those rows, if at all."""
        if not self.info.standardised:
            return self
        fitted = copy(self)
        parts = np.array_split(train, -(-len(train) // (16 * self._block)))
        fitted.scaling = Scaling.fit(map(self._read, parts))
        return fitted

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
