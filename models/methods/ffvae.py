"""FFVAE: "Flexibly Fair Representation Learning by Disentanglement"."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from disbench.models.densities import Gaussian
from disbench.models.method import Batch, Codes, Loss, Setup
from disbench.models.methods.factor_vae import CriticTC
from disbench.models.noise import Noise


class FFVAE(CriticTC):
    """A VAE with one supervised latent for each sensitive attribute (Creager et al. 2019).

    The code holds the Gaussian latents z, and then one logit b_j for each attribute a_j. `latents`
    counts both kinds. With CE for the cross-entropy, the loss is:

        reconstruction + α Σ_j CE(a_j, b_j) + γ TC + KL(z)

    The TC is estimated as in [`factor_vae`](#factor_vae), but z is shuffled as one block, and each
    b_j on its own. Use this method with the regime [`unfair`](data.md#unfair) and the metric
    [`fairness`](metrics.md#fairness).

    **We had only the paper's appendix.** The loss agrees with it, but has not been checked against
    the main text. We made b deterministic, with no KL term, so the model has no `elbo`. Samples
    from the prior draw b from the standard normal.
    """

    class Settings(CriticTC.Settings):
        alpha: NonNegativeFloat = 300.0
        """α, the weight of the loss for predicting the attributes."""
        sensitive: tuple[str, ...] = Field(("shape", "scale"), min_length=1)
        """The factors that give the sensitive attributes. An attribute is 1 when its factor lies in
        the upper half of its values.
        """

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            for name in self.sensitive:
                if name not in factor_names:
                    raise ValueError(
                        f"sensitive names {name!r}, which is not a factor of this data set; "
                        f"its factors are: {', '.join(factor_names) or 'none'}"
                    )
            chosen = tuple(name for name in factor_names if name in self.sensitive)
            if self.latents <= len(chosen):
                raise ValueError(
                    f"latents ({self.latents}) includes one for each of the {len(chosen)} "
                    "sensitive attributes, and must leave some for the rest"
                )
            return self.model_copy(update={"sensitive": chosen})

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.columns = [setup.factor_names.index(name) for name in settings.sensitive]
        self.free = settings.latents - len(self.columns)
        self.encoder = setup.architecture.posterior(setup.image_shape, self.free, len(self.columns))
        self.decoder = setup.architecture.decoder(settings.latents, setup.image_shape)

    def posterior(self, images: Tensor) -> tuple[Gaussian, Tensor]:
        """q(z | x), and the logits b, [B, attributes]."""
        mean, logvar, b = self.encoder(images).split([self.free, self.free, len(self.columns)], 1)
        return Gaussian(mean, logvar), b

    def attributes(self, factors: Tensor) -> Tensor:
        """[B, attributes]: whether each is in the upper half of its values (appendix B)."""
        sizes = self.setup.factor_sizes
        return torch.stack([factors[:, k] >= sizes[k] // 2 for k in self.columns], dim=1)

    def shuffled_sizes(self) -> list[int]:
        return [self.free, *[1] * len(self.columns)]

    def loss(self, batch: Batch) -> Loss:
        q, b = self.posterior(batch.images)
        codes = torch.cat([q.sample(batch.noise), b], dim=1)
        reconstruction = self.setup.likelihood.nll(self.decoder(codes), batch.images).mean()
        known = torch.stack([batch.factors[:, k] >= 0 for k in self.columns], dim=1)
        errors = F.softplus(torch.where(self.attributes(batch.factors), -b, b))
        prediction = (errors * known).sum(1).mean()
        kl, tc = q.kl().sum(1).mean(), self.critic(codes).mean()
        return Loss(
            reconstruction + self.settings.alpha * prediction + self.settings.gamma * tc + kl,
            terms={"reconstruction": reconstruction, "kl": kl, "prediction": prediction, "tc": tc},
            keep={"z": codes},
        )

    def encode(self, images: Tensor) -> Codes:
        q, b = self.posterior(images)
        return Codes(torch.cat([q.mean, b], dim=1))

    def partial_logvar(self, images: Tensor) -> Tensor:
        return self.posterior(images)[0].logvar

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        """b has no prior, so it gets the N(0, 1) noise that hides it in the fairness audit."""
        return noise.normal(count, self.settings.latents)

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        """No `kl`: b carries information for free, so the two would not bound the likelihood."""
        q, b = self.posterior(images)
        output = self.decoder(torch.cat([q.sample(noise), b], dim=1))
        return {"nll": self.setup.likelihood.nll(output, images)}

    def sensitive(self) -> dict[str, int]:
        return {name: self.free + j for j, name in enumerate(self.settings.sensitive)}
