"""The translators M inside the intervention model's loss.

The paper's is a network: see `descend`. Ours add to an image a circular convolution of it, with a
kernel as large as the image. So they can copy, shift, blur and recolour, but only in the same way
for every image. In Fourier space that is one small regression for each frequency.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

LIMIT = 10.0
"""Logits are cut off here, where a pixel is black or white to within 5e-5."""

RIDGE = 0.01
"""Keeps frequencies that the training images lack from being amplified."""

_HIDDEN, _KERNEL, _STRIDE, _MARGIN = 16, 8, 4, 5


def network_weights(channels: int) -> Tensor:
    """θ_M at the start, flat: two Glorot-uniform kernels, and then their biases."""
    limit = (6 / ((channels + _HIDDEN) * _KERNEL**2)) ** 0.5
    kernels = torch.empty(2 * _HIDDEN * channels * _KERNEL**2).uniform_(-limit, limit)
    return torch.cat([kernels, torch.zeros(_HIDDEN + channels)])


def _network_on(u: Tensor) -> Callable[[Tensor], Tensor]:
    """θ_M -> M(u). As products of matrices, which on a CPU take half the time of convolutions."""
    count, height, width, channels = u.shape
    # Divided so that one rate suits sparse sprites and bright colour images.
    padded = F.pad(u / channels, (0, 0, *[_MARGIN] * 4))
    patches = padded.unfold(1, _KERNEL, _STRIDE).unfold(2, _KERNEL, _STRIDE).flatten(3)

    def translated(theta: Tensor) -> Tensor:
        kernels, inner, outer = theta.split([len(theta) - _HIDDEN - channels, _HIDDEN, channels])
        down, up = kernels.unflatten(0, (2, _HIDDEN, -1))
        h = F.pad((patches @ down.T + inner).tanh(), (0, 0, 1, 1, 1, 1))
        # Each square of stride × stride pixels lies under a quarter of four kernels.
        near = torch.cat([h[:, 1:, 1:], h[:, 1:, :-1], h[:, :-1, 1:], h[:, :-1, :-1]], dim=3)
        quarters = up.unflatten(1, (channels, 2, _STRIDE, 2, _STRIDE)).permute(2, 4, 0, 3, 5, 1)
        squares = (near @ quarters.reshape(4 * _HIDDEN, -1)).unflatten(3, (_STRIDE, -1))
        logits = squares.transpose(2, 3).reshape(count, _STRIDE * near.shape[1], -1, channels)
        return logits[:, _MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width] + outer

    return translated


def network(theta: Tensor, u: Tensor) -> Tensor:
    """M(u), from pixel values to logits, [B, H, W, C]: a convolution, tanh, and a transposed one.

    Both have 8 × 8 kernels and a stride of 4, so a pixel of M(u) sees up to 7 pixels away.
    """
    return _network_on(u)(theta)


def descend(theta: Tensor, u: Tensor, v: Tensor, steps: int, rate: Tensor) -> Tensor:
    """Algorithm 1's loop: θ_M after plain gradient descent on a pixel's mean cross-entropy."""
    translated = _network_on(u)
    for _ in range(steps):
        logits, pull_back = torch.func.vjp(translated, theta)[:2]
        theta = theta - rate * pull_back((logits.sigmoid() - v) / v.numel())[0]
    return theta


def _spectrum(images: Tensor) -> Tensor:
    """[B, ..., H, W, C] -> [B, ..., C, H, W/2 + 1, 2]. Compiling cannot fuse complex numbers."""
    return torch.view_as_real(torch.fft.rfft2(images.movedim(-1, -3), norm="ortho"))


def _images(spectrum: Tensor, sides: tuple[int, ...]) -> Tensor:
    numbers = torch.view_as_complex(spectrum.contiguous())
    return torch.fft.irfft2(numbers, sides, norm="ortho").movedim(-3, -1)


def _with_turned(feature: Tensor) -> list[Tensor]:
    """The feature and i times it: their real multiples add up to its complex multiples."""
    real, imaginary = feature.unbind(-1)
    return [feature, torch.stack([-imaginary, real], dim=-1)]


def _least_squares(inputs: Tensor, count: int, bias: bool) -> Callable[[Tensor], Tensor]:
    """Regress a residual of the first `count` images on them, and predict it for all."""

    def inner(a: Tensor, b: Tensor) -> Tensor:
        """For each frequency, over the training images."""
        parts = (a[:count] * b[:count]).mean(0)
        return parts + parts.flip(-1)  # the sum twice over, which broadcasts faster than once

    features: list[Tensor] = []
    for channel in _spectrum(inputs).split(1, dim=-4):  # Gram–Schmidt, after the bias
        channel = channel - channel[:count].mean(0) if bias else channel
        for feature in features:
            channel = channel - feature * inner(feature, channel)
        features += _with_turned(channel * (inner(channel, channel) + RIDGE).rsqrt())

    def fitted(residual: Tensor) -> Tensor:
        target = _spectrum(residual)
        first, *rest = (f * inner(f, target) for f in features)
        return _images(sum(rest, first + target.mean(0) if bias else first), inputs.shape[-3:-1])

    return fitted


def translate_pixels(u: Tensor, v: Tensor) -> Tensor:
    """Fit M by least squares to map the first images of `u` to `v`, and translate the rest.

    Both are pixel values, [images, tasks, H, W, C], and each task has its own M.
    """
    count = len(v)
    return (u + _least_squares(u, count, bias=False)(v - u[:count]))[count:]


def translate(u: Tensor, v: Tensor, test: Tensor, steps: int, rate: Tensor) -> Tensor:
    """Fit M to map `u` to `v`, and return M(`test`). All are logits of images, [B, H, W, C].

    This M also has a bias for each pixel. It starts at the least-squares fit of the logits, and
    takes `steps` steps of gradient descent on the cross-entropy, with its inputs whitened. Any
    `rate` below 8 lowers that at every step.
    """
    count, logits = len(u), torch.cat([u, test]).clamp(-LIMIT, LIMIT)
    fitted = _least_squares(logits, count, bias=True)
    logits = logits + fitted(v.clamp(-LIMIT, LIMIT) - logits[:count])
    wanted = v.sigmoid()
    for _ in range(steps):
        logits = logits + rate * fitted(wanted - logits[:count].sigmoid())
    return logits[count:]
