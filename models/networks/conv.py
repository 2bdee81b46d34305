"""Convolutional encoders and decoders."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.layers import BatchNorm, ConvChain, Network, perceptron


class Resize(nn.Module):
    """Pads [B, H, W, C] with zeros, or crops it, about its centre."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def forward(self, h: Tensor) -> Tensor:
        rows, columns = self.height - h.shape[1], self.width - h.shape[2]
        if rows == columns == 0:
            return h
        top, left = int(rows / 2), int(columns / 2)
        return F.pad(h, (0, 0, left, columns - left, top, rows - top))


def innermost(image: InputShape, channels: Sequence[int]) -> InputShape:
    """The shape of the feature map after a stride-2 convolution to each of `channels`."""
    stride = 2 ** len(channels)
    return -(-image[0] // stride), -(-image[1] // stride), channels[-1]


Between = Callable[[int], list[nn.Module]]
"""The layers that follow a convolution with this many channels."""


def normalised(channels: int) -> list[nn.Module]:
    return [BatchNorm(channels), nn.ReLU()]


def downward(
    image: InputShape, channels: Sequence[int], between: Between | None = None
) -> list[nn.Module]:
    """Layers from an image to its innermost feature map, with ReLUs unless `between` is given."""
    rows, columns, _ = innermost(image, channels)
    layers: list[nn.Module] = [Resize(rows << len(channels), columns << len(channels))]
    if between is None:
        return [*layers, ConvChain([image[2], *channels]), nn.ReLU()]
    for pair in pairwise([image[2], *channels]):
        layers += [ConvChain(pair), *between(pair[1])]
    return layers


def upward(
    image: InputShape, channels: Sequence[int], between: Between | None = None
) -> list[nn.Module]:
    """The mirror image of `downward`, from the flattened feature map to logits."""
    sizes = [*reversed(channels), image[2]]
    layers: list[nn.Module] = [nn.Unflatten(1, innermost(image, channels))]
    if between is not None:
        for pair in pairwise(sizes[:-1]):
            layers += [ConvChain(pair, up=True), *between(pair[1])]
        sizes = sizes[-2:]
    return [*layers, ConvChain(sizes, up=True), Resize(*image[:2])]


class Conv(Architecture):
    """Four stride-2 convolutions and a dense layer of 128 (Creager et al. 2019, appendix C).

    The convolutions have 4 × 4 kernels and 32, 32, 64 and 64 channels, with ReLUs. The decoder
    mirrors the encoder. An image whose sides are not multiples of 16 is padded with black, and the
    decoder crops it again.
    """

    channels: tuple[int, ...] = (32, 32, 64, 64)
    hidden = 128

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        return Network(
            *downward(image, self.channels),
            nn.Flatten(),
            *perceptron([features, self.hidden, outputs], nn.ReLU),
        )

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        return Network(
            *perceptron([inputs, self.hidden, features], nn.ReLU),
            nn.ReLU(),
            *upward(image, self.channels),
        )
