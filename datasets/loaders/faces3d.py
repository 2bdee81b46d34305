"""3D Faces: renderings of the Basel Face Model, as used by Chen et al. (2018)."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.errors import DataError
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents


class Faces3D(BuiltinData):
    """3D Faces: renderings of the Basel Face Model, as used by Chen et al. (2018).

    Ask the authors of β-TCVAE for `basel_face_renders.pth`. The terms of the Basel Face Model
    apply. No hash is known, so only the file's layout is checked.
    """

    manual_source: ClassVar[str] = "the authors of https://github.com/rtqichen/beta-tcvae"

    def contents(self) -> Contents:
        return Contents(
            "faces3d",
            (64, 64, 1),
            {"identity": 50, "azimuth": 21, "elevation": 11, "lighting": 11},
            test_size=20_000,
            categorical=("identity",),
            default_pair=("azimuth", "elevation"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return (OfficialFile("basel_face_renders.pth", None, ()),)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        import torch

        # The file is a pickle, and `weights_only` keeps it from running code.
        tensor = torch.load(paths[0], map_location="cpu", weights_only=True)
        pixels = tensor.numpy().reshape(-1, 64, 64, 1)
        low, high = pixels.min(), pixels.max()
        if not (low >= 0 and 1 < high <= 255):
            raise DataError(f"{paths[0]} has pixels from {low} to {high}, and not from 0 to 255.")
        blocks = (pixels[i : i + 4096] for i in range(0, len(pixels), 4096))
        self._write(folder, (np.rint(block).astype(np.uint8) for block in blocks), progress)
