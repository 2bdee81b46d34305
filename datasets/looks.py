"""Random colours and backgrounds for white sprites, as in disentanglement_lib.

They are no factors. Training draws them anew for every image of every batch, on its device.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

DRAWS = 5
"""Uniform numbers for each image: a colour, and the corner of a crop."""


@dataclass(frozen=True, eq=False)
class Look:
    """`texture` [H, W, 3] runs from 0 to 1. It and the arguments are all NumPy's or all torch's."""

    kind: Literal["color", "noisy", "scream"]
    texture: Any

    def __call__(self, sprites: Any, draws: Any, xp: Any = np) -> Any:
        """uint8 [n, H, W, 3] from uint8 [n, H, W, 1] and float32 [n, DRAWS]."""
        mask = xp.asarray(sprites, dtype=xp.float32) / 255
        colour = draws[:, None, None, :3]
        if self.kind == "color":
            image = mask * (1 + colour) / 2
        elif self.kind == "noisy":
            image = (mask + self._crops(draws, sprites.shape[1], xp)).clip(max=1)
        else:
            background = (self._crops(draws, sprites.shape[1], xp) + colour) / 2
            image = background + mask * (1 - 2 * background)
        return xp.asarray(255 * image + 0.5, dtype=xp.uint8)

    def _crops(self, draws: Any, side: int, xp: Any) -> Any:
        rows, columns = (
            xp.asarray(draws[:, 3 + axis, None] * (self.texture.shape[axis] - side), dtype=xp.int64)
            + xp.arange(side, device=draws.device)
            for axis in (0, 1)
        )
        return self.texture[rows[:, :, None], columns[:, None]]
