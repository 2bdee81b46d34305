"""Convolutional encoders and decoders."""

import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.networks.architecture import Architecture, ImageShape
from disbench.models.networks.layers import ConvChain, Network, perceptron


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


class Conv(Architecture):
    """Four stride-2 convolutions and a dense layer of 128 (Creager et al. 2019, appendix C).

    Sides that are not multiples of 16 are padded with black, and the decoder crops them again.
    """

    channels: tuple[int, ...] = (32, 32, 64, 64)
    hidden = 128

    def _grid(self, image: ImageShape) -> tuple[int, int, int]:
        """The shape of the innermost feature map."""
        stride = 2 ** len(self.channels)
        return -(-image[0] // stride), -(-image[1] // stride), self.channels[-1]

    def encoder(self, image: ImageShape, outputs: int) -> nn.Module:
        rows, columns, depth = self._grid(image)
        return Network(
            Resize(rows << len(self.channels), columns << len(self.channels)),
            ConvChain([image[2], *self.channels]),
            nn.ReLU(),
            nn.Flatten(),
            *perceptron([rows * columns * depth, self.hidden, outputs], nn.ReLU),
        )

    def decoder(self, inputs: int, image: ImageShape) -> nn.Module:
        rows, columns, depth = self._grid(image)
        return Network(
            *perceptron([inputs, self.hidden, rows * columns * depth], nn.ReLU),
            nn.ReLU(),
            nn.Unflatten(1, (rows, columns, depth)),
            ConvChain([*reversed(self.channels), image[2]], up=True),
            Resize(*image[:2]),
        )
