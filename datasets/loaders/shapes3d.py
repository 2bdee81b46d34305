"""3D Shapes (Burgess and Kim, 2018)."""

from pathlib import Path

import numpy as np

from disbench.base.factors import ranks
from disbench.datasets.arrays import ArrayFile
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.errors import DataError
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents

_OFFICIAL = OfficialFile(
    "3dshapes.h5",
    "https://storage.googleapis.com/3d-shapes/",
    ("sha256:0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785",),
)


class Shapes3D(BuiltinData):
    """3D Shapes: a coloured solid in a coloured room.

    The set is by Burgess and Kim (2018), under Apache-2.0, and is used as published. Its converted
    copy takes 5.9 GB.
    """

    def contents(self) -> Contents:
        return Contents(
            "shapes3d",
            (64, 64, 3),
            {
                "floor_hue": 10,
                "wall_hue": 10,
                "object_hue": 10,
                "scale": 8,
                "shape": 4,
                "orientation": 15,
            },
            test_size=50_000,
            train_size=100_000,
            categorical=("shape",),
            default_pair=("floor_hue", "wall_hue"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return (_OFFICIAL,)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        with ArrayFile(paths[0]) as file:
            factors = np.column_stack([ranks(values) for values in file.read("labels").T])
            if not np.array_equal(factors, self._factors()):
                raise DataError(
                    f"The labels in {paths[0]} are not the full grid in the official order. "
                    "Load other files as your own data, with {path: FILE}."
                )
            self._write(folder, file.blocks("images"), progress)
