"""DIP-VAE: "Variational Inference of Disentangled Latent Concepts from Unlabeled Observations"."""

from typing import Literal, Self

from pydantic import NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, MethodSettings
from disbench.models.methods.vae import VAE


class DipVAE(VAE):
    """A VAE that draws the covariance of its codes towards the identity (Kumar et al. 2018).

    With C for the covariance over the batch, the loss is:

        reconstruction + KL + λ_od Σ_{i≠j} C_ij² + λ_d Σ_i (C_ii − 1)²
    """

    class Settings(MethodSettings):
        variant: Literal["I", "II"] = "I"
        """`I` takes C from the posterior means, and `II` from the aggregate posterior."""
        lambda_od: NonNegativeFloat = 10.0
        """λ_od, the weight of the off-diagonal entries."""
        lambda_d: NonNegativeFloat | None = None
        """λ_d, the weight of the diagonal. It defaults to 10 × `lambda_od` for variant `I`, and to
        `lambda_od` for `II`.
        """

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            if self.lambda_d is not None:
                return self
            ratio = 10 if self.variant == "I" else 1
            return self.model_copy(update={"lambda_d": ratio * self.lambda_od})

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        centred = q.mean - q.mean.mean(0)
        covariance = centred.T @ centred / len(centred)
        variances = covariance.diagonal()
        if self.settings.variant == "II":
            variances = variances + q.logvar.exp().mean(0)
        off_diagonal = 2 * covariance.triu(1).square().sum()
        diagonal = (variances - 1).square().sum()
        return kl + self.settings.lambda_od * off_diagonal + self.settings.lambda_d * diagonal
