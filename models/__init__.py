"""Methods, networks, priors and kernels."""

from disbench.models.densities import Gaussian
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
from disbench.models.methods.beta_tcvae import BetaTCVAE
from disbench.models.methods.factor_vae import FactorVAE
from disbench.models.methods.vae import VAE, BetaVAE
from disbench.models.networks import ARCHITECTURES, Architecture
from disbench.models.noise import Noise, SeededNoise

METHODS: dict[str, type[Method]] = {
    "vae": VAE,
    "beta_vae": BetaVAE,
    "beta_tcvae": BetaTCVAE,
    "factor_vae": FactorVAE,
}

__all__ = [
    "ARCHITECTURES",
    "METHODS",
    "VAE",
    "Adam",
    "Architecture",
    "Batch",
    "Codes",
    "FixedFloat",
    "Gaussian",
    "Loss",
    "Method",
    "MethodSettings",
    "Noise",
    "Phase",
    "SeededNoise",
    "Setup",
]
