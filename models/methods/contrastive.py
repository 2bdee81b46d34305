"""InfoNCE, as in "Contrastive Learning Inverts the Data Generating Process"."""

from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.method import Batch, Codes, Loss, Method, Setup
from disbench.models.supervision import PairSettings


class Contrastive(Method):
    """An encoder that learns to pick a row's partner out of the batch (Zimmermann et al. 2021).

    The loss is InfoNCE, the paper's eq. 1, and there is no decoder. The partner competes with the
    batch's other rows. For codes a and b, the logit is −‖a − b‖ₚᵖ / τ, or a · b / τ on the sphere.

    The theory assumes that pairs are drawn as those logits say, which for p = 1 means `pairing:
    laplace`. The codes are then an affine map of the factors, and for p ≠ 2 they are the factors
    themselves, scaled and in some order. Use a large batch: the authors' has 6,144 pairs.
    """

    class Settings(PairSettings):
        space: Literal["unbounded", "box", "sphere"] = "unbounded"
        """Where the codes lie. `box` is a sigmoid times learned side lengths, and `sphere` scales
        each code to a length of 1.
        """
        p: PositiveInt = 1
        """The exponent of the distance, which is always 2 on the sphere. The authors' code defaults
        to 2, but that finds the factors only up to a linear map.
        """
        temperature: PositiveFloat = 1.0
        """τ, by which the logits are divided."""

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            if self.space != "sphere":
                return self
            if self.p != 2 and "p" in self.model_fields_set:
                raise ValueError(
                    "on the sphere, codes are compared by dot products, so p must be 2, not "
                    f"{self.p}"
                )
            return self.model_copy(update={"p": 2})

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.encoder = setup.architecture.encoder(setup.image_shape, settings.latents)
        if settings.space == "box":
            self.sides = nn.Parameter(torch.ones(settings.latents))

    def embed(self, images: Tensor) -> Tensor:
        z, space = self.encoder(images), self.settings.space
        if space == "box":
            return self.sides * z.sigmoid()
        return F.normalize(z, dim=1) if space == "sphere" else z

    def similarity(self, a: Tensor, b: Tensor) -> Tensor:
        """Over the last axis."""
        if self.settings.space == "sphere":
            return (a * b).sum(-1) / self.settings.temperature
        return -(a - b).abs().pow(self.settings.p).sum(-1) / self.settings.temperature

    def loss(self, batch: Batch) -> Loss:
        assert batch.partners is not None
        z, partners = self.embed(torch.cat([batch.images, batch.partners.images])).chunk(2)
        positive, own = self.similarity(z, partners), torch.eye(len(z), device=z.device) > 0
        # Row i's partner stands on the diagonal, in place of row i itself.
        logits = positive[:, None].where(own, self.similarity(z[:, None], z))
        alignment, uniformity = -positive.mean(), logits.logsumexp(1).mean()
        return Loss(alignment + uniformity, {"alignment": alignment, "uniformity": uniformity})

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.embed(images))
