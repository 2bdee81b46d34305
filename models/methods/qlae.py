"""QLAE: "Disentanglement via Latent Quantization"."""

import math
from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from disbench.models.method import Adam, Batch, Codes, Loss, Method, MethodSettings, Setup
from disbench.models.noise import Noise


class QLAE(Method):
    """An autoencoder whose latents each snap to a few learned values (Hsu et al. 2023).

    Each latent is replaced by the nearest of its own values, with a straight-through gradient, and
    these snapped codes are scored. The loss is the reconstruction loss plus two mean squared
    distances between the encoder's output and the snapped code. Their weights are multiplied by the
    number of pixels, because our reconstruction loss sums over the pixels and the authors'
    averages. For the same reason, each element of a weight's gradient is clipped at the number of
    pixels.

    The paper's network is `architecture: qlae`.
    """

    version = 2

    class Settings(MethodSettings):
        lr: PositiveFloat = 1e-3
        levels: int = Field(10, ge=2)
        """The number of values for each latent. They start evenly spaced from −0.5 to 0.5."""
        lambda_quantize: NonNegativeFloat = 0.01
        """The weight of the term that draws the values towards the encoder's output."""
        lambda_commit: NonNegativeFloat = 0.01
        """The weight of the term that draws the encoder's output towards the values."""
        weight_decay: NonNegativeFloat = 0.1
        """Decoupled weight decay, which spares the biases and the latents' values. It overrides
        `train.weight_decay`, so set it to 0 to use the study's.
        """

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.encoder = setup.architecture.encoder(setup.image_shape, settings.latents)
        self.decoder = setup.architecture.decoder(settings.latents, setup.image_shape)
        levels = torch.linspace(-0.5, 0.5, settings.levels)
        self.codebook = nn.Parameter(levels[:, None].repeat(1, settings.latents))

    def optimiser(self, module: str) -> Adam:
        if module == "codebook":
            return Adam(self.settings.lr)
        # The published limit is 1, on the gradient of a mean over pixels.
        s, limit = self.settings, math.prod(self.setup.image_shape)
        return Adam(s.lr, weight_decay=s.weight_decay, spares_biases=True, clip=limit)

    def snap(self, z: Tensor) -> Tensor:
        """[B, D] -> the nearest of each latent's own values."""
        distances = (z[:, None] - self.codebook).abs()
        chosen = distances.argmin(1, keepdim=True)
        # A sum, because the gradient of `gather` adds up in no fixed order on a GPU.
        levels = torch.arange(len(self.codebook), device=z.device)[:, None]
        return (self.codebook * (levels == chosen)).sum(1)

    def loss(self, batch: Batch) -> Loss:
        z = self.encoder(batch.images)
        snapped = self.snap(z)
        reconstruction = self.setup.likelihood.nll(
            self.decoder(z + (snapped - z).detach()), batch.images
        ).mean()
        quantize = (snapped - z.detach()).square().mean()
        commit = (z - snapped.detach()).square().mean()
        penalty = self.settings.lambda_quantize * quantize + self.settings.lambda_commit * commit
        # The published weights stand beside the mean over pixels, and ours is their sum.
        return Loss(
            reconstruction + math.prod(self.setup.image_shape) * penalty,
            terms={"reconstruction": reconstruction, "quantization": quantize},
        )

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.snap(self.encoder(images)))

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        """Each latent takes each of its values equally often."""
        levels, latents = self.codebook.shape
        return self.codebook.gather(0, noise.integers(levels, count, latents))

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        return {"nll": self.setup.likelihood.nll(self.decoder(self.encode(images).mean), images)}
