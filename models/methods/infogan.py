"""InfoGAN (Chen et al. 2016) and InfoGAN-CR (Lin et al. 2020), as the latter sets them up."""

from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.method import (
    Adam,
    Batch,
    Codes,
    FixedFloat,
    Loss,
    Method,
    MethodSettings,
    Phase,
    Setup,
)
from disbench.models.networks.layers import Dense, Network, leaky_relu, perceptron
from disbench.models.networks.spectral import power_iteration, spectrally_normalised
from disbench.models.noise import Noise

FEATURES = 128


def _uniform(noise: Noise, *shape: int) -> Tensor:
    return 2 * noise.uniform(*shape) - 1


class Discriminator(nn.Module):
    """D and Q, which share all but their last layers."""

    def __init__(self, setup: Setup, latents: int) -> None:
        super().__init__()
        self.shared = Network(setup.architecture.critic(setup.image_shape, FEATURES), leaky_relu())
        self.d = Dense(FEATURES, 1)
        self.q = Network(*perceptron([FEATURES, FEATURES, latents], leaky_relu))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """[B, H, W, C] -> the logit of being real, [B], and the predicted codes, [B, D]."""
        features = self.shared(images)
        return self.d(features)[:, 0], self.q(features)


class InfoGAN(Method):
    """A GAN whose codes can be read back from the images that it draws (Chen et al. 2016).

    We follow the dSprites configuration of Lin et al. (2020). The generator G takes codes c and
    noise, both uniform from −1 to 1. A network Q, which shares its first layers with the
    discriminator, predicts c and is the encoder that is scored. All networks add λ ‖Q(G(c)) − c‖² /
    2 to the GAN's loss. Each step updates the discriminator and Q once, and G twice. Adam's β₁ is
    0.5, and the discriminator and Q are spectrally normalised. We set the noise to 0 when decoding
    for `translation` and `bench show`.

    Look at `bench show` and at the training curve `information` before you trust the scores. If Q
    recovers nothing, that curve stays at `latents` / 6. Do not use the network `mlp_small`, whose
    generator has no batch norm and collapses. On a CPU, use `infogan_small`.
    """

    version = 2
    needs_images = True

    class Settings(MethodSettings):
        architecture: str = "infogan"
        latents: PositiveInt = 5
        lr: PositiveFloat = 1e-3
        """The learning rate of the generator."""
        critic_lr: PositiveFloat = 2e-3
        """The learning rate of all the other networks."""
        noise_size: NonNegativeInt = 5
        """The number of noise inputs to the generator, beside the codes."""
        lambda_info: NonNegativeFloat = 0.05
        """λ, the weight of the error in Q's prediction of the codes."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        setup.require_batch(2, "a GAN")
        inputs = settings.latents + settings.noise_size
        self.generator = setup.architecture.decoder(inputs, setup.image_shape)
        self.critic = spectrally_normalised(Discriminator(setup, settings.latents))

    def phases(self) -> list[Phase]:
        return [Phase("critic_loss", ("critic",)), *[Phase("loss", ("generator",))] * 2]

    def optimiser(self, module: str) -> Adam:
        lr = self.settings.lr if module == "generator" else self.settings.critic_lr
        return Adam(lr, betas=(0.5, 0.999))

    def _generate(self, codes: Tensor, nuisance: Tensor) -> Tensor:
        return self.generator(torch.cat([codes, nuisance], dim=1)).sigmoid()

    def _fakes(self, noise: Noise) -> tuple[Tensor, Tensor]:
        """A batch of codes, and the images drawn from them."""
        codes = self.sample_prior(self.setup.batch_size, noise)
        return codes, self._generate(codes, _uniform(noise, len(codes), self.settings.noise_size))

    @staticmethod
    def _information(predicted: Tensor, codes: Tensor) -> Tensor:
        return (predicted - codes).square().sum(1).mean() / 2

    def critic_loss(self, batch: Batch) -> Loss:
        power_iteration(self.critic)
        codes, fakes = self._fakes(batch.noise)
        logits, predicted = self.critic(torch.cat([batch.images, fakes]))
        on_real, on_fake = logits.chunk(2)
        adversarial = F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        information = self._information(predicted[len(fakes) :], codes)
        return Loss(adversarial + self.settings.lambda_info * information)

    def loss(self, batch: Batch) -> Loss:
        codes, fakes = self._fakes(batch.noise)
        logits, predicted = self.critic(fakes)
        adversarial, information = F.softplus(-logits).mean(), self._information(predicted, codes)
        return Loss(
            adversarial + self.settings.lambda_info * information,
            terms={"adversarial": adversarial, "information": information},
        )

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.critic(images)[1])

    def decode(self, codes: Tensor) -> Tensor:
        """With the noise at its mean, 0."""
        return self.generator(F.pad(codes, (0, self.settings.noise_size)))

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        return _uniform(noise, count, self.settings.latents)


def contrastive_codes(
    count: int, latents: int, gap: Tensor, noise: Noise
) -> tuple[Tensor, Tensor, Tensor]:
    """Two sets of codes, [count, D], which agree where a one-hot mask is true, and that mask.

    The other codes lie in [−1, 1], and differ between the sets by `gap` or more.
    """
    first, second = _uniform(noise, 2, count, latents) * (1 - gap / 2)
    push = torch.where(first > second, gap / 2, -gap / 2)
    shared = _uniform(noise, count, 1)
    mask = noise.integers(latents, count, 1) == torch.arange(latents, device=shared.device)
    return torch.where(mask, shared, first + push), torch.where(mask, shared, second - push), mask


class InfoGANCR(InfoGAN):
    """InfoGAN with a contrastive regulariser (Lin et al. 2020).

    It adds a network H to [`infogan`](#infogan). H sees two generated images that share the value
    of one latent, and must say which latent that is. Late in training, the generator adds α times
    H's cross-entropy to its own loss.

    **We have not confirmed this method at its published size.** See [the
    results](reproduction.md#infogan-cr).
    """

    class Settings(InfoGAN.Settings):
        latents: int = Field(5, ge=2)
        alpha: NonNegativeFloat = 2.0
        """α, the weight of H's loss."""
        gap: float = Field(0.0, ge=0, lt=2)
        """The least distance between the two images' values in each latent that they do not share.
        """
        switch: Annotated[FixedFloat, Field(ge=0, lt=1)] = 288_000 / 322_560
        """The share of the run that passes before H starts to train and its loss is added. The
        default is the published 288,000 of 322,560 steps.
        """

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        height, width, channels = setup.image_shape
        trunk = setup.architecture.critic((height, width, 2 * channels), FEATURES)
        self.contrast = Network(
            spectrally_normalised(trunk), leaky_relu(), Dense(FEATURES, settings.latents)
        )

    def phases(self) -> list[Phase]:
        """H is not trained before the switch, so it starts afresh there."""
        switch = min(round(self.settings.switch * self.setup.steps), self.setup.steps - 1)
        return [
            Phase("contrast_loss", ("contrast",), start=switch),
            Phase("critic_loss", ("critic",)),
            *[Phase("loss", ("generator",), stop=switch)] * 2,
            *[Phase("regularised_loss", ("generator",), start=switch)] * 2,
        ]

    def _contrastive(self, noise: Noise) -> Tensor:
        count, s = self.setup.batch_size, self.settings
        first, second, mask = contrastive_codes(count, s.latents, s.gap, noise)
        nuisance = _uniform(noise, count, s.noise_size)
        pairs = torch.cat([self._generate(codes, nuisance) for codes in (first, second)], dim=3)
        return -(self.contrast(pairs).log_softmax(1) * mask).sum(1).mean()

    def contrast_loss(self, batch: Batch) -> Loss:
        power_iteration(self.contrast)
        return Loss(self._contrastive(batch.noise))

    def regularised_loss(self, batch: Batch) -> Loss:
        plain = self.loss(batch)
        return Loss(plain.value + self.settings.alpha * self._contrastive(batch.noise), plain.terms)
