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
    """[B, H, W, C] -> [B, C, H, W/2 + 1]."""
    return torch.fft.rfft2(images.permute(0, 3, 1, 2), norm="ortho")


def translate(u: Tensor, v: Tensor, test: Tensor, steps: int, rate: Tensor) -> Tensor:
    """Fit M to map `u` to `v`, and return M(`test`). All are logits of images, [B, H, W, C].

    M starts at the least-squares fit of the logits, and takes `steps` steps of gradient descent on
    the cross-entropy, with its inputs whitened. Any `rate` below 8 lowers that at every step.
    """
    count = len(u)
    logits = torch.cat([u, test]).clamp(-LIMIT, LIMIT)
    channels = _spectrum(logits).split(1, dim=1)
    features = [torch.ones_like(channels[0])]
    for channel in channels:  # Gram–Schmidt over the training images
        for feature in features:
            channel = channel - feature * (feature.conj() * channel)[:count].mean(0)
        power = torch.view_as_real(channel[:count]).square().sum(-1).mean(0)
        features.append(channel * (power + RIDGE).rsqrt())

    def fitted(residual: Tensor) -> Tensor:
        """For every image, what M's features can explain of the training images' residual."""
        target = _spectrum(residual)
        spectrum = sum(f * (f[:count].conj() * target).mean(0) for f in features)
        return torch.fft.irfft2(spectrum, u.shape[1:3], norm="ortho").permute(0, 2, 3, 1)

    logits = logits + fitted(v.clamp(-LIMIT, LIMIT) - logits[:count])
    wanted = v.sigmoid()
    for _ in range(steps):
        logits = logits + rate * fitted(wanted - logits[:count].sigmoid())
    return logits[count:]
