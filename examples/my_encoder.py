"""An encoder that needs no training. See docs/encoders.md."""

import torch
from torch import Tensor


def encode(images: Tensor) -> Tensor:
    """Each image's ink, its centre, and two moments that turn with it."""
    ink = images.mean(3)  # images are [B, H, W, C], from 0 to 1
    y, x = torch.meshgrid([torch.linspace(-1, 1, n).to(ink) for n in ink.shape[1:]], indexing="ij")

    def mean(values: Tensor) -> Tensor:
        return (ink * values).sum((1, 2), keepdim=True) / ink.sum((1, 2), keepdim=True)

    dx, dy = x - mean(x), y - mean(y)
    turning = [mean(part) / mean(dx**2 + dy**2) for part in (dx**2 - dy**2, 2 * dx * dy)]
    return torch.cat([ink.mean((1, 2), keepdim=True), mean(x), mean(y), *turning], 1).flatten(1)
