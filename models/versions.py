"""The one version that a trained run stores, for its method and its network together."""

from disbench.models.encoders.pretrained import FirstPretrained, Pretrained
from disbench.models.method import Method
from disbench.models.methods.hfvae import HFVAE
from disbench.models.methods.infogan import InfoGAN
from disbench.models.methods.intervention import Intervention
from disbench.models.methods.qlae import QLAE
from disbench.models.networks import ARCHITECTURES, Architecture
from disbench.models.networks.infogan import InfoGANConv
from disbench.models.networks.styled import FirstTripodNet, TripodNet

_ROSE_TOGETHER = (HFVAE, InfoGAN, Intervention, QLAE)
"""These reached version 2 in the same release as `InfoGANConv`, and their ids count that once."""


def run_version(method: type[Method], architecture: type[Architecture]) -> int:
    """The method's version plus the network's rises, so it rises whenever either does.

    A user's network is known by its source, and has the rises of the built-in that it derives from.
    """
    ancestors = (c for c in architecture.__mro__ if issubclass(c, Architecture))
    network = next((c for c in ancestors if c in ARCHITECTURES.values()), Architecture)
    rises = network.version - 1
    if network is InfoGANConv and issubclass(method, _ROSE_TOGETHER):
        rises -= 1
    return method.version + rises if rises else method.version


def stored_network(
    method: type[Method], architecture: type[Architecture], version: int
) -> type[Architecture]:
    """The network of a run that stored this `version`, where an earlier one had other weights."""
    first = architecture is TripodNet and version == method.version
    return FirstTripodNet if first else architecture


def stored_encoder(encoder: type[Method], version: int) -> type[Method]:
    """The class that gives the codes of a run that stored this `version`."""
    return FirstPretrained if encoder is Pretrained and version == 1 else encoder


def encoder_versions(encoder: type[Method]) -> tuple[int, ...]:
    """Those that `stored_encoder` can give."""
    return (1, 2) if encoder is Pretrained else (encoder.version,)
