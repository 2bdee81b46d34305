"""The variational autoencoder, and the hook that its regularised variants override."""

from typing import Any

from pydantic import NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Gaussian, pixel_nll
from disbench.models.method import Batch, Codes, Loss, Method, MethodSettings, Setup
from disbench.models.noise import Noise


class VAE(Method):
    """Reconstruction + KL (Kingma and Welling 2014)."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.encoder = setup.architecture.encoder(setup.image_shape, 2 * settings.latents)
        self.decoder = setup.architecture.decoder(settings.latents, setup.image_shape)

    def posterior(self, images: Tensor) -> Gaussian:
        return Gaussian(*self.encoder(images).chunk(2, dim=1))

    def kl(self, q: Gaussian, z: Tensor) -> Tensor:
        """[B]: the KL divergence from the prior. Some priors need `z`, a sample of `q`."""
        return q.kl().sum(1)

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        """The scalar that is added to the reconstruction loss, in nats per image.

        `kl` is the batch's mean KL divergence, and `z` [B, D] one sample of the posterior `q`.
        """
        return kl

    def loss(self, batch: Batch) -> Loss:
        q = self.posterior(batch.images)
        z = q.sample(batch.noise)
        reconstruction = pixel_nll(self.decoder(z), batch.images).mean()
        kl = self.kl(q, z).mean()
        return Loss(
            reconstruction + self.regulariser(kl, q, z, batch),
            terms={"reconstruction": reconstruction, "kl": kl},
            keep={"z": z},
        )

    def encode(self, images: Tensor) -> Codes:
        q = self.posterior(images)
        return Codes(q.mean, q.logvar)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        return noise.normal(count, self.settings.latents)

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        q = self.posterior(images)
        z = q.sample(noise)
        return {"nll": pixel_nll(self.decoder(z), images), "kl": self.kl(q, z)}


class BetaVAE(VAE):
    """Reconstruction + β KL (Higgins et al. 2017)."""

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 4.0

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        return self.settings.beta * kl
