"""Color-, Noisy- and Scream-dSprites (Locatello et al., 2019)."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress, read_array, silent
from disbench.datasets.dataset import Dataset, Reader
from disbench.datasets.files import OfficialFile
from disbench.datasets.loaders.dsprites import DSprites
from disbench.datasets.looks import Look
from disbench.datasets.spec import Contents

_PAINTING = OfficialFile(
    "The_Scream.jpg",
    "https://upload.wikimedia.org/wikipedia/commons/f/f4/",
    ("sha256:a9bd171fe0a8da87f90a467e30542be195fb2e2a46d650f5287421869e57d390",),
)


class _Dressed(BuiltinData):
    """The sprites are those of the rendered `dsprites`, whose cache these share."""

    title: ClassVar[str]

    @abstractmethod
    def look(self) -> Look:
        """How a sprite gets its colours."""

    def contents(self) -> Contents:
        return replace(DSprites().contents(), name=self.title, image_shape=(64, 64, 3))

    def files(self) -> tuple[OfficialFile, ...]:
        return ()

    def prepare(self, progress: Progress | None = None) -> None:
        super().prepare(progress)
        DSprites().prepare(progress or silent)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        pass

    def _open(self) -> tuple[np.ndarray, Reader]:
        return DSprites()._open()

    def load(self) -> Dataset:
        dataset = super().load()
        dataset.look = self.look()
        return dataset


class ColorDSprites(_Dressed):
    """The rendered dSprites, with each sprite in a random bright colour.

    This variant is by Locatello et al. (2019). The colour is not a factor. Training draws it anew
    at every step, whereas a scored row always looks the same.
    """

    title = "color_dsprites"

    def look(self) -> Look:
        return Look("color", np.zeros((0, 0, 3), np.float32))


class NoisyDSprites(_Dressed):
    """The rendered dSprites, on a background of uniform coloured noise.

    This variant is by Locatello et al. (2019). Our noise is a random crop of one sheet of
    1,088 × 1,088 pixels. Training draws the crop anew at every step, whereas a scored row always
    looks the same.
    """

    title = "noisy_dsprites"

    def look(self) -> Look:
        """Crops of one sheet of noise stand for fresh noise, which a GPU would have to wait for."""
        return Look("noisy", np.random.RandomState(0).rand(1088, 1088, 3).astype(np.float32))


class ScreamDSprites(_Dressed):
    """The rendered dSprites, in inverted colours on a tinted crop of Munch's The Scream.

    This variant is by Locatello et al. (2019). The painting is in the public domain, and is
    downloaded on first use. Training draws the crop and the tint anew at every step, whereas a
    scored row always looks the same.
    """

    title = "scream_dsprites"

    def files(self) -> tuple[OfficialFile, ...]:
        return (_PAINTING,)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        from PIL import Image, ImageOps

        with Image.open(paths[0]) as painting:
            small = ImageOps.contain(painting.convert("RGB"), (350, 274), Image.Resampling.LANCZOS)
        np.save(folder / "painting.npy", np.asarray(small))

    def look(self) -> Look:
        from PIL import Image

        painting = Image.fromarray(read_array(self.cache(), "painting"))
        size = [round(side * (self.resolution or 64) / 64) for side in painting.size]
        small = painting.resize((size[0], size[1]), Image.Resampling.BOX)
        return Look("scream", np.asarray(small, np.float32) / 255)
