"""dSprites (Matthey, Higgins, Hassabis and Lerchner, 2017)."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from disbench.datasets.arrays import ArrayFile
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress, data_home, read_array, write_images
from disbench.datasets.dataset import Reader
from disbench.datasets.files import OfficialFile
from disbench.datasets.renderer import render_packed
from disbench.datasets.spec import Contents

_STEM = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64"
_OFFICIAL = OfficialFile(
    f"{_STEM}.hdf5",
    "https://raw.githubusercontent.com/google-deepmind/dsprites-dataset/master/",
    (
        "sha256:729fa22e884c9c500e1f17415d580746b4c5894fbbb780a1319bbcfa39a745bb",
        "md5:7da33b31b13a06f4b04a70402ce90c2e",  # the .npz
    ),
    other_names=(f"{_STEM}.npz",),
)


class DSprites(BuiltinData):
    """White squares, ellipses and hearts on black. It is rendered on first use, with no download.

    The set is by Matthey, Higgins, Hassabis and Lerchner (2017), under Apache-2.0. We leave out its
    colour factor, which is constant.

    Our renderer draws three polygons that were fitted to the real images. A few pixels differ from
    the official file, so the database treats the two as different data. Only 715,706 of the
    rendered images are distinct, chiefly because orientation 39 repeats orientation 0. A test image
    can therefore have a twin among the training rows.
    """

    source: Literal["rendered", "official"] = Field(
        default="rendered",
        description="`rendered` uses our renderer, and `official` the makers' HDF5 or `.npz` file.",
    )

    def contents(self) -> Contents:
        return Contents(
            "dsprites",
            (64, 64, 1),
            {"shape": 3, "scale": 6, "orientation": 40, "pos_x": 32, "pos_y": 32},
            test_size=50_000,
            train_size=200_000,
            categorical=("shape",),
            default_pair=("scale", "pos_x"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return (_OFFICIAL,) if self.source == "official" else ()

    def cache(self) -> Path:
        return data_home() / "dsprites" / f"{self.source}-v{self.recipe}"

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        shape = (len(self.contents()), 64, 8)  # a bit per pixel
        if self.source == "rendered":
            write_images(folder, render_packed(), shape, "Rendering dsprites", progress)
            return
        with ArrayFile(paths[0]) as file:
            blocks = (np.packbits(block, axis=-1) for block in file.blocks("imgs"))
            write_images(folder, blocks, shape, "Converting dsprites", progress)

    def _open(self) -> tuple[np.ndarray, Reader]:
        packed = read_array(self.cache(), "images")

        def read(rows: np.ndarray) -> np.ndarray:
            return (np.unpackbits(packed[rows]) * np.uint8(255)).reshape(-1, 64, 64, 1)

        return self._factors(), read
