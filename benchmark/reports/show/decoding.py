"""Images from a trained model. This is the only part of the reports that needs torch."""

from dataclasses import dataclass

import numpy as np
import torch

from disbench.models import Method, SeededNoise


@dataclass(frozen=True)
class Decoder:
    """Every method gives uint8 images [..., H, W, C], or raises NotImplementedError."""

    model: Method

    @property
    def _dtype(self) -> torch.dtype:
        return next(self.model.parameters()).dtype

    @torch.no_grad()
    def decode(self, codes: np.ndarray) -> np.ndarray:
        flat = torch.from_numpy(codes).to(self._dtype).flatten(0, -2)
        pixels = torch.cat([self.model.decode(part).sigmoid() for part in flat.split(256)])
        images = (255 * pixels.nan_to_num()).round().byte().numpy()
        return images.reshape(*codes.shape[:-1], *images.shape[1:])

    @torch.no_grad()
    def samples(self, lines: int, columns: int) -> np.ndarray:
        codes = self.model.sample_prior(lines * columns, SeededNoise(0, dtype=self._dtype))
        return self.decode(codes.numpy().reshape(lines, columns, -1))
