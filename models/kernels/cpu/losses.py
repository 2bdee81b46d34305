"""Losses that take torch many operations, each with its gradient in one.

Each is given its definition in torch, which checks it and supplies any second derivative.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from disbench.models.kernels.cpu.library import call, compare, random

Definition = Callable[..., Tensor]
Kernel = Callable[..., tuple[Tensor, ...]]
"""Of tensors, then numbers. Gives a loss, and its gradients in the first tensors.

The loss has their leading axes, or none.
"""


def _pixels(logits: Tensor, images: Tensor) -> tuple[Tensor, ...]:
    nll, gradient = logits.new_empty(len(logits)), torch.empty_like(logits)
    call("pixel_nll", len(logits), logits.numel() // len(logits), logits, images, nll, gradient)
    return nll, gradient


def _kl(mean: Tensor, logvar: Tensor) -> tuple[Tensor, ...]:
    found = tuple(torch.empty_like(mean) for _ in range(3))
    call("gaussian_kl", mean.numel(), mean, logvar, *found)
    return found


def _correlation(z: Tensor, mean: Tensor, logvar: Tensor, *weights: float) -> tuple[Tensor, ...]:
    found = z.new_empty(()), *(torch.empty_like(z) for _ in range(3))
    call("total_correlation", *z.shape, z, mean, logvar, *weights, *found)
    return found


@cache
@torch.inference_mode(False)
@torch.enable_grad()
def _check(kernel: Kernel, definition: Definition, tensors: int, numbers: int) -> None:
    inputs, weights = random(*[(19, 21)] * tensors), (-3.0, -2.0)[:numbers]
    found, doubles = kernel(*inputs, *weights), [t.double().requires_grad_() for t in inputs]
    value = definition(*doubles, *weights)
    exact = [value.detach(), *torch.autograd.grad(value.sum(), doubles[: len(found) - 1])]
    compare(f"the kernel of {definition.__name__.strip('_')}", found, exact)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernel: Kernel, definition: Definition, numbers: tuple, *tensors: Tensor
    ) -> Tensor:
        value, *gradients = kernel(*(t.contiguous() for t in tensors), *numbers)
        ctx.in_torch, ctx.count = lambda *inputs: definition(*inputs, *numbers), len(tensors)
        ctx.save_for_backward(*tensors, *gradients)
        return value

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, None, None, *torch.func.vjp(ctx.in_torch, *saved[: ctx.count])[1](g)
        spare = saved[-1].ndim - g.ndim
        scale = g.reshape(*g.shape, *[1] * spare) if g.ndim and spare else g
        found = [gradient * scale for gradient in saved[ctx.count :]]
        return None, None, None, *found, *[None] * (ctx.count - len(found))


def pixel_nll(definition: Definition, logits: Tensor, images: Tensor) -> Tensor:
    """[B], of two tensors of one shape. The images get no gradient."""
    _check(_pixels, definition, 2, 0)
    return _Fused.apply(_pixels, definition, (), logits, images)


def gaussian_kl(definition: Definition, mean: Tensor, logvar: Tensor) -> Tensor:
    """Of two tensors of one shape, and of that shape."""
    _check(_kl, definition, 2, 0)
    return _Fused.apply(_kl, definition, (), mean, logvar)


def total_correlation(
    definition: Definition, z: Tensor, mean: Tensor, logvar: Tensor, weights: tuple[float, float]
) -> Tensor:
    """Of three tensors [B, D], and the log weights of a row's own posterior and of the others."""
    _check(_correlation, definition, 3, 2)
    return _Fused.apply(_correlation, definition, weights, z, mean, logvar)
