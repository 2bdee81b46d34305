"""FactorVAE: "Disentangling by Factorising"."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.blocks import BlockSettings, equal_blocks
from disbench.models.densities import Gaussian
from disbench.models.method import Adam, Batch, Loss, Method, MethodSettings, Phase, Setup
from disbench.models.methods.vae import VAE
from disbench.models.networks.layers import Network, leaky_relu, perceptron
from disbench.models.noise import Noise


class Critic(nn.Module):
    """Tells codes from codes with shuffled latents (Creager et al. 2019, appendices A and C)."""

    def __init__(self, latents: int, width: int, layers: int) -> None:
        super().__init__()
        self.network = Network(*perceptron([latents, *[width] * layers, 2], leaky_relu))

    def forward(self, z: Tensor) -> Tensor:
        """[B, D] -> [B]: the log density ratio, whose mean on real codes estimates their TC."""
        real, fake = self.network(z).unbind(1)
        return real - fake

    def loss(self, real: Tensor, fake: Tensor) -> Tensor:
        on_real, on_fake = self(torch.cat([real, fake])).chunk(2)
        return (F.softplus(-on_real).mean() + F.softplus(on_fake).mean()) / 2


def shuffle_blocks(z: Tensor, sizes: Sequence[int], noise: Noise) -> Tensor:
    """Permute each block of [B, D] across the batch: a sample of the product of their marginals."""
    orders = noise.permutations(len(z), len(sizes))
    if len(sizes) < z.shape[1]:
        orders = torch.cat([orders[:, i, None].expand(-1, n) for i, n in enumerate(sizes)], 1)
    return z.gather(0, orders)


class CriticTC(Method):
    """A method whose critic estimates the TC between blocks of the codes that `loss` keeps as z."""

    class Settings(MethodSettings):
        gamma: NonNegativeFloat = 10.0
        """γ, the weight of the total correlation."""
        critic_lr: PositiveFloat = 1e-4
        """The learning rate of the critic."""
        critic_width: PositiveInt = 1000
        """The number of units in each hidden layer of the critic."""
        critic_layers: int = Field(5, gt=0, le=1000)
        """The number of hidden layers in the critic."""
        critic_beta1: float = Field(0.5, ge=0, lt=1, exclude_if=lambda beta: beta == 0.5)
        """β₁ of the critic's Adam."""
        critic_beta2: float = Field(0.9, ge=0, lt=1, exclude_if=lambda beta: beta == 0.9)
        """β₂ of the critic's Adam."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        setup.require_batch(2, "shuffling latents across the batch")
        self.critic = Critic(settings.latents, settings.critic_width, settings.critic_layers)

    def shuffled_sizes(self) -> list[int]:
        """The sizes of the blocks that are to become independent."""
        raise NotImplementedError

    def phases(self) -> list[Phase]:
        autoencoder = tuple(name for name in self.trainable() if name != "critic")
        return [Phase("loss", autoencoder), Phase("critic_loss", ("critic",))]

    def optimiser(self, module: str) -> Adam:
        if module == "critic":
            s = self.settings
            return Adam(s.critic_lr, betas=(s.critic_beta1, s.critic_beta2))
        return super().optimiser(module)

    def critic_loss(self, batch: Batch) -> Loss:
        z = batch.kept["z"]
        return Loss(self.critic.loss(z, shuffle_blocks(z, self.shuffled_sizes(), batch.noise)))


class FactorVAE(CriticTC, VAE):
    """A VAE that penalises the total correlation, estimated by a critic (Kim and Mnih 2018).

    The loss is reconstruction + KL + γ TC. The critic learns to tell real codes from codes in which
    each latent has been shuffled across the batch. Its log density ratio is the estimate of the TC,
    which is recorded as the training curve `tc`.

    Our critic learns from the codes of the VAE's own batch, whereas the paper draws a second batch.
    Its default size is that of Creager et al. (2019, appendix C).
    """

    class Settings(CriticTC.Settings, BlockSettings):
        pass

    def shuffled_sizes(self) -> list[int]:
        return [self.settings.block_size] * (self.settings.latents // self.settings.block_size)

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        tc = batch.curves["tc"] = self.critic(z).mean()
        return kl + self.settings.gamma * tc

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        return equal_blocks(self.settings.latents, self.settings.block_size)
