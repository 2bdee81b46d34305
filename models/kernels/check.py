"""A comparison of the Triton kernels with torch, made before a machine trains with them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.networks import ConvChain

TOLERANCE = 0.05
"""Rounding to bfloat16 gives a relative error of about 0.003, and a wrong index about 1."""


class ChainShape(NamedTuple):
    """A `ConvChain`, and the [batch, side, side, channels[0]] images that it is given."""

    channels: tuple[int, ...]
    up: bool
    side: int
    batch: int

    def layers(self) -> list["ChainShape"]:
        sides = [self.side << n if self.up else self.side >> n for n in range(len(self.channels))]
        pairs = zip(pairwise(self.channels), sides, strict=False)
        return [self._replace(channels=pair, side=side) for pair, side in pairs]


@contextmanager
def chains_used(model: nn.Module) -> Iterator[set[ChainShape]]:
    """Collects the chains that the model calls meanwhile, if the kernels could serve them."""
    shapes: set[ChainShape] = set()

    def record(chain: ConvChain, inputs: tuple[Tensor]) -> None:
        batch, height, width, _ = inputs[0].shape
        if chain.suits_kernels and height == width:
            # Triton builds one kernel for all multiples of 16, so this is the code that trains.
            shapes.add(ChainShape(chain.channels, chain.up, height, 3 if batch % 16 else 16))

    with ExitStack() as hooks:
        for chain in model.modules():
            if isinstance(chain, ConvChain):
                hooks.enter_context(chain.register_forward_pre_hook(record))
        yield shapes


def _exact_chain(
    h: Tensor, weights: list[Tensor], biases: list[Tensor], up: bool, dtype: torch.dtype
) -> Tensor:
    """In float64. Each layer's output is rounded to `dtype`, so that the same ReLUs are open."""
    convolve = F.conv_transpose2d if up else F.conv2d
    h = h.permute(0, 3, 1, 2)
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if index:
            h = (h + (h.to(dtype) - h).detach()).relu()
        h = convolve(h, weight, bias, 2, 1)
    return h.permute(0, 2, 3, 1)


def kernel_error(
    shape: ChainShape, device: torch.device, dtype: torch.dtype, runs: int = 2
) -> float:
    """The worst relative error of any run's output or gradients, for different runs under vmap."""
    from disbench.models.kernels.chain import fused_chain

    generator = torch.Generator().manual_seed(0)

    def random(*size: int, scale: float = 1) -> Tensor:
        return (scale * torch.randn(runs, *size, generator=generator)).to(device, dtype)

    pairs, up = list(pairwise(shape.channels)), shape.up
    x = random(shape.batch, shape.side, shape.side, shape.channels[0]).requires_grad_()
    weights = [random(*((n, m) if up else (m, n)), 4, 4, scale=(4 * n) ** -0.5) for n, m in pairs]
    weights = [weight.float().requires_grad_() for weight in weights]
    biases = [random(m).float().requires_grad_() for _, m in pairs]
    y = torch.vmap(fused_chain, (0, 0, 0, None))(x, weights, biases, up)
    g = random(*y.shape[1:])
    found = [y, *torch.autograd.grad(y, [x, *weights, *biases], g)]

    errors = []
    for run in range(runs):
        inputs = [t[run].detach().double().requires_grad_() for t in (x, *weights, *biases)]
        h, *rest = inputs
        exact = _exact_chain(h, rest[: len(pairs)], rest[len(pairs) :], up, dtype)
        expected = [exact, *torch.autograd.grad(exact, inputs, g[run].double())]
        errors += [(a[run] - b).norm() / b.norm() for a, b in zip(found, expected, strict=True)]
    return torch.stack(errors).max().item()


def check_kernels(shapes: set[ChainShape], device: torch.device, dtype: torch.dtype) -> None:
    """Raise unless the kernels compile here and agree with torch on each of these chains."""
    for shape in sorted(shapes):
        error = kernel_error(shape, device, dtype)
        if not error < TOLERANCE:
            raise RuntimeError(f"the kernels differ from torch by {error:.2g} on {shape}")
