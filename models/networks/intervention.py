"""The networks of "Unsupervised Disentanglement Learning by Intervention", appendix C.

Its tables 4 and 5, for dSprites and 3DShapes, are `conv`.
"""

import math

from torch import nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.conv import Conv, downward, innermost, upward
from disbench.models.networks.layers import Conv3x3, Dense, Network, leaky_relu, perceptron


class InterventionMnist(Architecture):
    """Two stride-2 convolutions and a 3 × 3 one, for MNIST (intervention paper, tables 6 and 7).

    Our decoder starts from a 7 × 7 map, because the 4 × 4 that the paper prints cannot lead to a 28
    × 28 image.
    """

    def _reader(self, image: InputShape, widths: list[int]) -> nn.Module:
        channels = (64, 128)
        return Network(
            *downward(image, channels),
            Conv3x3(128, 128),
            nn.ReLU(),
            nn.Flatten(),
            *perceptron([math.prod(innermost(image, channels)), *widths], nn.ReLU),
        )

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        return self._reader(image, [outputs])

    def critic(self, image: InputShape, outputs: int) -> nn.Module:
        return self._reader(image, [128, outputs])

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        # Table 6 starts from 4 × 4, which two doublings cannot take to 28 × 28. This is 7 × 7.
        channels = (64, 64)
        features = math.prod(innermost(image, channels))
        return Network(Dense(inputs, features), nn.ReLU(), *upward(image, channels))


class InterventionFlowers(Conv):
    """`conv` at four times the width, for photographs (intervention paper, tables 8 and 9)."""

    channels = (128, 128, 256, 256)
    hidden = 512

    def critic(self, image: InputShape, outputs: int) -> nn.Module:
        channels = (64, 64, 128, 128)
        return Network(
            *downward(image, channels, lambda _: [leaky_relu()]),
            nn.Flatten(),
            *perceptron([math.prod(innermost(image, channels)), 256, 256, outputs], leaky_relu),
        )
