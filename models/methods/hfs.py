"""HFS: "Disentanglement of Correlated Factors via Hausdorff Factorized Support"."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, MethodSettings, Setup
from disbench.models.methods.vae import VAE

MAX_DISTANCES = 2**29
"""The most distances that one step may compare: 2 GB in float32."""


def squared_hausdorff(x: Tensor, y: Tensor) -> Tensor:
    """[P]: max_{a,b} min_n (x_a − x_n)² + (y_b − y_n)², for each row of `x` and `y`, [P, B]."""
    size = x.shape[1]
    dx, dy = ((t[:, :, None] - t[:, None]).square() for t in (x, y))
    # Only the worst corner (a, b) has a gradient, so the B³ search is kept out of the graph.
    nearest = (dx.detach()[:, :, None] + dy.detach()[:, None]).amin(3)
    worst = nearest.flatten(1).argmax(1)[:, None, None].expand(-1, 1, size)
    return (dx.gather(1, worst // size) + dy.gather(1, worst % size)).amin((1, 2))


class HFS(VAE):
    """A β-VAE that asks for factorised support instead of independence (Roth et al. 2023).

    It is meant for correlated factors: every combination of the latents' values should occur, but
    not equally often. The loss is reconstruction + β KL + γ H. For a pair of latents, take the
    squared Hausdorff distance between the batch's posterior means and all combinations of their two
    coordinates. H is the sum of that distance over some random pairs.

    Memory grows with `pairs` × `batch_size`³, which may be at most 2²⁹.
    """

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 1.0
        """β, the weight of the KL term."""
        gamma: NonNegativeFloat = 20.0
        """γ, the weight of the Hausdorff distances."""
        pairs: PositiveInt = 25
        """The number of pairs of latents that are drawn at each step."""

    all_pairs: Tensor

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        if settings.latents < 2:
            raise ValueError("HFS compares pairs of latents, so it needs two or more")
        all_pairs = torch.triu_indices(settings.latents, settings.latents, 1)
        self.register_buffer("all_pairs", all_pairs, persistent=False)
        pairs = min(settings.pairs, all_pairs.shape[1])
        if pairs * setup.batch_size**3 > MAX_DISTANCES:
            raise ValueError(
                f"HFS compares pairs × batch_size³ distances at each step: with {pairs} pairs, "
                f"use a batch_size of {int((MAX_DISTANCES / pairs) ** (1 / 3))} or less"
            )

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        chosen = batch.noise.permutations(self.all_pairs.shape[1], 1)[: self.settings.pairs, 0]
        x, y = q.mean.T[self.all_pairs[:, chosen]]
        return self.settings.beta * kl + self.settings.gamma * squared_hausdorff(x, y).sum()
