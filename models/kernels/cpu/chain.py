"""Layers of one kind with ReLUs between them, as one step of autograd.

`weights` alternate: the first layer's weight, its bias, the second's weight, and so on.
"""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import get_interpreter_stack, is_batchedtensor

from disbench.models.kernels import cpu
from disbench.models.kernels.cpu.layers import DENSE, Layer, Shape
from disbench.models.kernels.cpu.library import compare, in_memory, random


def in_torch(kind: Layer, h: Tensor, *weights: Tensor) -> Tensor:
    for at in range(0, len(weights), 2):
        h = kind.in_torch(h.relu() if at else h, *weights[at : at + 2])
    return h


@cache
@torch.inference_mode(False)
@torch.enable_grad()
def _check(kind: Layer, x_shape: Shape, w_shape: Shape, y_shape: Shape) -> None:
    """A few rows, and a few tiles of an image each way, have every kind of edge that all have."""
    sides = [min(side, 24 + side % 8) for side in x_shape[1:-1]]
    x_shape = (3 if sides else x_shape[0], *sides, x_shape[-1])
    g_shape = kind.output(x_shape, w_shape) or ()
    x, w, bias, g = random(x_shape, w_shape, y_shape[-1:], g_shape)
    found = [kind.forward(x, w, bias, True), kind.input_gradient(g, w, x)]
    doubles = [t.double().requires_grad_() for t in (x, w, bias)]
    y = kind.in_torch(*doubles)
    dx, *rest = torch.autograd.grad((y * g).sum(), doubles)
    exact = [y.detach().relu(), dx * (x > 0), *rest]
    compare(f"{kind} with weights {[*w_shape]}", [*found, *kind.weight_gradient(x, g, w)], exact)


@cache
def _covered(kind: Layer, shape: Shape | None, *weights: Shape) -> list[tuple[Shape, ...]]:
    """Each layer's shapes of input, weight and output, or none unless the kernels cover all."""
    layers: list = []
    for weight, bias in zip(weights[::2], weights[1::2], strict=True):
        before, shape = shape, shape and kind.output(shape, weight)
        if not shape or bias != shape[-1:]:
            return []
        layers.append((before, weight, shape))
    return layers


class _Chain(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kind: Layer, layers: list, h: Tensor, *weights: Tensor) -> Tensor:
        inputs = [h]
        for index, shapes in enumerate(layers):
            _check(kind, *shapes)
            x, w, bias = (t.contiguous() for t in (inputs[-1], *weights[2 * index : 2 * index + 2]))
            inputs.append(kind.forward(x, w, bias, index < len(layers) - 1))
        ctx.kind, ctx.count = kind, len(layers)
        ctx.save_for_backward(*inputs[:-1], *weights)
        return inputs[-1]

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        kind, saved, needed = ctx.kind, ctx.saved_tensors, ctx.needs_input_grad[2:]
        inputs, weights = saved[: ctx.count], saved[ctx.count :]
        found: list[Tensor | None] = [None] * len(needed)
        if torch.is_grad_enabled() or not torch._C._has_storage(g):  # g is batched if it has none
            pull = torch.func.vjp(partial(in_torch, kind), inputs[0], *weights)[1]
            return None, None, *pull(g)
        for index in reversed(range(ctx.count)):
            x, w, g = inputs[index].contiguous(), weights[2 * index].contiguous(), in_memory(g)
            if any(needed[own := slice(2 * index + 1, 2 * index + 3)]):
                found[own] = kind.weight_gradient(x, g, w)
            if not any(needed[: own.start]):
                return None, None, *found
            g = kind.input_gradient(g, w, x if index else None)
        return None, None, g, *found[1:]


class _EachRun(torch.autograd.Function):
    """Only a rule for vmap, which takes a stack's runs one after another."""

    @staticmethod
    def forward(*inputs: Any) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        raise NotImplementedError

    @staticmethod
    def vmap(info: Any, dims: tuple, kind: Layer, *tensors: Tensor) -> tuple[Tensor, int]:
        each = [
            [t] * info.batch_size if dim is None else t.unbind(dim)
            for t, dim in zip(tensors, dims[1:], strict=True)
        ]
        return torch.stack([apply_chain(kind, *run) for run in zip(*each, strict=True)]), 0


def chain(kind: Layer, h: Tensor, *weights: Tensor) -> Tensor | None:
    """The last layer's output, or None if the kernels are off or do not cover the chain."""
    if not cpu.serves(h, *weights, under_vmap=kind is not DENSE):
        return None
    if not (layers := _covered(kind, h.shape, *(w.shape for w in weights))):
        return None
    if not get_interpreter_stack():
        return _Chain.apply(kind, layers, h, *weights)
    return _EachRun.apply(kind, h, *weights) if any(map(is_batchedtensor, (h, *weights))) else None


def apply_chain(kind: Layer, h: Tensor, *weights: Tensor) -> Tensor:
    """The last layer's output, from the kernels or else from torch."""
    found = chain(kind, h, *weights)
    return in_torch(kind, h, *weights) if found is None else found
