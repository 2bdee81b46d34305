"""The translators M inside the intervention model's loss.

M adds to an image a circular convolution of it, with a kernel as large as the image. So it can
copy, shift, blur and recolour, but only in the same way for every image. In Fourier space that is
one small regression for each frequency.
"""

from collections.abc import Callable

import torch
from torch import Tensor

LIMIT = 10.0
"""Logits are cut off here, where a pixel is black or white to within 5e-5."""

RIDGE = 0.01
"""Keeps frequencies that the training images lack from being amplified."""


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
