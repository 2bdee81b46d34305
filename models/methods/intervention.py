"""The model of "Unsupervised Disentanglement Learning by Intervention", §4."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from disbench.departures import implied_translator
from disbench.models.blocks import BlockSettings, equal_blocks
from disbench.models.densities import pixel_nll
from disbench.models.method import Adam, Batch, Codes, Loss, Method, Phase, Setup
from disbench.models.noise import Noise
from disbench.models.translator import (
    descend,
    network,
    network_weights,
    translate,
    translate_pixels,
)

_TASKS, _TASK_IMAGES = 4, 16
_PER_PIXEL = 0.4
"""Scales L_diff with the image, as L_rec does. Chosen on dSprites for the paper's λ3 = 1."""
_OF_STEPS = ("translator_steps", "translator_lr", "second_order")


class Intervention(Method):
    """An autoencoder for correlated factors, trained by swapping latents between images.

    This is the model of "Unsupervised Disentanglement Learning by Intervention" (§4 and appendix
    C). An intervention sets one block of an image's code to another image's value, and decodes the
    result. The loss is the paper's eq. 3, L_rec + λ₁ L_in + λ₂ L_adv + λ₃ L_diff:

    - L_rec is the reconstruction loss.
    - L_in asks that encoding an intervened image, and putting the old value back, restores the
      original image.
    - L_adv asks that a critic cannot tell intervened images from reconstructions. A weight network
      W discounts the images that the data does not support, so correlated factors need not be made
      independent.
    - L_diff asks that a translator, which maps images before an intervention to images after it,
      finds the change easy to learn.

    The encoder is deterministic and there is no prior, so the model has no `elbo`, and `bench show`
    samples from the codes of the last batch. A batch needs at least four images.

    We chose what the paper leaves open. W is a softmax over the batch, scaled to a mean of 1. The
    translator is a convolution and a transposed convolution, which learn by plain gradient descent
    on half of the batch and are never reset. L_diff is the translator's cross-entropy on the other
    half, and its target gets no gradient.

    Two other translators are our variants:

    - `pixels` fits a circular convolution of the pixel values by least squares. Each step tries up
      to four blocks on 16 images, of which half fit the translator and half test it. L_diff is the
      root mean square error times 0.4 times the number of pixels, and its gradient passes through
      both the fit and the target. We tuned this form on dSprites: see
      [how it was chosen](reproduction.md#how-our-variants-were-chosen) and
      [its results](reproduction.md#correlated-dsprites).
    - `logits` fits a linear convolution of the logits by least squares at every step, and then
      descends the cross-entropy from there.
    """

    version = 2
    needs_images = True

    class Settings(BlockSettings):
        lambda_1: NonNegativeFloat = 0.25
        """λ₁, the weight of L_in."""
        lambda_2: NonNegativeFloat = 10.0
        """λ₂, the weight of L_adv."""
        lambda_3: NonNegativeFloat = 1.0
        """λ₃, the weight of L_diff."""
        critic_lr: PositiveFloat = 1e-4
        """The learning rate of the critic."""
        weight_lr: PositiveFloat = 1e-5
        """The learning rate of the weight network W."""
        translator: Literal["network", "pixels", "logits"] = Field(
            "network", exclude_if=lambda name: name == "pixels"
        )
        """`network` is the paper's algorithm 1. `pixels` and `logits` are our variants."""
        translator_steps: int = Field(5, ge=0, le=10_000)
        """The translator's steps of gradient descent in each training step. `pixels` takes none."""
        translator_lr: float = Field(6.0, gt=0, lt=8)
        """The learning rate of those steps. It must be below 8."""
        second_order: bool = False
        """Whether the gradient of L_diff passes through the translator's steps."""

        def resolve(self, factor_names: tuple[str, ...]) -> Self:
            fields = type(self).model_fields
            given = [key for key in _OF_STEPS if getattr(self, key) != fields[key].default]
            if given and self.translator == "pixels":
                raise ValueError(
                    f"`translator: pixels` takes no gradient steps, so it has no {given[0]}"
                )
            return self

    @classmethod
    def implied_settings(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        return implied_translator(params)

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        setup.require_batch(4, "training and testing a translator on one batch")
        self.block_count = settings.latents // settings.block_size
        if self.block_count < 2:
            raise ValueError("an intervention changes one block of several: raise `latents`")
        networks, image = setup.architecture, setup.image_shape
        self.encoder: Any = networks.encoder(image, settings.latents)
        self.decoder = networks.decoder(settings.latents, image)
        self.critic = networks.critic(image, 1)
        self.weigher = networks.critic(image, 1)
        # The model has no prior, so the last batch's codes stand in for their distribution.
        self.encoder.register_buffer("recent", torch.zeros(setup.batch_size, settings.latents))
        if settings.translator == "network":
            # Algorithm 1 never resets θ_M, and no optimiser but its own loop may move it.
            self.encoder.register_buffer("translator", network_weights(image[-1]))

    def phases(self) -> list[Phase]:
        return [Phase("loss", ("encoder", "decoder", "weigher")), Phase("critic_loss", ("critic",))]

    def optimiser(self, module: str) -> Adam:
        rates = {"critic": self.settings.critic_lr, "weigher": self.settings.weight_lr}
        return Adam(rates.get(module, self.settings.lr))

    def _pick_blocks(self, count: int, noise: Noise) -> Tensor:
        """[count, D]: true on one random block of each row."""
        chosen = noise.integers(self.block_count, count, 1)
        latents = torch.arange(self.settings.latents, device=chosen.device)
        return latents // self.settings.block_size == chosen

    def weights(self, images: Tensor) -> Tensor:
        """[B]: W / mean(W), where W is the exponential of the weight network's output."""
        return len(images) * self.weigher(images)[:, 0].softmax(0)

    def _adversarial(self, real: Tensor, fake: Tensor, weights: Tensor) -> Tensor:
        """L_adv, which the critic raises and all else lowers."""
        on_real, on_fake = self.critic(torch.cat([real, fake]))[:, 0].chunk(2)
        return -(F.softplus(-on_real) + weights * F.softplus(on_fake)).mean()

    def translation_loss(self, z: Tensor, noise: Noise) -> Tensor:
        """L_diff (algorithm 1): half of a task's images train a translator, and half test it.

        The rows of a batch are independent draws, so any two give z_k^a and z_k^b.
        """
        if self.settings.translator != "pixels":
            return self._cross_entropy(z, noise)
        tasks = min(_TASKS, self.block_count, len(z) // 2)
        chosen = noise.permutations(self.block_count, 1)[:tasks]
        blocks = torch.arange(z.shape[1], device=z.device) // self.settings.block_size == chosen
        values = z[: 2 * tasks].unflatten(0, (2, 1, tasks))
        codes = torch.where(blocks, values, z[-_TASK_IMAGES:, None])  # [2, images, tasks, D]
        u, v = self.decoder(codes.flatten(0, 2)).sigmoid().unflatten(0, codes.shape[:3])
        errors = (translate_pixels(u, v[: len(v) // 2]) - v[len(v) // 2 :]).flatten(2)
        # Without the root, it would pay to spread one factor over many latents, in small parts.
        distances = (errors.square().mean((0, 2)) + 1e-6).sqrt()
        return _PER_PIXEL * errors.shape[2] * distances.mean()

    def _cross_entropy(self, z: Tensor, noise: Noise) -> Tensor:
        block, half = self._pick_blocks(1, noise), len(z) // 2
        sources, targets = (torch.where(block, z[row], z) for row in (0, 1))
        # v is a label: a gradient through it would pay the decoder to turn grey black or white.
        with torch.no_grad():
            v = self.decoder(targets)
        with torch.set_grad_enabled(self.settings.second_order):
            u = self.decoder(sources[:half])
        steps, rate = self.settings.translator_steps, self.settings.translator_lr
        test = self.decoder(sources[half:])
        if self.settings.translator == "logits":
            translated = translate(u, v[:half], test, steps, rate)
        else:
            kept = self.encoder.translator
            theta = descend(kept.clone(), u.sigmoid(), v[:half].sigmoid(), steps, rate)
            kept.copy_(theta.detach())
            translated = network(theta, test.sigmoid())
        return pixel_nll(translated, v[half:].sigmoid()).mean()

    def loss(self, batch: Batch) -> Loss:
        z = self.encoder(batch.images)
        self.encoder.recent.copy_(z.detach())
        block = self._pick_blocks(len(z), batch.noise)
        swapped = torch.where(block, z.roll(1, 0), z)
        logits = self.decoder(torch.cat([z, swapped]))
        real, fake = logits.sigmoid().chunk(2)
        restored = self.decoder(torch.where(block, z, self.encoder(fake)))
        weights = self.weights(fake)

        reconstruction = self.setup.likelihood.nll(logits[: len(z)], batch.images).mean()
        restoration = self.setup.likelihood.nll(restored, batch.images).mean()
        adversarial = self._adversarial(real, fake, weights)
        translation = self.translation_loss(z, batch.noise)
        s = self.settings
        penalty = s.lambda_1 * restoration + s.lambda_2 * adversarial + s.lambda_3 * translation
        return Loss(
            reconstruction + penalty,
            terms={
                "reconstruction": reconstruction,
                "restoration": restoration,
                "adversarial": adversarial,
                "translation": translation,
            },
            keep={"real": real, "fake": fake, "weights": weights},
        )

    def critic_loss(self, batch: Batch) -> Loss:
        kept = batch.kept
        return Loss(-self._adversarial(kept["real"], kept["fake"], kept["weights"]))

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.encoder(images))

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder(codes)

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        """Each block from a random row of the last training batch."""
        rows = noise.integers(self.setup.batch_size, count, self.block_count)
        return self.encoder.recent.gather(0, rows.repeat_interleave(self.settings.block_size, 1))

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        return {"nll": self.setup.likelihood.nll(self.decoder(self.encoder(images)), images)}

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        return equal_blocks(self.settings.latents, self.settings.block_size)
