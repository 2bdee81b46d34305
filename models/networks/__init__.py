"""Encoders, decoders and the layers that they are made of."""

from disbench.models.networks.architecture import Architecture, ImageShape, InputShape
from disbench.models.networks.conv import Conv
from disbench.models.networks.hfvae import HfvaeCeleba, HfvaeDSprites, HfvaeMnist
from disbench.models.networks.infogan import InfoGANConv, InfoGANSmall
from disbench.models.networks.intervention import InterventionFlowers, InterventionMnist
from disbench.models.networks.layers import ConvChain, Dense, Network, accelerate, perceptron
from disbench.models.networks.mlp import MLP, Linear, SmallMLP, SmoothMLP
from disbench.models.networks.published import FfvaeConv, Locatello, TcvaeConv, TcvaeMLP
from disbench.models.networks.styled import QlaeNet, Styled, TripodNet

ARCHITECTURES: dict[str, type[Architecture]] = {
    "conv": Conv,
    "mlp": MLP,
    "mlp_small": SmallMLP,
    "mlp_smooth": SmoothMLP,
    "linear": Linear,
    "hfvae_mnist": HfvaeMnist,
    "hfvae_dsprites": HfvaeDSprites,
    "hfvae_celeba": HfvaeCeleba,
    "intervention_mnist": InterventionMnist,
    "intervention_flowers": InterventionFlowers,
    "infogan": InfoGANConv,
    "infogan_small": InfoGANSmall,
    "locatello": Locatello,
    "ffvae": FfvaeConv,
    "tcvae_mlp": TcvaeMLP,
    "tcvae_conv": TcvaeConv,
    "qlae": QlaeNet,
    "styled": Styled,
    "tripod": TripodNet,
}

__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "ConvChain",
    "Dense",
    "ImageShape",
    "InputShape",
    "Network",
    "accelerate",
    "perceptron",
]
