"""β-TCVAE: "Isolating Sources of Disentanglement in Variational Autoencoders"."""

import math
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Estimator, Gaussian, total_correlation
from disbench.models.method import Batch, MethodSettings, Setup
from disbench.models.methods.vae import VAE
from disbench.models.priors import FactorialFlow


class MinibatchTC(VAE):
    """The β-TCVAE objective, under any prior."""

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 4.0
        estimator: Estimator = "weighted"

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        setup.require_batch(2, "estimating the total correlation")

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        rows, estimator = self.setup.train_size, self.settings.estimator
        tc = total_correlation(q, z, rows, estimator)
        offset = (z.shape[1] - 1) * math.log(rows) if estimator == "weighted" else 0
        batch.curves["tc"] = tc - offset
        return kl + (self.settings.beta - 1) * tc


class BetaTCVAE(MinibatchTC):
    """Reconstruction + KL + (β − 1) TC, estimated on the minibatch (Chen et al. 2018, eq. 2)."""

    class Settings(MinibatchTC.Settings):
        prior: Literal["normal", "flow"] = "normal"
        flow_depth: int = Field(32, gt=0, le=1000)

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        if settings.prior == "flow":
            self.prior = FactorialFlow(settings.latents, settings.flow_depth)
