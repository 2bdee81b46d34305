"""Layers that the engine can switch to bfloat16 and to its kernels.

Weights stay in full precision, in torch's usual layouts, and start Glorot-uniform with zero bias.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models.kernels import cpu
from disbench.models.kernels.cpu.chain import apply_chain, chain
from disbench.models.kernels.cpu.layers import DENSE, DOWN, UP


def _initialise(layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d) -> None:
    nn.init.xavier_uniform_(layer.weight)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)


def reinitialised(network: nn.Module, draw: Callable[[Tensor, Tensor], object]) -> nn.Module:
    """The network, after `draw` has filled each dense or convolutional weight and its bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            assert layer.bias is not None
            draw(layer.weight, layer.bias)
    return network


class Dense(nn.Linear):
    """A linear layer. Wide ones compute in the engine's low precision, and return it.

    Narrow ones, at a network's ends, cost little, and their values need the accuracy.
    """

    low: torch.dtype | None = None

    def reset_parameters(self) -> None:
        _initialise(self)

    def forward(self, input: Tensor) -> Tensor:
        wide = min(self.in_features, self.out_features) >= 128
        dtype = self.low if self.low is not None and wide else self.bias.dtype
        return F.linear(input.to(dtype), self.weight.to(dtype), self.bias.to(dtype))


def perceptron(sizes: Sequence[int], activation: Callable[[], nn.Module]) -> list[nn.Module]:
    """Dense layers of these widths, with the activation between them and none after the last."""
    layers = [m for n, out in pairwise(sizes) for m in (Dense(n, out), activation())]
    return layers[:-1]


def smooth_block(inputs: int, width: int) -> list[nn.Module]:
    """A linear layer in full precision, a layer norm and a GELU."""
    return [nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU()]


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(0.2)


class ConvChain(nn.Module):
    """4 × 4, stride-2 convolutions on [B, H, W, C], with a ReLU between them and none at the end.

    Each layer halves the image's sides, or doubles them when `up`.
    """

    low: torch.dtype | None = None
    kernels = False

    def __init__(self, channels: Sequence[int], up: bool = False) -> None:
        super().__init__()
        self.channels, self.up = tuple(channels), up
        kind = nn.ConvTranspose2d if up else nn.Conv2d
        layers = [kind(n, out, 4, 2, 1) for n, out in pairwise(channels)]
        for layer in layers:
            _initialise(layer)
        self.layers = nn.ModuleList(layers)
        inner = channels[:-1] if up else channels[1:]
        self.suits_kernels = all(n in (16, 32, 64, 128) for n in inner) and max(channels) <= 128

    def forward(self, h: Tensor) -> Tensor:
        weights: list = [layer.weight for layer in self.layers]
        biases: list = [layer.bias for layer in self.layers]
        dtype = self.low or weights[0].dtype
        h = h.to(dtype)
        if self.kernels and self.suits_kernels and h.shape[1] == h.shape[2]:
            from disbench.models.kernels.chain import fused_chain

            return fused_chain(h, weights, biases, self.up)
        both = [t.to(dtype) for pair in zip(weights, biases, strict=True) for t in pair]
        return apply_chain(UP if self.up else DOWN, h, *both)


class _Convolution(nn.Conv2d):
    """One convolution on [B, H, W, C]."""

    low: torch.dtype | None = None

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        dtype = self.low or self.bias.dtype
        h, weight, bias = (t.to(dtype) for t in (input.permute(0, 3, 1, 2), self.weight, self.bias))
        return F.conv2d(h, weight, bias, self.stride, self.padding).permute(0, 2, 3, 1)


class Conv3x3(_Convolution):
    """Keeps the image's sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        _initialise(self)


class Conv2x2(_Convolution):
    """Halves the image's sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2, stride=2)
        _initialise(self)


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation of the last axis, in full precision."""

    def forward(self, input: Tensor) -> Tensor:
        rows = input.reshape(-1, self.num_features).to(self.bias.dtype)
        return super().forward(rows).reshape(input.shape)


def _plainly(layer: nn.Module, kind: type[nn.Module]) -> bool:
    """Whether calling the layer does what its kind does, and no more."""
    hooks = layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks
    hooked = any(hooks) or layer._backward_pre_hooks or nn.modules.module._has_any_global_hook()
    return type(layer) is kind and not hooked and "forward" not in vars(layer)


def _perceptron_in_c(layers: list, h: Tensor) -> tuple[Tensor | None, int]:
    """The output of as many of the first layers as are dense with ReLUs between, and how many."""
    count = 0
    while count < len(layers) and _plainly(layers[count], nn.ReLU if count % 2 else Dense):
        count += 1
    dense = layers[:count:2]
    if not dense or any(layer.low for layer in dense):
        return None, 0
    weights = [t for layer in dense for t in (layer.weight, layer.bias)]
    return chain(DENSE, h, *weights), 2 * len(dense) - 1


class Network(nn.Sequential):
    """Layers in sequence, whose output has the input's precision whatever they compute in."""

    def forward(self, input: Tensor) -> Tensor:
        h, layers, in_c = input, list(self), cpu.serves()
        while layers:
            found, count = _perceptron_in_c(layers, h) if in_c else (None, 0)
            h, layers = (layers[0](h), layers[1:]) if found is None else (found, layers[count:])
        return h.to(input.dtype)


def accelerate(model: nn.Module, low: torch.dtype | None, kernels: bool) -> None:
    """Make the model's dense and convolutional layers compute in `low`, and use Triton."""
    for layer in model.modules():
        if isinstance(layer, Dense | ConvChain | _Convolution):
            layer.low = low
        if isinstance(layer, ConvChain):
            layer.kernels = kernels
