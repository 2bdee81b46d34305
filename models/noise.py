"""The random numbers that a method may draw."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor


class Noise(ABC):
    """One run's source of randomness. Every call gives fresh numbers.

    Methods draw from this and not from torch's global generator, so that a run's noise depends on
    its seed and step alone, whatever it is stacked with. A loss must draw the same shapes at
    every step.
    """

    @abstractmethod
    def _take(self, kind: str, count: int) -> Tensor: ...

    def normal(self, *shape: int) -> Tensor:
        return self._take("normal", math.prod(shape)).reshape(shape)

    def uniform(self, *shape: int) -> Tensor:
        """Uniform on the open interval (0, 1), so its logarithm and logit are finite."""
        return self._take("uniform", math.prod(shape)).reshape(shape)

    def integers(self, high: int, *shape: int) -> Tensor:
        """Uniform on 0, ..., high − 1."""
        return (self.uniform(*shape) * high).long().clamp(max=high - 1)

    def permutations(self, size: int, count: int) -> Tensor:
        """[size, count]: each column is a random order of 0, ..., size − 1."""
        return self.uniform(size, count).argsort(dim=0, stable=True)


def draw(rng: np.random.Generator, kind: str, shape: tuple[int, ...]) -> np.ndarray:
    """Noise in float32, so that a run sees the same numbers on every device and precision."""
    if kind == "normal":
        return rng.standard_normal(shape, dtype=np.float32)
    return np.maximum(rng.random(shape, dtype=np.float32), np.float32(2**-25))


class SeededNoise(Noise):
    """Draws on demand, and counts what was drawn."""

    def __init__(
        self, seed: int, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._device, self._dtype = device, dtype
        self.drawn = {"normal": 0, "uniform": 0}

    def _take(self, kind: str, count: int) -> Tensor:
        self.drawn[kind] += count
        return torch.from_numpy(draw(self._rng, kind, (count,))).to(self._device, self._dtype)


class PooledNoise(Noise):
    """Hands out numbers that were drawn beforehand, which works under vmap and in a CUDA graph."""

    def __init__(self, pools: dict[str, Tensor], start: dict[str, int]) -> None:
        self._pools, self._next = pools, dict(start)

    def _take(self, kind: str, count: int) -> Tensor:
        start = self._next[kind]
        self._next[kind] = start + count
        return self._pools[kind].narrow(0, start, count)
