"""Networks that differ from `conv` or `mlp` only as a paper's own code does."""

import math

from torch import Tensor, nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.conv import Conv, Resize, downward, innermost, normalised, upward
from disbench.models.networks.layers import (
    Conv2x2,
    ConvChain,
    Dense,
    Network,
    perceptron,
    reinitialised,
)
from disbench.models.networks.mlp import MLP


def _pytorch_default(weight: Tensor, bias: Tensor) -> None:
    bound = weight[0].numel() ** -0.5
    nn.init.uniform_(weight, -bound, bound)
    nn.init.uniform_(bias, -bound, bound)


class _PyTorchDefaults(Architecture):
    """Another architecture, starting from PyTorch's default weights and not from Glorot's."""

    layers: Architecture

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        return reinitialised(self.layers.encoder(image, outputs), _pytorch_default)

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        return reinitialised(self.layers.decoder(inputs, image), _pytorch_default)


class _NormalisedConv(Conv):
    """The published 4 × 4 and 1 × 1 convolutions to and from one pixel are dense layers."""

    hidden = 512

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        return Network(
            *downward(image, self.channels, normalised),
            *(nn.Flatten(), Dense(features, self.hidden), *normalised(self.hidden)),
            Dense(self.hidden, outputs),
        )

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        unflatten, *convolutions = upward(image, self.channels, normalised)
        features = math.prod(innermost(image, self.channels))
        return Network(
            *(Dense(inputs, self.hidden), *normalised(self.hidden)),
            *(Dense(self.hidden, features), unflatten, *normalised(self.channels[-1])),
            *convolutions,
        )


class FfvaeConv(_PyTorchDefaults):
    """`conv` with PyTorch's default initialisation (Creager et al. 2019, appendix C)."""

    layers = Conv()


class TcvaeMLP(_PyTorchDefaults):
    """`mlp` with PyTorch's default initialisation (Chen et al. 2018; Stühmer et al. 2020)."""

    layers = MLP()


class TcvaeConv(_PyTorchDefaults):
    """`conv` with batch norm and a dense layer of 512 (Chen et al. 2018; Stühmer et al. 2020).

    Both papers use it on 3D Faces. It has PyTorch's default initialisation.
    """

    layers = _NormalisedConv()


class Locatello(Conv):
    """The network of disentanglement_lib (Locatello et al. 2019).

    It is `conv` with a dense layer of 256, and with 2 × 2 kernels in the encoder's last two
    convolutions.
    """

    hidden = 256

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        rows, columns, channels = innermost(image, self.channels)
        return Network(
            *(Resize(16 * rows, 16 * columns), ConvChain([image[2], 32, 32]), nn.ReLU()),
            *(Conv2x2(32, 64), nn.ReLU(), Conv2x2(64, channels), nn.ReLU(), nn.Flatten()),
            *perceptron([rows * columns * channels, self.hidden, outputs], nn.ReLU),
        )
