"""The top-k sparse autoencoder of "Scaling and evaluating sparse autoencoders"."""

import math
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt, model_validator
from torch import Tensor, nn

from disbench.models.method import Batch, Codes, Loss, Method, MethodSettings, Setup

_FIRES_ABOVE = 1e-3


def top_k(values: Tensor, k: int) -> Tensor:
    """[B, D]: each row's k largest values where they are positive, and 0 elsewhere."""
    chosen = values.detach().topk(k, dim=1).indices
    # A mask, because the gradient of `gather` adds up in no fixed order on a GPU.
    return values.relu() * torch.zeros_like(values).scatter(1, chosen, 1.0)


class _Dictionary(nn.Module):
    """z = TopK(W_enc (x − b_pre) + b) and x̂ = W_dec z + b_pre, and what training keeps count of."""

    def __init__(self, features: int, latents: int, k: int) -> None:
        super().__init__()
        weight = torch.empty(latents, features).uniform_(-1, 1)
        self.atoms = nn.Parameter(F.normalize(weight, dim=1))
        # The encoder starts parallel to the atoms, at the scale that keeps a vector's length.
        probes = F.normalize(torch.randn(256, features), dim=1)
        length = (top_k(probes @ weight.T, k) @ self.atoms.detach()).norm(dim=1).mean()
        self.weight = nn.Parameter(weight / length)
        self.bias = nn.Parameter(torch.zeros(latents))
        self.shift = nn.Parameter(torch.zeros(features))  # of b_pre, from the first batch's mean
        self.mean: Tensor
        self.variance: Tensor
        self.steps: Tensor
        self.idle: Tensor  # the steps since each latent last fired
        # No scalars: torch.compile drops what is written to one in float64.
        for name, size in ("mean", features), ("variance", 1), ("steps", 1), ("idle", latents):
            self.register_buffer(name, torch.zeros(size))

    def activations(self, rows: Tensor) -> Tensor:
        return F.linear(rows - self.mean - self.shift, self.weight, self.bias)


class SAE(Method):
    """A sparse linear autoencoder in which each row uses at most k latents (Gao et al. 2024).

    It is meant for vectors, such as [an encoder's
    features](encoders.md#training-on-an-encoders-features), and it flattens images. The code is z =
    ReLU(TopK(W (x − b) + c)), and the reconstruction is b plus z times a dictionary of unit
    vectors. The loss is the squared error divided by the data's variance (the paper's §2.3). An
    auxiliary loss revives dead latents by having them model the error that remains (§2.4). The
    method has no likelihood and draws no images.

    The training curve `dead_latents` counts the dead latents, together with those that were silent
    for the last half of the steps so far. `bench report --learned` shows its last value.

    We depart from the authors in a few details. The first batch gives the variance and the starting
    value of b, Adam's ε is 1e-8, and the weights are not averaged over time. Our default sizes are
    small: the authors' code has 32,768 latents and a k of 32.
    """

    class Settings(MethodSettings):
        architecture: Literal["linear"] = "linear"
        """This method always uses `linear`."""
        latents: PositiveInt = 64
        k: PositiveInt = 8
        """The largest number of latents that are active for one row."""
        aux_k: PositiveInt = 256
        """The number of dead latents, the most active ones, that the auxiliary loss uses."""
        aux_weight: NonNegativeFloat = 1 / 32
        """The weight of the auxiliary loss."""
        dead_after: PositiveInt = 10_000_000
        """A latent is dead once it has not fired for this many training rows. **Lower it for a
        short run**, or no latent is ever revived.
        """
        normalise: bool = True
        """Whether each row is first given a mean of 0 and a length of 1."""

        @model_validator(mode="after")
        def _k_fits(self) -> Self:
            if self.k > self.latents:
                raise ValueError(f"k is {self.k}, and cannot exceed latents, {self.latents}")
            return self

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        features = math.prod(setup.image_shape)
        if settings.normalise and features < 3:
            raise ValueError(
                f"normalising {features} features leaves nothing. Set normalise: false"
            )
        self.dictionary = _Dictionary(features, settings.latents, settings.k)

    def rows(self, images: Tensor) -> Tensor:
        rows = images.flatten(1)
        return F.normalize(rows - rows.mean(1, True), dim=1) if self.settings.normalise else rows

    def loss(self, batch: Batch) -> Loss:
        own, s, rows = self.dictionary, self.settings, self.rows(batch.images)
        with torch.no_grad():
            unset = own.variance == 0  # until the first batch, unless its rows are all alike
            own.mean.copy_(rows.mean(0).where(unset, own.mean))
            own.variance.copy_(rows.var(0, correction=0).mean().where(unset, own.variance))
            own.atoms.copy_(F.normalize(own.atoms, dim=1))
        # The atoms have length 1 already. Dividing again projects their gradients on the sphere.
        atoms, activations = F.normalize(own.atoms, dim=1), own.activations(rows)
        z = top_k(activations, s.k)
        error = rows - (z @ atoms + own.mean + own.shift)
        reconstruction = _ratio(error.square().mean(), own.variance[0])

        with torch.no_grad():
            own.idle.copy_((own.idle + 1) * (z <= _FIRES_ABOVE).all(0))
            own.steps.add_(1)
        dead, left = own.idle * len(rows) >= s.dead_after, error.detach()
        revived = top_k(activations * dead, min(s.aux_k, s.latents)) @ atoms
        auxiliary = _ratio((left - revived).square().mean(), left.var(0, correction=0).mean())
        terms = {"reconstruction": reconstruction, "auxiliary": auxiliary}
        terms["dead_latents"] = self.dead().to(rows).sum()
        return Loss(reconstruction + s.aux_weight * auxiliary, terms)

    def dead(self) -> Tensor:
        """[D]. In a run that is too short for `dead_after`, the last half of it counts."""
        idle, steps = self.dictionary.idle, self.dictionary.steps
        return (idle * self.setup.batch_size >= self.settings.dead_after) | (2 * idle > steps)

    def encode(self, images: Tensor) -> Codes:
        return Codes(top_k(self.dictionary.activations(self.rows(images)), self.settings.k))

    def learned(self) -> dict[str, list[float]]:
        return {"dead_latents": [float(self.dead().sum())]}


def _ratio(error: Tensor, variance: Tensor) -> Tensor:
    """0 where the variance is."""
    return error / variance.where(variance > 0, math.inf)
