"""Resizing by area averaging."""

from functools import cache

import numpy as np


@cache
def _overlaps(old: int, new: int) -> np.ndarray:
    """[new, old]: how much of each old pixel a new one covers, in units of 1/new pixel."""
    starts, old_starts = np.arange(new)[:, None] * old, np.arange(old) * new
    overlap = np.minimum(starts + old, old_starts + new) - np.maximum(starts, old_starts)
    return overlap.clip(min=0).astype(np.float64)


def area_resize(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """uint8 [n, H, W, C] to [n, height, width, C]: the mean over each new pixel, halves up.

    All sums are of whole numbers and exact, so every machine gives the same bytes.
    """
    _, old_height, old_width, _ = images.shape
    if (old_height, old_width) == (height, width):
        return images
    if old_height % height == 0 and old_width % width == 0:
        down, across = old_height // height, old_width // width
        area = down * across
        rows = images[:, ::down].astype(np.min_scalar_type(256 * area))
        for offset in range(1, down):
            rows += images[:, offset::down]
        total = rows[:, :, ::across] + area // 2
        for offset in range(1, across):
            total += rows[:, :, offset::across]
        return (total // area).astype(np.uint8)
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=np.float64)
    total = _overlaps(old_height, height) @ planes @ _overlaps(old_width, width).T
    return (total / (old_height * old_width) + 0.5).astype(np.uint8).transpose(0, 2, 3, 1)
