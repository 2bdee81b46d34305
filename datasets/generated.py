"""A data set that a user's class makes in memory."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from disbench.base.factors import UNKNOWN, Factor
from disbench.base.sparse import dense
from disbench.datasets.cache import Progress
from disbench.datasets.dataset import Reader
from disbench.datasets.errors import DataError
from disbench.datasets.factors import has_many_values
from disbench.datasets.spec import Contents, DatasetSpec
from disbench.datasets.vectors import checked_vectors


class GeneratedData(DatasetSpec):
    """Subclasses declare their settings as fields, and define `generate`."""

    @abstractmethod
    def generate(self) -> tuple[ArrayLike, Mapping[str, ArrayLike]]:
        """Images [N, H, W] or [N, H, W, C], uint8 or 0 to 1, or vectors [N, F], and factors [N].

        Every worker calls it, so it must give the same each time. Text factors have no order,
        and NaN is a missing label.
        """

    def contents(self) -> Contents:
        return _made(type(self), self.model_dump_json()).contents

    def fingerprint(self) -> str:
        return _made(type(self), self.model_dump_json()).fingerprint

    def continuous_values(self) -> dict[str, np.ndarray]:
        return _made(type(self), self.model_dump_json()).continuous

    def prepare(self, progress: Progress | None = None) -> None:
        pass

    def _open(self) -> tuple[np.ndarray, Reader]:
        made = _made(type(self), self.model_dump_json())
        return made.factors, made.images.__getitem__


class _Made(NamedTuple):
    contents: Contents
    fingerprint: str
    images: np.ndarray
    factors: np.ndarray
    continuous: dict[str, np.ndarray]


def _pixels(images: np.ndarray) -> np.ndarray:
    images = images[..., None] if images.ndim == 3 else images
    if images.ndim != 4 or images.shape[-1] not in (1, 3) or not images.size:
        raise DataError(
            f"images must be [N, H, W], [N, H, W, 1 or 3] or vectors [N, F], not {[*images.shape]}."
        )
    if images.dtype != np.uint8 or images.max() == 1:
        if not 0 <= images.min() <= images.max() <= 1:
            raise DataError(f"{images.dtype} images must lie between 0 and 1. Or give uint8.")
        images = np.rint(images * 255.0).astype(np.uint8)
    return images


@lru_cache(maxsize=2)
def _made(kind: type[GeneratedData], settings: str) -> _Made:
    given, named = kind.model_validate_json(settings).generate()
    images, columns = np.asarray(dense(given)), {name: np.asarray(v) for name, v in named.items()}
    vectors = images.ndim == 2 and images.size > 0
    images = checked_vectors(images, kind.__name__) if vectors else _pixels(images)
    factors = np.full((len(images), len(columns)), UNKNOWN)
    continuous = {}
    for k, (name, values) in enumerate(columns.items()):
        if values.shape != (len(images),) or not (known := values == values).any():
            raise DataError(f"the factor '{name}' needs a value for each of {len(images)} images.")
        factors[:, k] = (factor := Factor.of(name, values, known)).indices()
        if has_many_values(factor):
            continuous[name] = factor.numbers()
    contents = Contents(
        name=kind.__name__,
        image_shape=images.shape[1:],
        factors=dict(zip(columns, (factors.max(0) + 1).tolist(), strict=True)),
        test_size=min(15_000, max(1, len(images) // 5)),
        categorical=tuple(name for name, v in columns.items() if v.dtype.kind in "OSU"),
        rows=len(images),
        value_range=(float(images.min()), float(images.max())) if vectors else (0, 1),
    )
    fingerprint = hashlib.sha256(images.tobytes() + factors.tobytes()).hexdigest()[:16]
    return _Made(contents, fingerprint, images, factors, continuous)
