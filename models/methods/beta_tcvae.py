"""β-TCVAE: "Isolating Sources of Disentanglement in Variational Autoencoders"."""

from pydantic import NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Estimator, Gaussian, total_correlation
from disbench.models.method import Batch, MethodSettings
from disbench.models.methods.vae import VAE


class BetaTCVAE(VAE):
    """Reconstruction + KL + (β − 1) TC, estimated on the minibatch (Chen et al. 2018, eq. 2)."""

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 4.0
        estimator: Estimator = "weighted"

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        tc = total_correlation(q, z, self.setup.train_size, self.settings.estimator)
        return kl + (self.settings.beta - 1) * tc
