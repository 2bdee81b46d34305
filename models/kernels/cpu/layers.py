"""The kinds of layer that the C covers, each as three operations and as torch defines it.

The C trusts the shapes that it is given, so `output` assumes nothing of them.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from disbench.models.kernels.cpu.library import call

Shape = tuple[int, ...]


class Layer:
    """Tensors are contiguous, and weights have torch's layout."""

    def output(self, x: Sequence[int], w: Sequence[int]) -> Shape | None:
        """The shape of the output, or None if the kernels do not cover these."""
        raise NotImplementedError

    def in_torch(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, w: Tensor, bias: Tensor, relu: bool) -> Tensor:
        raise NotImplementedError

    def input_gradient(self, g: Tensor, w: Tensor, gate: Tensor | None) -> Tensor:
        """Kept only where `gate` is positive, which is the gradient of a ReLU with that output."""
        raise NotImplementedError

    def weight_gradient(self, x: Tensor, g: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        """And that of the bias."""
        raise NotImplementedError


class _Convolution(Layer):
    """4 × 4, stride 2, on [B, H, W, C]. `down` and `up` are each other's input gradient."""

    def __init__(self, up: bool) -> None:
        self.up = up

    def __str__(self) -> str:
        return "a transposed convolution" if self.up else "a convolution"

    def output(self, x: Sequence[int], w: Sequence[int]) -> Shape | None:
        if len(x) != 4 or tuple(w[2:]) != (4, 4) or w[0] % 16 or (w[1] > 4 and w[1] % 16):
            return None
        batch, height, width, channels = x
        if self.up:
            return (batch, 2 * height, 2 * width, w[1]) if channels == w[0] else None
        suits = channels == w[1] and height % 2 == width % 2 == 0
        return (batch, height // 2, width // 2, w[0]) if suits else None

    def in_torch(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        convolve = F.conv_transpose2d if self.up else F.conv2d
        return convolve(x.permute(0, 3, 1, 2), w, bias, 2, 1).permute(0, 2, 3, 1)

    @staticmethod
    def _apply(
        up: bool, x: Tensor, w: Tensor, bias: Tensor | None, gate: Tensor | None, relu: bool
    ) -> Tensor:
        (batch, height, width, _), (cs, cb, _, _) = x.shape, w.shape
        sides = (2 * height, 2 * width, cb) if up else (height // 2, width // 2, cs)
        y, threads = x.new_empty(batch, *sides), torch.get_num_threads()
        call(
            "up" if up else "down", *(x if up else y).shape, cb, x, w, bias, gate, relu, y, threads
        )
        return y

    def forward(self, x: Tensor, w: Tensor, bias: Tensor, relu: bool) -> Tensor:
        return self._apply(self.up, x, w, bias, None, relu)

    def input_gradient(self, g: Tensor, w: Tensor, gate: Tensor | None) -> Tensor:
        return self._apply(not self.up, g, w, None, gate, False)

    def weight_gradient(self, x: Tensor, g: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        big, small = (g, x) if self.up else (x, g)
        found, threads = (w.new_empty(w.shape), g.new_empty(g.shape[-1])), torch.get_num_threads()
        call("weight_gradient", *small.shape, big.shape[-1], big, small, self.up, *found, threads)
        return found


class _Dense(Layer):
    """On [B, features]. A larger batch repays the copies that torch's BLAS makes."""

    MOST_ROWS = 256

    def __str__(self) -> str:
        return "a dense layer"

    def output(self, x: Sequence[int], w: Sequence[int]) -> Shape | None:
        suits = len(x) == len(w) == 2 and x[1] == w[1] and x[0] <= self.MOST_ROWS
        return (x[0], w[0]) if suits else None

    def in_torch(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return F.linear(x, w, bias)

    def forward(self, x: Tensor, w: Tensor, bias: Tensor, relu: bool) -> Tensor:
        (batch, inputs), outputs = x.shape, w.shape[0]
        y = x.new_empty(batch, outputs)
        call("dense", batch, inputs, outputs, x, w, bias, relu, y, torch.get_num_threads())
        return y

    def input_gradient(self, g: Tensor, w: Tensor, gate: Tensor | None) -> Tensor:
        batch, (outputs, inputs) = g.shape[0], w.shape
        dx, threads = g.new_empty(batch, inputs), torch.get_num_threads()
        call("dense_input_gradient", batch, inputs, outputs, g, w, gate, dx, threads)
        return dx

    def weight_gradient(self, x: Tensor, g: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        outputs, threads = w.shape[0], torch.get_num_threads()
        found = w.new_empty(w.shape), g.new_empty(outputs)
        call("dense_weight_gradient", *x.shape, outputs, x, g, *found, threads)
        return found


DOWN, UP, DENSE = _Convolution(up=False), _Convolution(up=True), _Dense()
