"""VAEs that learn from pairs of images which share most of their factors."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, Loss, Setup
from disbench.models.methods.vae import VAE
from disbench.models.supervision import PairSettings


class PairedVAE(VAE):
    """Both images of a pair go through the networks as one batch, the partners last."""

    class Settings(PairSettings):
        beta: NonNegativeFloat = 1.0
        """β, the weight of the KL term."""

    def both(self, batch: Batch) -> tuple[Tensor, Gaussian, Gaussian]:
        """The images [2 B, ...], and the posteriors of each half."""
        assert batch.partners is not None
        images = torch.cat([batch.images, batch.partners.images])
        q = self.posterior(images)
        first, second = map(Gaussian, q.mean.chunk(2), q.logvar.chunk(2))
        return images, first, second

    def elbo_terms(
        self, images: Tensor, first: Gaussian, second: Gaussian, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """Reconstruction and KL, as means over both halves. Each image has noise of its own."""
        q = Gaussian(torch.cat([first.mean, second.mean]), torch.cat([first.logvar, second.logvar]))
        z = q.sample(batch.noise)
        return self.setup.likelihood.nll(self.decoder(z), images).mean(), self.kl(q, z).mean()


class GVAE(PairedVAE):
    """A VAE for pairs that averages their posteriors in the latents that they share (Hosoya 2019).

    As in Locatello et al. (2020), it is told which factors changed within each pair. If factor k
    changed, each image keeps its own posterior for latent k, and all other latents are shared. So
    there must be a latent for each factor. The loss is reconstruction + β KL, averaged over both
    images.
    """

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.check(settings, setup)

    def check(self, settings: Any, setup: Setup) -> None:
        if not 0 < len(setup.factor_names) <= settings.latents:
            raise ValueError(
                f"this method needs factors, and a latent for each. There are "
                f"{len(setup.factor_names)} factors and {settings.latents} latents"
            )

    def merged(self, first: Gaussian, second: Gaussian) -> Gaussian:
        logvar = torch.logaddexp(first.logvar, second.logvar) - math.log(2)
        return Gaussian((first.mean + second.mean) / 2, logvar)

    def shared(self, first: Gaussian, second: Gaussian, batch: Batch) -> Tensor:
        """[B, D]: the latents that each pair has in common."""
        return ~F.pad(batch.changed, (0, first.mean.shape[1] - batch.factors.shape[1]))

    def loss(self, batch: Batch) -> Loss:
        images, first, second = self.both(batch)
        shared, merged = self.shared(first, second, batch), self.merged(first, second)
        first, second = (
            Gaussian(merged.mean.where(shared, q.mean), merged.logvar.where(shared, q.logvar))
            for q in (first, second)
        )
        reconstruction, kl = self.elbo_terms(images, first, second, batch)
        return Loss(
            reconstruction + self.settings.beta * kl,
            terms={
                "reconstruction": reconstruction,
                "kl": kl,
                "shared": shared.to(kl).sum(1).mean(),
            },
        )


class MLVAE(GVAE):
    """`gvae` with the posteriors multiplied instead of averaged (Bouchacourt et al. 2018).

    The merged variance is twice that of the product, as in disentanglement_lib.
    """

    def merged(self, first: Gaussian, second: Gaussian) -> Gaussian:
        """Twice the product's variance, as in disentanglement_lib and its forks."""
        weight = (second.logvar - first.logvar).sigmoid()
        logvar = math.log(2) - torch.logaddexp(-first.logvar, -second.logvar)
        return Gaussian(weight * first.mean + (1 - weight) * second.mean, logvar)


class AdaGVAE(GVAE):
    """`gvae` without being told which factors changed within a pair (Locatello et al. 2020).

    For each latent, it computes the KL divergence between the pair's two posteriors. It treats the
    latents with a small divergence as shared, and averages their posteriors.
    """

    class Settings(GVAE.Settings):
        threshold: Literal["midpoint", "known"] = "midpoint"
        """`midpoint` shares the latents whose divergence is below the midpoint of the smallest and
        the largest. `known` is told how many factors changed, and shares all but that many latents.
        """

    def check(self, settings: Any, setup: Setup) -> None:
        if settings.threshold == "known" and not setup.factor_names:
            raise ValueError("`threshold: known` needs factors, to count those that changed")

    def shared(self, first: Gaussian, second: Gaussian, batch: Batch) -> Tensor:
        gap = (first.logvar - second.logvar).detach()
        apart = (first.mean - second.mean).square() * (-second.logvar).exp()
        divergence = (apart.detach() + gap.exp() - gap - 1) / 2
        if self.settings.threshold == "known":
            larger = (divergence[:, None] > divergence[..., None]).sum(2)
            return larger >= batch.changed.sum(1, keepdim=True)
        return divergence < (divergence.amin(1, True) + divergence.amax(1, True)) / 2


class AdaMLVAE(AdaGVAE, MLVAE):
    """`ada_gvae` with the posteriors multiplied, as in `mlvae` (Locatello et al. 2020)."""


class SlowVAE(PairedVAE):
    """A VAE whose prior expects sparse changes within a pair (Klindt et al. 2021).

    The loss is the sum of both images' reconstruction losses, plus β times their mean KL, plus γ
    times a slowness term. That term measures how far each posterior is from a Laplace distribution
    around its partner's mean. As in the authors' code, it is the sum of the two cross-entropies
    minus the posteriors' mean entropy. The method is not told which factors changed.
    """

    class Settings(PairedVAE.Settings):
        pairing: Literal["observational", "interventional", "laplace", "given"] = "laplace"
        gamma: NonNegativeFloat = 10.0
        """γ, the weight of the slowness term."""
        rate: PositiveFloat = 6.0
        """The rate of the Laplace prior. A higher rate expects smaller changes."""

    def cross_entropy(self, q: Gaussian, centre: Tensor) -> Tensor:
        """[B, D]: from q to a Laplace around `centre`."""
        offset, sd, rate = q.mean - centre, (q.logvar / 2).exp(), self.settings.rate
        scaled = offset / (sd * math.sqrt(2))
        distance = sd * math.sqrt(2 / math.pi) * (-scaled.square()).exp() + offset * scaled.erf()
        return rate * distance - (rate / 2).log()

    def loss(self, batch: Batch) -> Loss:
        images, first, second = self.both(batch)
        reconstruction, kl = self.elbo_terms(images, first, second, batch)
        crossed = self.cross_entropy(first, second.mean) + self.cross_entropy(second, first.mean)
        # Two cross-entropies and one entropy, as in the authors' code.
        entropy = (first.logvar + second.logvar) / 4 + math.log(2 * math.pi * math.e) / 2
        slowness = (crossed - entropy).sum(1).mean()
        return Loss(
            2 * reconstruction + self.settings.beta * kl + self.settings.gamma * slowness,
            terms={"reconstruction": reconstruction, "kl": kl, "slowness": slowness},
        )
