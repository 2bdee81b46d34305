"""Methods, networks, priors and kernels."""

from collections import ChainMap
from typing import Any

from disbench.models.densities import Gaussian, pixel_nll, total_correlation
from disbench.models.encoders import ENCODERS, Encoder, EncoderSettings, Examined
from disbench.models.likelihoods import Likelihood
from disbench.models.method import (
    Adam,
    Batch,
    Codes,
    FixedFloat,
    Loss,
    Method,
    MethodSettings,
    ModelSettings,
    Phase,
    Rows,
    Setup,
    as_floats,
)
from disbench.models.methods.autoencoders import BioAE, Tripod
from disbench.models.methods.beta_tcvae import BetaTCVAE
from disbench.models.methods.contrastive import Contrastive
from disbench.models.methods.dip_vae import DipVAE
from disbench.models.methods.factor_vae import FactorVAE
from disbench.models.methods.ffvae import FFVAE
from disbench.models.methods.hfs import HFS
from disbench.models.methods.hfvae import HFVAE, BetaSVAE
from disbench.models.methods.infogan import InfoGAN, InfoGANCR
from disbench.models.methods.intervention import Intervention
from disbench.models.methods.isa import IsaTCVAE, IsaVAE
from disbench.models.methods.paired import GVAE, MLVAE, AdaGVAE, AdaMLVAE, PairedVAE, SlowVAE
from disbench.models.methods.qlae import QLAE
from disbench.models.methods.s2_vae import S2VAE
from disbench.models.methods.sae import SAE
from disbench.models.methods.vae import VAE, AnnealedVAE, BetaVAE
from disbench.models.networks import (
    ARCHITECTURES,
    Architecture,
    ConvChain,
    Dense,
    Network,
    perceptron,
)
from disbench.models.noise import Noise, SeededNoise
from disbench.models.supervision import LabelSettings, PairSettings

METHODS: dict[str, type[Method]] = {
    "vae": VAE,
    "beta_vae": BetaVAE,
    "beta_tcvae": BetaTCVAE,
    "factor_vae": FactorVAE,
    "beta_svae": BetaSVAE,
    "hfvae": HFVAE,
    "isa_vae": IsaVAE,
    "isa_tcvae": IsaTCVAE,
    "ffvae": FFVAE,
    "intervention": Intervention,
    "infogan": InfoGAN,
    "infogan_cr": InfoGANCR,
    "annealed_vae": AnnealedVAE,
    "dip_vae": DipVAE,
    "hfs": HFS,
    "qlae": QLAE,
    "bioae": BioAE,
    "tripod": Tripod,
    "gvae": GVAE,
    "mlvae": MLVAE,
    "ada_gvae": AdaGVAE,
    "ada_mlvae": AdaMLVAE,
    "slow_vae": SlowVAE,
    "s2_vae": S2VAE,
    "sae": SAE,
    "contrastive": Contrastive,
}

MODELS: ChainMap[str, Any] = ChainMap(ENCODERS, METHODS)
"""All that a study can name: the methods that train, and the encoders that do not."""

__all__ = [
    "ARCHITECTURES",
    "ENCODERS",
    "FFVAE",
    "GVAE",
    "HFS",
    "HFVAE",
    "METHODS",
    "MLVAE",
    "MODELS",
    "QLAE",
    "S2VAE",
    "SAE",
    "VAE",
    "AdaGVAE",
    "AdaMLVAE",
    "Adam",
    "AnnealedVAE",
    "Architecture",
    "Batch",
    "BetaSVAE",
    "BetaTCVAE",
    "BetaVAE",
    "BioAE",
    "Codes",
    "Contrastive",
    "ConvChain",
    "Dense",
    "DipVAE",
    "Encoder",
    "EncoderSettings",
    "Examined",
    "FactorVAE",
    "FixedFloat",
    "Gaussian",
    "InfoGAN",
    "InfoGANCR",
    "Intervention",
    "IsaTCVAE",
    "IsaVAE",
    "LabelSettings",
    "Likelihood",
    "Loss",
    "Method",
    "MethodSettings",
    "ModelSettings",
    "Network",
    "Noise",
    "PairSettings",
    "PairedVAE",
    "Phase",
    "Rows",
    "SeededNoise",
    "Setup",
    "SlowVAE",
    "Tripod",
    "as_floats",
    "perceptron",
    "pixel_nll",
    "total_correlation",
]
