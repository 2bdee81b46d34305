"""The Triton convolutions as torch operators that autograd, vmap and torch.compile understand."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from disbench.models.kernels import convolutions


@torch.library.custom_op("disbench::conv", mutates_args=())
def _conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    gate: Tensor | None,
    up: bool,
    relu: bool,
    after_relu: bool,
) -> Tensor:
    """One layer for a stack of runs; `after_relu` says that `x` came from a layer with `relu`."""
    kernel = convolutions.up if up else convolutions.down
    bias, gate = (None if t is None else t.contiguous() for t in (bias, gate))
    return kernel(x.contiguous(), w.to(x.dtype).contiguous(), bias, gate, relu)


@_conv.register_fake
def _conv_shape(x: Tensor, w: Tensor, bias: Any, gate: Any, up: bool, *flags: bool) -> Tensor:
    side = x.shape[2] * 2 if up else x.shape[2] // 2
    return x.new_empty(*x.shape[:2], side, side, w.shape[-2 if up else -1])


def _conv_stacked(info: Any, dims: tuple[int | None, ...], *args: Any) -> tuple[Tensor, int]:
    """Fold vmap's axis into the kernel's axis of runs."""

    def fold(arg: Any, dim: int | None) -> Any:
        if not isinstance(arg, Tensor):
            return arg
        arg = arg.expand(info.batch_size, *arg.shape) if dim is None else arg.movedim(dim, 0)
        return arg.flatten(0, 1)

    return _conv(*map(fold, args, dims)).unflatten(0, (info.batch_size, -1)), 0


@torch.library.custom_op("disbench::conv_weight_gradient", mutates_args=())
def _weight_gradient(big: Tensor, small: Tensor) -> Tensor:
    return convolutions.weight_gradient(big.contiguous(), small.contiguous())


@_weight_gradient.register_fake
def _weight_gradient_shape(big: Tensor, small: Tensor) -> Tensor:
    return big.new_empty(len(big), 4, 4, big.shape[-1], small.shape[-1], dtype=torch.float32)


def _remember(ctx: Any, inputs: tuple, output: Tensor) -> None:
    x, w, _, _, ctx.up, _, ctx.after_relu = inputs
    ctx.save_for_backward(x, w)


def _backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
    # The gradient of a layer's ReLU is applied by the layer after it, while that one writes its
    # own input gradient. That saves a pass over memory, and is right only inside `fused_chain`.
    (x, w), g = ctx.saved_tensors, g.contiguous()
    dx = dw = db = None
    if ctx.needs_input_grad[0]:
        dx = _conv(g, w, None, x if ctx.after_relu else None, not ctx.up, False, False)
    if ctx.needs_input_grad[1]:
        dw = _weight_gradient(g, x) if ctx.up else _weight_gradient(x, g)
    if ctx.needs_input_grad[2]:
        # Summing wide rows first is much faster than summing rows of a few channels.
        runs, width = len(g), math.gcd(g.shape[1:].numel(), 2048)
        db = g.view(runs, -1, width).sum(1, dtype=torch.float32).view(runs, -1, g.shape[-1]).sum(1)
    return dx, dw, db, None, None, None, None


_conv.register_vmap(_conv_stacked)
_conv.register_autograd(_backward, setup_context=_remember)


def fused_chain(h: Tensor, weights: list[Tensor], biases: list[Tensor], up: bool) -> Tensor:
    """`ConvChain` for one run: [B, side, side, C], with weights in torch's layout."""
    weights, biases = list(weights), list(biases)
    # The kernels need a power of two of channels, so a colour image gets a fourth, empty one.
    image_layer = -1 if up else 0
    channels = weights[image_layer].shape[1]
    spare = (1 << (channels - 1).bit_length()) - channels
    if spare:
        weights[image_layer] = F.pad(weights[image_layer], (0, 0, 0, 0, 0, spare))
        if up:
            biases[-1] = F.pad(biases[-1], (0, spare))
        else:
            h = F.pad(h, (0, spare))
    h = h[None]
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        w = weight.permute(2, 3, 1, 0).contiguous()
        h = _conv(h, w[None], bias[None], None, up, index < len(weights) - 1, index > 0)
    h = h.squeeze(0)
    return h[..., :channels] if up and spare else h
