"""Images of your own, so simple that a VAE learns them in seconds."""

import numpy as np

from disbench.datasets import GeneratedData


class Discs(GeneratedData):
    """One soft disc on 16 x 16 pixels, at 32 x 32 places and in 8 sizes."""

    def generate(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        x, y, size = np.indices((32, 32, 8)).reshape(3, -1, 1, 1)
        rows, columns = np.indices((16, 16))
        distance = np.hypot(columns - (3.6 + x / 4), rows - (3.6 + y / 4))
        images = np.clip(2.2 + size * 0.35 - distance, 0, 1)
        return images, {"x": x.ravel(), "y": y.ravel(), "size": size.ravel()}
