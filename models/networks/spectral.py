"""Spectral normalisation (Miyato et al. 2018). Both of torch's own fail under vmap."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize


class _SpectralNorm(nn.Module):
    """Divides a weight by its largest singular value, estimated from the singular vector `u`."""

    u: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("u", F.normalize(torch.randn(len(weight)), dim=0))
        for _ in range(15):
            self.iterate(weight)

    def _scaled_u(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(1)
        return matrix @ F.normalize(self.u @ matrix.detach(), dim=0)

    def iterate(self, weight: Tensor) -> None:
        self.u.copy_(F.normalize(self._scaled_u(weight.detach()), dim=0))

    def forward(self, weight: Tensor) -> Tensor:
        return weight / self._scaled_u(weight).norm()


def spectrally_normalised(network: nn.Module) -> nn.Module:
    """Normalise the network's dense and convolutional layers. Call `power_iteration` on it too."""
    for layer in list(network.modules()):
        if isinstance(layer, nn.Linear | nn.Conv2d):
            parametrize.register_parametrization(layer, "weight", _SpectralNorm(layer.weight))
    return network


def power_iteration(network: nn.Module) -> None:
    """Let the estimated singular vectors follow the weights: once for each update of those."""
    for module in network.modules():
        if isinstance(module, parametrize.ParametrizationList):
            for norm in module:
                if isinstance(norm, _SpectralNorm):
                    norm.iterate(module.original)
