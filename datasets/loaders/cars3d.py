"""Cars3D (Reed, Zhang, Zhang and Lee, 2015)."""

import io
from pathlib import Path

import numpy as np

from disbench.datasets.archives import tar_members, thumbnail
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents

_OFFICIAL = OfficialFile(
    "nips2015-analogy-data.tar.gz",
    "http://www.scottreed.info/files/",
    ("md5:4e866a7919c1beedf53964e6f7a23686",),
)


class Cars3D(BuiltinData):
    """Renderings of 183 car models, each from 96 viewpoints.

    The set is by Reed, Zhang, Zhang and Lee (2015), who state no licence. The cars are numbered in
    the order of the archive's `list.txt`, and the images are resized with a Lanczos filter.
    """

    def contents(self) -> Contents:
        return Contents(
            "cars3d",
            (64, 64, 3),
            {"elevation": 4, "azimuth": 24, "object": 183},
            test_size=3_000,
            categorical=("object",),
            default_pair=("elevation", "azimuth"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return (_OFFICIAL,)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        from scipy.io import loadmat

        listed: list[str] = []
        cars = {}
        for name, content in tar_members(paths[0], "data/cars"):
            if name == "list.txt":
                listed = content.decode().split()
            elif name.startswith("car_") and name.endswith(".mat"):
                # Stored as row, column, channel, azimuth, elevation.
                views = loadmat(io.BytesIO(content), variable_names=["im"])["im"]
                views = views.astype(np.uint8).transpose(4, 3, 0, 1, 2)
                cars[name.removesuffix(".mat")] = [thumbnail(view) for row in views for view in row]
                progress("Reading cars3d", len(cars), self.contents().factors["object"])
        # The list fixes the order of the cars: the archive's own order is arbitrary.
        by_view = zip(*(cars[name] for name in listed), strict=True)
        self._write(folder, map(np.stack, by_view), progress)
