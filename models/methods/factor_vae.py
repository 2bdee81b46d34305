"""FactorVAE: "Disentangling by Factorising"."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from disbench.models.densities import Gaussian
from disbench.models.method import Adam, Batch, Loss, MethodSettings, Phase, Setup
from disbench.models.methods.vae import VAE
from disbench.models.networks import Network, perceptron
from disbench.models.noise import Noise


class Critic(nn.Module):
    """Tells codes from codes with shuffled latents (Creager et al. 2019, appendices A and C)."""

    def __init__(self, latents: int, width: int, layers: int) -> None:
        super().__init__()
        sizes = [latents, *[width] * layers, 2]
        self.network = Network(*perceptron(sizes, lambda: nn.LeakyReLU(0.2)))

    def forward(self, z: Tensor) -> Tensor:
        """[B, D] -> [B]: the log density ratio, whose mean on real codes estimates their TC."""
        real, fake = self.network(z).unbind(1)
        return real - fake

    def loss(self, real: Tensor, fake: Tensor) -> Tensor:
        on_real, on_fake = self(torch.cat([real, fake])).chunk(2)
        return (F.softplus(-on_real).mean() + F.softplus(on_fake).mean()) / 2


def shuffle_latents(z: Tensor, noise: Noise) -> Tensor:
    """Permute each latent of [B, D] across the batch: a sample of the product of marginals."""
    return z.gather(0, noise.permutations(*z.shape))


class FactorVAE(VAE):
    """Reconstruction + KL + γ TC, estimated by a critic (Kim and Mnih 2018)."""

    class Settings(MethodSettings):
        gamma: NonNegativeFloat = 10.0
        critic_lr: PositiveFloat = 1e-4
        critic_width: PositiveInt = 1000
        critic_layers: PositiveInt = 5

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.critic = Critic(settings.latents, settings.critic_width, settings.critic_layers)

    def phases(self) -> list[Phase]:
        autoencoder = tuple(name for name in self.trainable() if name != "critic")
        return [Phase("loss", autoencoder), Phase("critic_loss", ("critic",))]

    def optimiser(self, module: str) -> Adam:
        if module == "critic":
            return Adam(self.settings.critic_lr, betas=(0.5, 0.9))
        return super().optimiser(module)

    def regulariser(self, kl: Tensor, q: Gaussian, z: Tensor, batch: Batch) -> Tensor:
        return kl + self.settings.gamma * self.critic(z).mean()

    def critic_loss(self, batch: Batch) -> Loss:
        z = batch.kept["z"]
        return Loss(self.critic.loss(z, shuffle_latents(z, batch.noise)))
