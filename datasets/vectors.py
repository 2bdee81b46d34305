"""Data whose rows are vectors [F] of any range, and their scaling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from disbench.datasets.errors import DataError

ScalingName = Literal["auto", "standard", "none"]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each feature's `mean` and `sd` [F]. A constant feature has an `sd` of 1."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def fit(cls, blocks: Iterable[np.ndarray]) -> Self:
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler()
        for block in blocks:
            scaler.partial_fit(block.astype(np.float64))
        return cls(scaler.mean_, scaler.scale_)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return ((vectors - self.mean) / self.sd).astype(np.float32)


def checked_vectors(block: np.ndarray, source: object) -> np.ndarray:
    """The block in a float type that loses nothing."""
    if not np.isfinite(block).all():
        raise DataError(
            f"The vectors of {source} hold NaN or infinite values. Fill them in, or remove those "
            "rows.",
            "path",
        )
    return np.ascontiguousarray(block, np.result_type(block.dtype, np.float32).newbyteorder("="))


def is_standardised(scaling: ScalingName, low: float, high: float) -> bool:
    """`auto` leaves values from 0 to 1 alone, so that they suit a Bernoulli loss."""
    return scaling == "standard" or (scaling == "auto" and not 0 <= low <= high <= 1)
