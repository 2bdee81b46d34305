"""The linear baselines that any method must beat."""

import math
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor

from disbench.models.encoders.base import Batches, Encoder, EncoderSettings, Examined
from disbench.models.method import Codes, Setup

_EXACT_UP_TO = 1024  # features
_MOST_PASSES, _TOLERANCE = 30, 1e-3


def principal_axes(batches: Batches, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The rows' mean [F], and the `count` largest variances with their axes [count, F].

    Subspace iteration needs a pass over the rows for each round, and never holds them all.
    """
    sums = [(len(batch), batch.flatten(1).double().sum(0)) for batch in batches()]
    rows = sum(size for size, _ in sums)
    mean = torch.stack([total for _, total in sums]).sum(0) / rows
    exact = len(mean) <= _EXACT_UP_TO
    width = len(mean) if exact else min(len(mean), 4 * count + 40)
    start = torch.randn(len(mean), width, generator=torch.Generator().manual_seed(0))
    image, dtype = start.to(mean), torch.float64 if exact else torch.float32
    for _ in range(_MOST_PASSES):
        basis, image = torch.linalg.qr(image).Q, torch.zeros_like(image)
        for batch in batches():
            centred = batch.flatten(1).to(dtype) - mean.to(dtype)
            image += centred.T @ (centred @ basis.to(dtype)) / rows
        variances, turn = torch.linalg.eigh(basis.T @ image)
        variances, turn = variances.flip(0)[:count], turn.flip(1)[:, :count]
        axes = basis @ turn
        residuals = (image @ turn - axes * variances).norm(dim=0)
        if (residuals <= _TOLERANCE * variances.clamp(min=1e-3 * variances[0])).all():
            break
    live = variances > (1e-10 if exact else 1e-6) * variances[0]  # the others are rounding
    signs = axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
    return mean, variances * live, (axes * signs * live).T


class PCA(Encoder):
    """The principal components of the regime's training rows, largest first and not whitened.

    With more than 1,024 pixels or features, they are approximated by subspace iteration.
    """

    fits = True

    class Settings(EncoderSettings):
        latents: PositiveInt = 10
        """The number of components."""

    def __init__(self, settings: Any, setup: Setup, home: Path | None = None) -> None:
        super().__init__(settings, setup)
        features = math.prod(setup.image_shape)
        self.mean: Tensor
        self.unmixing: Tensor
        self.mixing: Tensor
        self.register_buffer("mean", torch.zeros(features))
        for name in "unmixing", "mixing":
            self.register_buffer(name, torch.zeros(min(settings.latents, features), features))

    def fit(self, batches: Batches) -> None:
        mean, _, axes = principal_axes(batches, len(self.unmixing))
        self.mean.copy_(mean)
        self.unmixing.copy_(axes)
        self.mixing.copy_(axes)

    def encode(self, images: Tensor) -> Codes:
        return Codes((images.flatten(1) - self.mean) @ self.unmixing.T)

    def decode(self, codes: Tensor) -> Tensor:
        return self.as_decoded(
            (codes @ self.mixing + self.mean).unflatten(1, self.setup.image_shape)
        )


class ICA(PCA):
    """FastICA (Hyvärinen 1999) on the whitened principal components of the training rows.

    The seed sets its starting point, so it has one run for each seed.
    """

    @classmethod
    def examine(cls, settings: Any, setup: Setup, folder: Path) -> Examined:
        return Examined(settings, random=True)

    def fit(self, batches: Batches) -> None:
        from sklearn.decomposition import FastICA

        super().fit(batches)
        live = self.unmixing.any(dim=1)
        codes = torch.cat([self.encode(batch).mean[:, live] for batch in batches()]).double()
        spread = codes.std(0, correction=0)
        ica = FastICA(whiten=False, max_iter=1000, random_state=self.seed)
        turn = torch.from_numpy(ica.fit((codes / spread).cpu().numpy()).components_).to(codes)
        axes = self.unmixing[live].double()
        self.unmixing[live] = (turn / spread @ axes).float()
        self.mixing[live] = (turn * spread @ axes).float()
