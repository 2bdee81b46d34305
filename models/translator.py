"""The translator M inside the intervention model's loss.

M adds to an image's logits a circular convolution of them, with a kernel as large as the image,
and a bias for each pixel. So it can copy, shift, blur and recolour, but only in the same way for
every image. In Fourier space that is one small regression for each frequency.
"""

import torch
from torch import Tensor

LIMIT = 10.0
"""Logits are cut off here, where a pixel is black or white to within 5e-5."""

RIDGE = 0.01
"""Keeps frequencies that the training images lack from being amplified."""


def _spectrum(images: Tensor) -> Tensor:
    """[B, H, W, C] -> [B, C, H, W/2 + 1, 2]. torch.compile cannot fuse complex arithmetic."""
    return torch.view_as_real(torch.fft.rfft2(images.permute(0, 3, 1, 2), norm="ortho"))


def _images(spectrum: Tensor, sides: tuple[int, ...]) -> Tensor:
    numbers = torch.view_as_complex(spectrum.contiguous())
    return torch.fft.irfft2(numbers, sides, norm="ortho").permute(0, 2, 3, 1)


def _with_turned(feature: Tensor) -> list[Tensor]:
    """The feature and i times it: their real multiples add up to its complex multiples."""
    real, imaginary = feature.unbind(-1)
    return [feature, torch.stack([-imaginary, real], dim=-1)]


def translate(u: Tensor, v: Tensor, test: Tensor, steps: int, rate: Tensor) -> Tensor:
    """Fit M to map `u` to `v`, and return M(`test`). All are logits of images, [B, H, W, C].

    M starts at the least-squares fit of the logits, and takes `steps` steps of gradient descent on
    the cross-entropy, with its inputs whitened. Any `rate` below 8 lowers that at every step.
    """
    count = len(u)

    def inner(a: Tensor, b: Tensor) -> Tensor:
        """For each frequency, over the training images."""
        parts = (a[:count] * b[:count]).mean(0)
        return parts + parts.flip(-1)  # the sum twice over, which broadcasts faster than once

    logits = torch.cat([u, test]).clamp(-LIMIT, LIMIT)
    features: list[Tensor] = []
    for channel in _spectrum(logits).split(1, dim=1):  # Gram–Schmidt, after the bias
        channel = channel - channel[:count].mean(0)
        for feature in features:
            channel = channel - feature * inner(feature, channel)
        features += _with_turned(channel * (inner(channel, channel) + RIDGE).rsqrt())

    def fitted(residual: Tensor) -> Tensor:
        """For every image, what M's features can explain of the training images' residual."""
        target = _spectrum(residual)
        return _images(sum((f * inner(f, target) for f in features), target.mean(0)), u.shape[1:3])

    logits = logits + fitted(v.clamp(-LIMIT, LIMIT) - logits[:count])
    wanted = v.sigmoid()
    for _ in range(steps):
        logits = logits + rate * fitted(wanted - logits[:count].sigmoid())
    return logits[count:]
