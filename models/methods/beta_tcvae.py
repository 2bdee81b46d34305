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
        """β, the weight of the total correlation. At 1, this is the plain VAE."""
        estimator: Estimator = "weighted"
        """How the total correlation is estimated. `weighted` is eq. 3 of Chen et al. `stratified`
        is eq. 13 of Esmaeili et al. (2018): with N training rows and a batch of B, a sample's own
        row has the weight 1/N, and each other row has (N − 1) / (N (B − 1)).
        """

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
    """A VAE that penalises the total correlation, estimated from the batch (Chen et al. 2018).

    The loss is reconstruction + KL + (β − 1) TC, which is the paper's eq. 2 with weights of 1 on
    its other two terms.

    For N training rows and D latents, the `weighted` estimate of the TC is too large by (D − 1) ln
    N. That constant does not affect the gradient, and it is subtracted from the training curve
    `tc`. The curve still overestimates the TC when the posteriors are sharp, so report the metric
    [`total_correlation`](metrics.md#total_correlation) instead.

    With `prior: flow`, the KL term is estimated from a sample. We chose the form of that flow: each
    layer is a planar flow on one latent, the flow starts as the standard normal, and it is sampled
    by bisection.
    """

    class Settings(MinibatchTC.Settings):
        prior: Literal["normal", "flow"] = "normal"
        """`normal` is the standard normal. `flow` learns a normalising flow for each latent."""
        flow_depth: int = Field(32, gt=0, le=1000)
        """The number of layers in the flow of `prior: flow`."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        if settings.prior == "flow":
            self.prior = FactorialFlow(settings.latents, settings.flow_depth)
