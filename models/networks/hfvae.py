"""The networks of "Hierarchical Disentangled Representations" (Esmaeili et al. 2018)."""

import math

import torch
from torch import Tensor, nn

from disbench.models.networks.architecture import Architecture, InputShape
from disbench.models.networks.conv import Conv, downward, innermost, normalised, upward
from disbench.models.networks.layers import Dense, Network, perceptron
from disbench.models.networks.mlp import MLP


class Heads(nn.ModuleList):
    """Networks on the same features, with their outputs side by side."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([head(features) for head in self], dim=1)


class _Headed(Architecture):
    """Means and log-variances get a hidden layer each, and logits come straight off the trunk."""

    head_width: int

    def trunk(self, image: InputShape) -> tuple[list[nn.Module], int]:
        """The shared layers, and the number of features that they give."""
        raise NotImplementedError

    def _head(self, features: int, outputs: int) -> nn.Module:
        return nn.Sequential(*perceptron([features, self.head_width, outputs], nn.ReLU))

    def encoder(self, image: InputShape, outputs: int) -> nn.Module:
        layers, features = self.trunk(image)
        return Network(*layers, self._head(features, outputs))

    def posterior(self, image: InputShape, latents: int, logits: int = 0) -> nn.Module:
        layers, features = self.trunk(image)
        heads = Heads([self._head(features, latents), self._head(features, latents)])
        if logits:
            heads.append(Dense(features, logits))
        return Network(*layers, heads)


class HfvaeMnist(_Headed, MLP):
    """Dense layers of 400 and 200, for MNIST and Fashion-MNIST (Esmaeili et al. 2018, table 3).

    In all three `hfvae_` networks, the means and the log-variances each have their own last hidden
    layer, and the logits of discrete variables branch off before it.
    """

    encoder_widths: tuple[int, ...] = (400,)
    head_width = 200
    decoder_widths: tuple[int, ...] = (200, 400)
    decoder_activation: type[nn.Module] = nn.ReLU

    def trunk(self, image: InputShape) -> tuple[list[nn.Module], int]:
        sizes = [math.prod(image), *self.encoder_widths]
        return [nn.Flatten(), *perceptron(sizes, nn.ReLU), nn.ReLU()], sizes[-1]


class HfvaeDSprites(HfvaeMnist):
    """Dense layers of 1,200, 1,200 and 400, for dSprites (Esmaeili et al. 2018, table 4)."""

    encoder_widths = (1200, 1200)
    head_width = 400
    decoder_widths = (400, 1200, 1200)
    decoder_activation = nn.Tanh


class HfvaeCeleba(_Headed, Conv):
    """`conv` with batch norm and 256 hidden units, for CelebA (Esmaeili et al. 2018, table 5)."""

    head_width = hidden = 256

    def trunk(self, image: InputShape) -> tuple[list[nn.Module], int]:
        layers = [*downward(image, self.channels, normalised), nn.Flatten()]
        return layers, math.prod(innermost(image, self.channels))

    def decoder(self, inputs: int, image: InputShape) -> nn.Module:
        features = math.prod(innermost(image, self.channels))
        return Network(
            *perceptron([inputs, self.hidden, features], nn.ReLU),
            nn.Tanh(),
            *upward(image, self.channels, normalised),
        )
