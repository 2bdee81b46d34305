"""Encoders, decoders and the layers that they are made of."""

from disbench.models.networks.architecture import Architecture, ImageShape
from disbench.models.networks.conv import Conv
from disbench.models.networks.layers import ConvChain, Dense, Network, accelerate, perceptron
from disbench.models.networks.mlp import MLP, SmallMLP

ARCHITECTURES: dict[str, type[Architecture]] = {
    "conv": Conv,
    "mlp": MLP,
    "mlp_small": SmallMLP,
}

__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "ConvChain",
    "Dense",
    "ImageShape",
    "Network",
    "accelerate",
    "perceptron",
]
