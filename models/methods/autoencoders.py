"""Two deterministic autoencoders whose biases stand in for a prior: BioAE and Tripod.

Their published weights stand beside a mean over pixels, and our reconstruction loss is the sum.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from disbench.models.method import (
    Adam,
    Batch,
    Codes,
    FixedFloat,
    Loss,
    Method,
    MethodSettings,
    Setup,
)
from disbench.models.noise import Noise

_STEP, _DIRECTIONS = 0.1, 2


class _Autoencoder(Method):
    class Settings(MethodSettings):
        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            """Both papers use two latents for each factor."""
            if "latents" in self.model_fields_set or not factor_names:
                return self
            return self.model_copy(update={"latents": 2 * len(factor_names)})

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.pixels = math.prod(setup.image_shape)
        self.encoder: Any = setup.architecture.encoder(setup.image_shape, settings.latents)
        self.decoder: Any = setup.architecture.decoder(settings.latents, setup.image_shape)
        # There is no prior, so the last batch's codes stand in for their distribution.
        self.encoder.register_buffer("recent", torch.zeros(setup.batch_size, settings.latents))

    def optimiser(self, module: str) -> Adam:
        return Adam(self.settings.lr, clip=self.pixels)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        """Each latent from a random row of the last training batch."""
        rows, latents = self.encoder.recent.shape
        return self.encoder.recent.gather(0, noise.integers(rows, count, latents))

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        return {"nll": self.setup.likelihood.nll(self.decoder(self.encode(images).mean), images)}


class BioAE(_Autoencoder):
    """An autoencoder with small, non-negative codes and small weights (Whittington et al. 2023).

    We follow the way that Hsu et al. (2023) run it. The encoder is deterministic, and `latents`
    defaults to twice the number of factors. The loss is the reconstruction loss plus the three
    penalties in the table below. The penalties are multiplied by the number of pixels, because our
    reconstruction loss sums over the pixels and theirs averages. Each element of a gradient is
    clipped at the number of pixels.

    Hsu et al. use `architecture: qlae` and a batch of 128, with `lambda_activity: 0.01` on
    Shapes3D, MPI3D and Falcor3D. The penalties need tuning for each data set: see [the results on
    mixed sources](reproduction.md#mixed-sources). A run with neither weight decay nor
    `lambda_weights` is marked as our variant.
    """

    class Settings(_Autoencoder.Settings):
        lr: PositiveFloat = 1e-3
        lambda_nonnegative: NonNegativeFloat = 1.0
        """The weight of the penalty on negative codes, the mean of max(−z, 0)."""
        lambda_activity: NonNegativeFloat = 0.1
        """The weight of the penalty on large codes, the mean of z²."""
        lambda_weights: NonNegativeFloat = 0.0
        """The weight of the penalty on the sum of the networks' squared weights."""
        weight_decay: FixedFloat = Field(1e-4, ge=0, exclude_if=lambda decay: decay == 0)
        """Decoupled weight decay, which spares the biases. If you leave it out under
        `train.optimizer: adamw`, then `train.weight_decay` applies instead.
        """

    @classmethod
    def implied_settings(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return {"weight_decay": 0.0}

    def optimiser(self, module: str) -> Adam:
        lr, decay = self.settings.lr, self.settings.weight_decay
        return Adam(lr, weight_decay=decay, spares_biases=decay > 0, clip=self.pixels)

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.encoder(images))

    def loss(self, batch: Batch) -> Loss:
        z, s = self.encoder(batch.images), self.settings
        self.encoder.recent.copy_(z.detach())
        terms = {
            "reconstruction": self.setup.likelihood.nll(self.decoder(z), batch.images).mean(),
            "negativity": (-z).relu().mean(),
            "activity": z.square().mean(),
            "weights": torch.stack([w.square().sum() for w in _matrices(self)]).sum(),
        }
        penalty = s.lambda_nonnegative * terms["negativity"] + s.lambda_activity * terms["activity"]
        penalty = penalty + s.lambda_weights * terms["weights"]
        return Loss(terms["reconstruction"] + self.pixels * penalty, terms)


def _matrices(model: nn.Module) -> list[Tensor]:
    layers = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
    return [layer.weight for layer in model.modules() if isinstance(layer, layers)]


class Tripod(_Autoencoder):
    """An autoencoder with quantised, independent latents that do not interact (Hsu et al. 2024).

    Each latent is a tanh that is rounded to `levels` values, and `latents` defaults to twice the
    number of factors. The loss is the reconstruction loss plus two penalties. One is a kernel
    estimate of the code's total correlation. The other is the off-diagonal share of the curvature
    of the decoder's hidden layers, which costs nine more passes through the decoder. The weights of
    the penalties are scaled, and gradients are clipped, as in [`bioae`](#bioae).

    Use a network with normalisation layers: `tripod`, or `mlp_smooth` on a CPU. With `mlp_small` on
    dSprites, the tanh saturates and the code becomes constant. The penalties need tuning for each
    data set: see [the results on mixed sources](reproduction.md#mixed-sources).
    """

    class Settings(_Autoencoder.Settings):
        architecture: str = "tripod"  # without norms, the tanh saturates and the code is lost
        lr: PositiveFloat = 2e-4
        levels: int = Field(default=12, ge=2)
        """The number of values that each latent can take, evenly spaced from −1 to 1."""
        lambda_independence: NonNegativeFloat = 1e-4
        """The weight of the total correlation."""
        lambda_hessian: NonNegativeFloat = 1e-2
        """The weight of the penalty on the decoder's curvature."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        if not (hasattr(self.decoder, "activations") or isinstance(self.decoder, nn.Sequential)):
            raise ValueError("tripod needs an nn.Sequential decoder, or one with `activations(z)`")

    def snap(self, c: Tensor) -> Tensor:
        half = (self.settings.levels - 1) / 2
        return c + (((c + 1) * half).round() / half - 1 - c).detach()

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.snap(self.encoder(images).tanh()))

    def multi_information(self, z: Tensor, sd: Tensor) -> Tensor:
        """A kernel estimate of the total correlation. The kernels' `sd` cancels in their scale."""
        rows, latents = z.shape
        width = (4 / ((latents + 2) * rows)) ** (1 / (latents + 4))
        squares = ((z[:, None] - z) / sd).square() / 2  # [B, B, D]
        joint = (-squares.sum(2) / width**2).logsumexp(1) - latents * math.log(width)
        return (joint - (-squares).logsumexp(1).sum(1)).mean() + (latents - 1) * math.log(rows)

    def activations(self, z: Tensor) -> list[Tensor]:
        """The decoder's hidden layers: those that it names, or else each nonlinearity's output."""
        if hasattr(self.decoder, "activations"):
            return self.decoder.activations(z)
        found, h = [], z
        for layer in list(self.decoder)[:-1]:
            h = layer(h)
            if type(layer).__module__ == nn.ReLU.__module__:
                found.append(h.to(z.dtype))
        return found

    def mixing(self, z: Tensor, sd: Tensor, noise: Noise) -> Tensor:
        """The off-diagonal share of the decoder's curvature, summed over its hidden layers."""
        shape = (_DIRECTIONS, *z.shape)
        directions = torch.cat([(noise.uniform(*shape) - 0.5).sign(), noise.normal(*shape)])
        steps = _STEP * sd * directions
        total = z.new_zeros(())
        for layer in self.activations(torch.cat([z[None], z + steps, z - steps]).flatten(0, 1)):
            centre, ahead, behind = layer.reshape(-1, len(z), layer[0].numel()).split(
                [1, len(steps), len(steps)]
            )
            signs, normal = ((ahead - 2 * centre + behind) / _STEP**2).chunk(2)
            total = total + (signs.var(0).mean(1) / (normal.var(0).mean(1) + 1e-10)).mean()
        return total

    def loss(self, batch: Batch) -> Loss:
        c, s = self.encoder(batch.images).tanh(), self.settings
        z, sd = self.snap(c), c.std(0, correction=0) + 1e-6
        self.encoder.recent.copy_(z.detach())
        terms = {
            "reconstruction": self.setup.likelihood.nll(self.decoder(z), batch.images).mean(),
            "independence": self.multi_information(z, sd),
            "hessian": self.mixing(z, sd, batch.noise),
        }
        penalty = (
            s.lambda_independence * terms["independence"] + s.lambda_hessian * terms["hessian"]
        )
        return Loss(terms["reconstruction"] + self.pixels * penalty, terms)
