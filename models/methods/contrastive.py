"""InfoNCE, as in "Contrastive Learning Inverts the Data Generating Process"."""

from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.method import Batch, Codes, Loss, Method, Setup
from disbench.models.supervision import PairSettings


class Contrastive(Method):
    """An encoder that must pick a row's partner from among the batch's other rows.

    The loss is eq. 1 of Zimmermann et al. (2021). Its logits are −‖a − b‖ₚᵖ / τ, or a · b / τ on
    the sphere. If that is also how pairs are drawn, the codes are an affine map of the factors,
    and for p ≠ 2 the factors themselves, scaled and in some order.
    """

    class Settings(PairSettings):
        space: Literal["unbounded", "box", "sphere"] = "unbounded"
        p: PositiveInt = 1
        temperature: PositiveFloat = 1.0

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            if self.space != "sphere":
                return self
            if self.p != 2 and "p" in self.model_fields_set:
                raise ValueError(f"the sphere compares by dot products, so p is 2, not {self.p}")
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
