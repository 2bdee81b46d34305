"""A method of your own. In a study: {name: my_loss.py:MyVAE, weight: [1, 10]}"""

from torch import Tensor

from disbench.models import VAE, Batch, Gaussian, MethodSettings


class MyVAE(VAE):
    """ELBO + a penalty on the covariance between different latents."""

    class Settings(MethodSettings):
        weight: float = 10.0

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        centred = q.mean - q.mean.mean(0)
        covariance = centred.T @ centred / len(centred)
        return kl + self.settings.weight * covariance.triu(1).square().sum()
