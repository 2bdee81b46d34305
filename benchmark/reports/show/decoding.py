"""Images from a trained model. This is the only part of the reports that needs torch."""

from dataclasses import dataclass

import numpy as np
import torch

from disbench.models import Method, SeededNoise


@dataclass(frozen=True)
class Painter:
    """Images are uint8 [..., H, W, C]. A model that cannot draw raises NotImplementedError."""

    method: Method

    @property
    def _dtype(self) -> torch.dtype:
        return next(self.method.parameters(), torch.empty(0)).dtype

    def _batches(self, images: np.ndarray) -> tuple[torch.Tensor, ...]:
        return (torch.from_numpy(images).to(self._dtype) / 255).split(500)

    @torch.no_grad()
    def encode(self, images: np.ndarray) -> np.ndarray:
        return torch.cat([self.method.encode(part).mean for part in self._batches(images)]).numpy()

    def draws(self, images: np.ndarray) -> bool:
        try:
            self.decode(self.encode(images))
        except NotImplementedError:
            return False
        return True

    @torch.no_grad()
    def decode(self, codes: np.ndarray) -> np.ndarray:
        flat = torch.from_numpy(codes).to(self._dtype).flatten(0, -2)
        pixels = torch.cat([self.method.decode(part).sigmoid() for part in flat.split(256)])
        images = (255 * pixels.nan_to_num()).round().byte().numpy()
        return images.reshape(*codes.shape[:-1], *images.shape[1:])

    @torch.no_grad()
    def samples(self, lines: int, columns: int) -> np.ndarray:
        codes = self.method.sample_prior(lines * columns, SeededNoise(0, dtype=self._dtype))
        return self.decode(codes.numpy().reshape(lines, columns, -1))

    @torch.no_grad()
    def logvar(self, images: np.ndarray) -> np.ndarray | None:
        """[n, G] for a model such as HFVAE, whose first G latents alone are Gaussian."""
        parts = self._batches(images)
        logvar = torch.cat([self.method.partial_logvar(part) for part in parts]).numpy()
        return logvar if logvar.size else None
