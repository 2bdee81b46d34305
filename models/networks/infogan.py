"""The dSprites networks of InfoGAN-CR (Lin et al. 2020)."""

import math

from torch import nn

from disbench.models.networks.architecture import InputShape
from disbench.models.networks.conv import Conv, downward, innermost, upward
from disbench.models.networks.layers import BatchNorm, Dense, Network, leaky_relu, reinitialised


def _narrow(network: nn.Module) -> nn.Module:
    return reinitialised(network, lambda weight, _: nn.init.normal_(weight, std=0.02))


class InfoGANConv(Conv):
    """`conv` with leaky ReLUs, and batch norm in the decoder (Lin et al. 2020).

    The weights of the decoder and of the critic's trunk start from a normal distribution with a
    standard deviation of 0.02.
    """

    version = 2

    def _reader(self, image: InputShape, outputs: int) -> nn.Module:
        return Network(
            *downward(image, self.channels, lambda _: [leaky_relu()]),
            nn.Flatten(),
            Dense(math.prod(innermost(image, self.channels)), outputs),
        )

    def critic(self, image: InputShape, outputs: int) -> nn.Module:
        return _narrow(self._reader(image, outputs))

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        return Network(self.critic(image, self.hidden), leaky_relu(), Dense(self.hidden, outputs))

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        network = Network(
            *(Dense(inputs, self.hidden), nn.ReLU(), BatchNorm(self.hidden)),
            *(Dense(self.hidden, features), nn.ReLU(), BatchNorm(features)),
            *upward(image, self.channels, lambda channels: [leaky_relu(), BatchNorm(channels)]),
        )
        return _narrow(network)


class InfoGANSmall(InfoGANConv):
    """Our own small form of the network `infogan`, for 16 × 16 sprites on a CPU.

    It has two convolutions, of 16 and 32 channels. Its critics start Glorot-uniform, and its first
    images are dark, as sprites are.
    """

    version = 1
    channels = (16, 32)

    def critic(self, image: InputShape, outputs: int) -> nn.Module:
        return self._reader(image, outputs)

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        network = super().decoder(inputs, image)
        *_, last_bias = network.parameters()
        nn.init.constant_(last_bias, -3)  # its first images are as dark as sprites
        return network
