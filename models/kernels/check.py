"""A comparison of the Triton kernels with torch, made before a machine trains with them."""

import copy

import torch

from disbench.models.networks import ConvChain, accelerate


def kernel_error(
    channels: list[int], side: int, up: bool, device: torch.device, dtype: torch.dtype
) -> float:
    """The worst relative error of a chain's output and gradients, against torch in float64."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        fast = ConvChain(channels, up)
        for parameter in fast.parameters():
            parameter.data = torch.randn_like(parameter).div(8).to(dtype).float()
        x = torch.randn(3, side, side, channels[0]).to(dtype)
        plain = copy.deepcopy(fast).double()
        g = torch.randn_like(plain(x)).to(dtype)
    accelerate(fast.to(device), dtype, kernels=True)
    results = []
    for chain, h in (fast, x.to(device)), (plain, x.double()):
        y = chain(h.requires_grad_())
        results.append([y, *torch.autograd.grad(y, [h, *chain.parameters()], g.to(y))])
    errors = [(a.to(b) - b).norm() / b.norm() for a, b in zip(*results, strict=True)]
    return torch.stack(errors).max().item()


def check_kernels(device: torch.device, dtype: torch.dtype) -> None:
    """Raise unless the kernels compile here and agree with torch."""
    for channels, side, up in ([1, 32, 32], 16, False), ([32, 32, 1], 4, True):
        error = kernel_error(channels, side, up, device, dtype)
        # bfloat16 rounding gives about 0.003, and a wrong index about 1.
        if not error < 0.05:
            raise RuntimeError(f"the kernels differ from torch by {error:.2g}")
