"""Procedural dSprites: three polygons, snapped to 1/256 pixel and filled by scanline.

The outlines were fitted to the images of Matthey et al. (2017). docs/reproduction.md says how
closely they agree.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

SIDE = 64
_CENTRES = 16 + 32 * np.arange(32)[:, None] / 31


def _outlines() -> tuple[np.ndarray, ...]:
    """The vertices [V, 2] of the square, ellipse and heart at scale 1, in pixels, y down."""
    square = 9.6 * np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
    t = 2 * np.pi * np.arange(100) / 100
    ellipse = np.column_stack([9.6 * 1.33 * np.cos(t), 9.6 / 1.33 * np.sin(t)])
    t = 2 * np.pi * np.arange(150) / 150
    height = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    heart = np.column_stack([9.6 * np.sin(t) ** 3, -19.2 / 29 * height - 1.44])
    return square, ellipse, heart


def _at_every_position(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """The polygon with vertices (dx, dy) [V] at all positions: packed bits [32 · 32, 64, 8]."""
    # Without the snapping, about 4% of the images would differ from the official ones.
    x0, y0 = (np.round((_CENTRES + offsets) * 256) / 256 for offsets in (dx, dy))
    x1, y1 = np.roll(x0, -1, axis=1), np.roll(y0, -1, axis=1)

    # Which edges cross which rows depends on pos_y alone, so all 32 pos_x share that work.
    middles = np.arange(SIDE)[:, None] + 0.5
    top, bottom = np.minimum(y0, y1)[:, None], np.maximum(y0, y1)[:, None]
    pos_y, row, edge = np.nonzero((top < middles) & (middles <= bottom))
    run, rise = (x1 - x0)[:, edge], (y1 - y0)[pos_y, edge]
    crossing = x0[:, edge] + (row + 0.5 - y0[pos_y, edge]) * run / rise

    # An image row is one 64-bit word, and a crossing flips every pixel to its right.
    flips = ~np.uint64(0) >> np.ceil(crossing - 0.5).astype(np.uint64)
    lines, starts = np.unique(pos_y * SIDE + row, return_index=True)
    words = np.zeros((32, 32 * SIDE), ">u8")
    words[:, lines] = np.bitwise_xor.reduceat(flips, starts, axis=1)
    return words.view(np.uint8).reshape(-1, SIDE, SIDE // 8)


def render_packed() -> Iterator[np.ndarray]:
    """All 737,280 images in the official order, as blocks of packed bits [1024, 64, 8]."""
    for outline, i_scale, i_angle in product(_outlines(), range(6), range(40)):
        u, v = outline.T
        scale, angle = 0.5 + 0.1 * i_scale, 2 * np.pi * i_angle / 39
        cos, sin = np.cos(angle), np.sin(angle)
        yield _at_every_position(scale * (u * cos + v * sin), scale * (v * cos - u * sin))
