"""Vectors whose sources a method should recover in theory. See docs/reproduction.md."""

import numpy as np

from disbench.datasets import GeneratedData


class SparseDictionary(GeneratedData):
    """Each row is a sum of 3 of 48 random directions in 32 features, with weights of 1, 2 or 3."""

    def generate(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rng = np.random.default_rng(0)
        atoms = rng.normal(size=(48, 32))
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        active = rng.random((25_000, 48)).argsort(axis=1) < 3
        weights = active * rng.integers(1, 4, active.shape)
        return weights @ atoms, {f"atom{n}": column for n, column in enumerate(weights.T)}


class NonlinearMixture(GeneratedData):
    """Four uniform sources of 16 levels, through three rotations with leaky ReLUs between them."""

    def generate(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rng = np.random.default_rng(0)
        sources = np.indices((16,) * 4).reshape(4, -1)
        rows = sources.T / 15 - 0.5
        for layer in range(3):
            rows = np.maximum(rows, 0.2 * rows) if layer else rows
            rows = rows @ np.linalg.qr(rng.normal(size=(4, 4))).Q
        return rows, dict(zip("abcd", sources, strict=True))
