"""The dSprites networks of InfoGAN-CR (Lin et al. 2020)."""

import math

from torch import nn

from disbench.models.networks.architecture import ImageShape
from disbench.models.networks.conv import Conv, downward, innermost, upward
from disbench.models.networks.layers import BatchNorm, Dense, Network, leaky_relu


class InfoGANConv(Conv):
    """`conv` with leaky ReLUs, and batch norm in the decoder (Lin et al. 2020)."""

    def critic(self, image: ImageShape, outputs: int) -> nn.Module:
        return Network(
            *downward(image, self.channels, lambda _: [leaky_relu()]),
            nn.Flatten(),
            Dense(math.prod(innermost(image, self.channels)), outputs),
        )

    def encoder(self, image: ImageShape, outputs: int) -> nn.Module:
        return Network(self.critic(image, self.hidden), leaky_relu(), Dense(self.hidden, outputs))

    def decoder(self, inputs: int, image: ImageShape) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        return Network(
            *(Dense(inputs, self.hidden), nn.ReLU(), BatchNorm(self.hidden)),
            *(Dense(self.hidden, features), nn.ReLU(), BatchNorm(features)),
            *upward(image, self.channels, lambda channels: [leaky_relu(), BatchNorm(channels)]),
        )
