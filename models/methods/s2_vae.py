"""S²-VAE: "Disentangling Factors of Variation Using Few Labels"."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, Setup
from disbench.models.methods.vae import VAE
from disbench.models.supervision import LabelSettings


class S2VAE(VAE):
    """A β-VAE whose latent k also learns factor k from a few labels (Locatello et al. 2020).

    Each step draws a second batch from the labelled rows, and scales their factors to lie between 0
    and 1. The loss is reconstruction + β KL + `gamma_sup` × the cross-entropy between the mean of
    latent k, taken as a logit, and factor k. As published, that last term is summed over the batch,
    so its strength grows with `batch_size`. There must be a latent for each factor.
    """

    class Settings(LabelSettings):
        beta: NonNegativeFloat = 1.0
        """β, the weight of the KL term."""
        gamma_sup: NonNegativeFloat = 1.0
        """The weight of the supervised term."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        if settings.latents < len(setup.factor_names):
            raise ValueError(f"s2_vae needs a latent for each of {len(setup.factor_names)} factors")

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        assert batch.labelled is not None
        factors, sizes = batch.labelled.factors, self.setup.factor_sizes
        logits = self.posterior(batch.labelled.images).mean[:, : len(sizes)]
        targets = torch.stack([factors[:, k].to(z) / size for k, size in enumerate(sizes)], dim=1)
        # Summed over the batch, as published, while the other terms are means.
        batch.curves["labels"] = ((F.softplus(logits) - logits * targets) * (factors >= 0)).sum()
        return self.settings.beta * kl + self.settings.gamma_sup * batch.curves["labels"]
