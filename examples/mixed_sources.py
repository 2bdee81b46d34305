"""Vector data of your own. See docs/encoders.md."""

import numpy as np

from disbench.datasets import GeneratedData


class Mixed(GeneratedData):
    """Four independent, uniform sources, rotated into 16 features."""

    def generate(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        rng = np.random.default_rng(0)
        sources = rng.integers(20, size=(4, 20_000))
        rotation = np.linalg.qr(rng.normal(size=(16, 4))).Q
        return (rotation @ sources).T, dict(zip("abcd", sources, strict=True))
