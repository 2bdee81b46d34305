"""The variational autoencoder, and the hook that its regularised variants override."""

from typing import Any

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, Codes, Loss, Method, MethodSettings, Setup
from disbench.models.noise import Noise
from disbench.models.priors import Prior


class VAE(Method):
    """The variational autoencoder: reconstruction + KL (Kingma and Welling 2014)."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.prior: Prior | None = None  # the standard normal, unless a subclass sets one
        self.encoder = setup.architecture.posterior(setup.image_shape, settings.latents)
        self.decoder = setup.architecture.decoder(settings.latents, setup.image_shape)

    def posterior(self, images: Tensor) -> Gaussian:
        return Gaussian(*self.encoder(images).chunk(2, dim=1))

    def kl(self, q: Gaussian, z: Tensor) -> Tensor:
        """[B]: the KL divergence from the prior. Some priors need `z`, a sample of `q`."""
        if self.prior is None:
            return q.kl().sum(1)
        return q.log_density(z).sum(1) - self.prior.log_density(z)

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        """The scalar that is added to the reconstruction loss, in nats per image.

        `kl` is the batch's mean KL divergence, and `z` [B, D] one sample of the posterior `q`.
        Scalars that are put in `batch.curves` are recorded as training curves.
        """
        return kl

    def loss(self, batch: Batch) -> Loss:
        q = self.posterior(batch.images)
        z = q.sample(batch.noise)
        reconstruction = self.setup.likelihood.nll(self.decoder(z), batch.images).mean()
        kl = self.kl(q, z).mean()
        regulariser = self.regulariser(kl, q, z, batch)
        return Loss(
            reconstruction + regulariser,
            terms={"reconstruction": reconstruction, "kl": kl, **batch.curves},
            keep={"z": z},
        )

    def encode(self, images: Tensor) -> Codes:
        q = self.posterior(images)
        return Codes(q.mean, q.logvar)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        if self.prior is None:
            return noise.normal(count, self.settings.latents)
        return self.prior.sample(count, noise)

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        q = self.posterior(images)
        z = q.sample(noise)
        return {"nll": self.setup.likelihood.nll(self.decoder(z), images), "kl": self.kl(q, z)}


class BetaVAE(VAE):
    """A VAE with a weight on its KL term: reconstruction + β KL (Higgins et al. 2017)."""

    class Settings(MethodSettings):
        beta: NonNegativeFloat = 4.0
        """β, the weight of the KL term. At 1, this is the plain VAE."""

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        return self.settings.beta * kl


class AnnealedVAE(VAE):
    """A VAE whose KL term is drawn towards a capacity that grows (Burgess et al. 2018).

    The loss is reconstruction + γ |KL − C|. The capacity C rises linearly from 0 to `c_max`. Lower
    `anneal_steps` for a short run, or C will stay near 0.
    """

    class Settings(MethodSettings):
        gamma: NonNegativeFloat = 1000.0
        """γ, the weight of the distance between the KL term and the capacity."""
        c_max: NonNegativeFloat = 25.0
        """The final capacity, in nats."""
        anneal_steps: PositiveInt = 100_000
        """The number of steps over which the capacity rises."""

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        capacity = self.settings.c_max * (batch.step / self.settings.anneal_steps).clamp(max=1)
        return self.settings.gamma * (kl - capacity).abs()
