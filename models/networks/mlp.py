"""Fully connected encoders and decoders."""

import math

from torch import nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.layers import Network, perceptron, smooth_block


class MLP(Architecture):
    """Dense layers of 1,200 units (Stühmer et al. 2020, appendix A.4).

    The encoder has two hidden layers with ReLUs, and the decoder has three with tanh.
    """

    encoder_widths: tuple[int, ...] = (1200, 1200)
    decoder_widths: tuple[int, ...] = (1200, 1200, 1200)
    decoder_activation: type[nn.Module] = nn.Tanh

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        sizes = [math.prod(image), *self.encoder_widths, outputs]
        return Network(nn.Flatten(), *perceptron(sizes, nn.ReLU))

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        sizes = [inputs, *self.decoder_widths, math.prod(image)]
        return Network(*perceptron(sizes, self.decoder_activation), nn.Unflatten(1, image))


class SmallMLP(MLP):
    """Two hidden layers of 256 units with ReLUs each way. It is our own small network for a CPU."""

    encoder_widths = (256, 256)
    decoder_widths = (256, 256)
    decoder_activation = nn.ReLU


class Linear(MLP):
    """One dense layer as the encoder, and one as the decoder."""

    encoder_widths = decoder_widths = ()


class SmoothMLP(MLP):
    """`mlp_small` with layer norms and GELUs. It is our own network for running `tripod` on a CPU.

    The norms keep that method's tanh from saturating, and a GELU has the curvature that it
    penalises.
    """

    def _layers(self, inputs: int, outputs: int) -> list[nn.Module]:
        return [*smooth_block(inputs, 256), *smooth_block(256, 256), nn.Linear(256, outputs)]

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        return Network(nn.Flatten(), *self._layers(math.prod(image), outputs))

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        return Network(*self._layers(inputs, math.prod(image)), nn.Unflatten(1, image))
