"""Falcor3D and Isaac3D (Nie et al., NVIDIA, 2020; CC BY 4.0), from their 128 × 128 archives."""

import io
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import ClassVar

import numpy as np

from disbench.base.factors import ranks
from disbench.datasets.archives import archive_members
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress, read_array
from disbench.datasets.dataset import Reader
from disbench.datasets.errors import DataError
from disbench.datasets.factors import grid_factors
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents


class _NumberedPictures(BuiltinData):
    """An archive of `images/000000.png` onwards, and an array of labels. No hash is published."""

    manual_source = "https://github.com/NVlabs/High-res-disentanglement-datasets"
    label_file: ClassVar[str]

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        from PIL import Image

        numbers, labels = [], []

        def blocks() -> Iterator[np.ndarray]:
            for name, content in archive_members(paths[0]):
                if name.name == self.label_file:
                    labels.append(np.load(io.BytesIO(content)))
                elif _is_picture(name):
                    numbers.append(int(name.stem))
                    picture = Image.open(io.BytesIO(content)).convert("RGB")
                    yield np.asarray(picture.resize((64, 64), Image.Resampling.BICUBIC))[None]

        self._write(folder, blocks(), progress)
        contents = self.contents()
        if not labels or sorted(numbers) != list(range(len(contents))):
            raise DataError(f"{paths[0]} lacks {self.label_file}, or some of its numbered images.")
        factors = np.stack([ranks(column) for column in labels[0].T], axis=1)
        order = np.lexsort(factors.T[::-1])
        if not np.array_equal(factors[order], grid_factors(contents.factor_sizes)):
            raise DataError(f"The labels in {paths[0]} are not the grid of {contents.name}.")
        np.save(folder / "order.npy", np.argsort(numbers)[order])

    def _open(self) -> tuple[np.ndarray, Reader]:
        images, order = (read_array(self.cache(), name) for name in ("images", "order"))
        return self._factors(), lambda rows: images[order[rows]]


def _is_picture(name: PurePosixPath) -> bool:
    return name.parent.name == "images" and name.suffix == ".png" and name.stem.isdigit()


class Falcor3D(_NumberedPictures):
    """Renderings of a living room, with a moving light and camera.

    The set is by Nie et al. (2020) of NVIDIA, under CC BY 4.0. You download `Falcor3D_down128.zip`
    yourself, and its 128 × 128 images are resized bicubically. No hash is known, so only the
    archive's layout and its grid of labels are checked.
    """

    label_file = "train-rec.labels"

    def contents(self) -> Contents:
        moving = {f"{thing}_{axis}": 6 for thing in ("lighting", "camera") for axis in "xyz"}
        return Contents(
            "falcor3d",
            (64, 64, 3),
            {"lighting_intensity": 5} | moving,
            test_size=30_000,
            default_pair=("lighting_x", "camera_x"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        others = ("Falcor3D_down128.tar.gz", "Falcor3D_down128.tar")
        return (OfficialFile("Falcor3D_down128.zip", None, (), others),)


class Isaac3D(_NumberedPictures):
    """Renderings of a robot arm that holds an object in a kitchen.

    The set is by Nie et al. (2020) of NVIDIA, under CC BY 4.0. You download `Isaac3D_down128.zip`
    yourself, and its 128 × 128 images are resized bicubically. No hash is known, so only the
    archive's layout and its grid of labels are checked.
    """

    label_file = "labels.npy"

    def contents(self) -> Contents:
        return Contents(
            "isaac3d",
            (64, 64, 3),
            {"shape": 3, "robot_x": 8, "robot_y": 5, "camera_height": 4, "scale": 4}
            | {"lighting_intensity": 4, "lighting_y": 6, "object_color": 4, "wall_color": 4},
            test_size=50_000,
            train_size=200_000,
            categorical=("shape",),
            default_pair=("robot_x", "scale"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return (OfficialFile("Isaac3D_down128.zip", None, (), ("Isaac3D_down128.tar.gz",)),)
