"""MNIST (LeCun, Cortes and Burges), Fashion-MNIST (Xiao, Rasul and Vollgraf), coloured MNIST."""

import colorsys
import dataclasses
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress, read_array
from disbench.datasets.dataset import Reader
from disbench.datasets.errors import DataError
from disbench.datasets.factors import equal_bins
from disbench.datasets.files import OfficialFile, open_unpacked
from disbench.datasets.spec import Contents

_TRAIN, _TEST = 60_000, 10_000
_BINS = _HUES = 10
_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
# In the order of the names: each official .gz file, then its unpacked bytes.
_MNIST_HASHES = (
    (
        "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "md5:6bbc9ace898e44ae57da46a324031adb",
    ),
    (
        "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "md5:a25bea736e30d166cdddb491f175f624",
    ),
    (
        "sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "md5:2646ac647ad5339dbf082846283269ea",
    ),
    (
        "sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        "md5:27ae3e4e09519cfbb04c329615203637",
    ),
)
_FASHION_HASHES = (
    (
        "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "sha256:c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    ),
    (
        "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "sha256:bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
    (
        "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "sha256:5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    ),
    (
        "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        "sha256:0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
)


class _IdxData(BuiltinData):
    """The four IDX files of either set, with the training rows first."""

    location: ClassVar[str]
    hashes: ClassVar[tuple[tuple[str, str], ...]]

    def files(self) -> tuple[OfficialFile, ...]:
        return tuple(
            OfficialFile(
                f"{name}.gz",
                self.location,
                hashes,
                (name, name.replace("-idx", ".idx")),
                any_packing=True,
            )
            for name, hashes in zip(_NAMES, self.hashes, strict=True)
        )

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        train, train_labels, test, test_labels = map(_read_idx, paths)
        if (len(train), len(test)) != self.contents().official_split:
            raise DataError(
                f"The files in {paths[0].parent} hold {len(train):,} training and {len(test):,} "
                "test images, which are not the official numbers."
            )
        self._write_factors(folder, np.concatenate([train_labels, test_labels])[:, None])
        self._write(folder, [train[..., None], test[..., None]], progress)


class FashionMNIST(_IdxData):
    """Grey pictures of clothes, with the official split.

    The set is by Xiao, Rasul and Vollgraf, under the MIT licence, and is used as published.
    """

    location: ClassVar[str] = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    hashes: ClassVar[tuple[tuple[str, str], ...]] = _FASHION_HASHES

    def contents(self) -> Contents:
        return _idx_contents("fashion_mnist", "class")


class MNIST(_IdxData):
    """Handwritten digits, with the official split.

    The set is by LeCun, Cortes and Burges, under CC BY-SA 3.0.

    With `morphology`, it has two more factors, and its default pair is `digit` and `thickness`. The
    factor `thickness` is twice the ink's area divided by its perimeter. The factor `width` is the
    ink's horizontal standard deviation once the slant is removed. Within each digit, both are cut
    into 10 bins of equal count.
    """

    morphology: bool = Field(
        default=False,
        description="Add the factors `thickness` and `width`, which are measured from the pixels.",
    )

    location: ClassVar[str] = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    hashes: ClassVar[tuple[tuple[str, str], ...]] = _MNIST_HASHES

    def contents(self) -> Contents:
        contents = _idx_contents("mnist", "digit")
        if not self.morphology:
            return contents
        factors = contents.factors | {"thickness": _BINS, "width": _BINS}
        return dataclasses.replace(contents, factors=factors, default_pair=("digit", "thickness"))

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        _IdxData._convert(MNIST(), paths, folder, progress)
        images = read_array(folder, "images")[..., 0]
        blocks = (images[i : i + 1024] for i in range(0, len(images), 1024))
        measured = np.concatenate([thickness_and_width(block) for block in blocks])
        # Bins are cut within each digit, because among all digits hardly any 0 is narrow.
        digits = read_array(folder, "factors")[:, 0]
        bins = np.zeros(measured.shape, np.int16)
        for digit in np.unique(digits):
            rows = digits == digit
            bins[rows] = np.column_stack([equal_bins(values, _BINS) for values in measured[rows].T])
        np.save(folder / "morphology.npy", bins)

    def _factors(self) -> np.ndarray:
        digits = super()._factors()
        return (
            np.hstack([digits, read_array(self.cache(), "morphology")])
            if self.morphology
            else digits
        )


class ColoredMNIST(BuiltinData):
    """MNIST's digits in ten hues, on black.

    The hues are 0, 0.1, …, 0.9, which are those of 3D Shapes, as in appendix B of "Unsupervised
    Disentanglement Learning by Intervention". This is neither IRM's nor ReBias's coloured MNIST.
    MNIST's terms apply.

    Row 10 i + c is MNIST's image i in colour c. The test rows use each of MNIST's test images once,
    and training never sees those images in any colour.
    """

    def contents(self) -> Contents:
        return Contents(
            "colored_mnist",
            (28, 28, 3),
            {"digit": 10, "color": _HUES},
            test_size=_TEST,
            train_size=_TRAIN,
            categorical=("digit", "color"),
            default_pair=("digit", "color"),
            rows=(_TRAIN + _TEST) * _HUES,
            official_split=(_TRAIN * _HUES, _TEST),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return MNIST().files()

    def cache(self) -> Path:
        return MNIST().cache()

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        return rows // _HUES

    def partition(self, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """Each test digit appears once, and each class in every colour equally often."""
        self.prepare()
        _, test_size = self.sizes()
        digits = _TRAIN + rng.permutation(_TEST)[:test_size]
        by_class = np.argsort(MNIST()._factors()[digits, 0], kind="stable")
        colors = np.empty(test_size, np.int64)
        colors[by_class] = np.arange(test_size) % _HUES
        return np.arange(_TRAIN * _HUES), rng.permutation(digits * _HUES + colors)

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        MNIST()._convert(paths, folder, progress)

    def _open(self) -> tuple[np.ndarray, Reader]:
        digits, read_grey = MNIST()._open()
        hues = np.array([colorsys.hsv_to_rgb(c / _HUES, 1, 1) for c in range(_HUES)])
        palette = np.rint(hues[:, None] * np.arange(256)[:, None]).astype(np.uint8).reshape(-1, 3)

        def read(rows: np.ndarray) -> np.ndarray:
            grey = read_grey(rows // _HUES)[..., 0]
            return palette.take(256 * (rows % _HUES)[:, None, None] + grey, axis=0)

        colors = np.tile(np.arange(_HUES), len(digits))
        return np.column_stack([digits.repeat(_HUES), colors]), read


def thickness_and_width(images: np.ndarray) -> np.ndarray:
    """uint8 [n, H, W] to [n, 2], in pixels.

    Thickness is 2 · area / perimeter, which is exact for a long stroke. Width is the ink's
    horizontal standard deviation once the slant is taken out, so that a slanted 1 is narrow.
    """
    ink = images / 255
    area = ink.sum(axis=(1, 2)) + 1e-9
    perimeter = np.hypot(*np.gradient(ink, axis=(1, 2))).sum(axis=(1, 2)) + 1e-9
    y, x = np.indices(images.shape[1:])
    mx, my, xx, xy, yy = (np.tensordot(ink, m) / area for m in (x, y, x * x, x * y, y * y))
    upright = xx - mx**2 - (xy - mx * my) ** 2 / (yy - my**2 + 1e-9)
    return np.column_stack([2 * area / perimeter, np.sqrt(upright.clip(min=0))])


def _idx_contents(name: str, factor: str) -> Contents:
    return Contents(
        name,
        (28, 28, 1),
        {factor: 10},
        test_size=_TEST,
        categorical=(factor,),
        rows=_TRAIN + _TEST,
        official_split=(_TRAIN, _TEST),
    )


def _read_idx(path: Path) -> np.ndarray:
    with open_unpacked(path) as file:
        magic = file.read(4)
        if magic not in (b"\0\0\x08\x01", b"\0\0\x08\x03"):
            raise DataError(f"{path} is not an IDX file of images or labels.")
        shape = np.frombuffer(file.read(4 * magic[3]), ">i4")
        return np.frombuffer(file.read(), np.uint8).reshape(shape)
