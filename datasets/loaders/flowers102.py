"""Oxford Flowers 102 (Nilsback and Zisserman, 2008)."""

from pathlib import Path

import numpy as np

from disbench.datasets.archives import tar_members, thumbnail
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents

_LOCATION = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102/"
_SHA256 = {
    "102flowers.tgz": "2d01ecc807db462958cfe3d92f57a8c252b4abd240eb955770201e45f783b246",
    "imagelabels.mat": "4903e94206bac23bf772aadf06451916df56b58fc483a62db32a97b82656651d",
}


class Flowers102(BuiltinData):
    """Photographs of 102 kinds of flower.

    The set is by Nilsback and Zisserman (2008), who state no licence. The central square of each
    image is resized with a Lanczos filter. The test rows are drawn at random, because the official
    split trains on only 1,020 images.
    """

    def contents(self) -> Contents:
        # The makers' split trains on just 1,020 images, so the test rows are drawn at random.
        return Contents(
            "flowers102",
            (64, 64, 3),
            {"class": 102},
            test_size=1_500,
            categorical=("class",),
            rows=8_189,
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return tuple(
            OfficialFile(name, _LOCATION, (f"sha256:{digest}",)) for name, digest in _SHA256.items()
        )

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        from scipy.io import loadmat

        archive, label_file = paths
        labels = loadmat(label_file)["labels"].ravel().astype(np.int64) - 1
        self._write_factors(folder, labels[:, None])
        pictures = {}
        for name, content in tar_members(archive, "jpg"):
            if name.startswith("image_"):
                pictures[name] = thumbnail(content)
                progress("Reading flowers102", len(pictures), len(labels))
        ordered = [pictures[f"image_{row + 1:05}.jpg"] for row in range(len(labels))]
        self._write(folder, [np.stack(ordered)], progress)
