"""CelebA, aligned and cropped (Liu, Luo, Wang and Tang, 2015)."""

import zipfile
from pathlib import Path
from typing import ClassVar

import numpy as np

from disbench.datasets.archives import thumbnail
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.errors import DataError
from disbench.datasets.files import OfficialFile
from disbench.datasets.spec import Contents

_SHA256 = {
    "img_align_celeba.zip": "46fb89443c578308acf364d7d379fe1b9efb793042c0af734b6112e4fd3a8c74",
    "list_attr_celeba.txt": "f0e5da289d5ccf75ffe8811132694922b60f2af59256ed362afa03fefba324d0",
    "list_eval_partition.txt": "fc955bcb3ef8fbdf7d5640d9a8693a8431b5f2ee291a5c1449a1549e7e073fe7",
}
_ATTRIBUTES = """
    5_o_clock_shadow arched_eyebrows attractive bags_under_eyes bald bangs big_lips big_nose
    black_hair blond_hair blurry brown_hair bushy_eyebrows chubby double_chin eyeglasses goatee
    gray_hair heavy_makeup high_cheekbones male mouth_slightly_open mustache narrow_eyes no_beard
    oval_face pale_skin pointy_nose receding_hairline rosy_cheeks sideburns smiling straight_hair
    wavy_hair wearing_earrings wearing_hat wearing_lipstick wearing_necklace wearing_necktie young
"""


class CelebA(BuiltinData):
    """Photographs of faces with 40 binary attributes, with the official split.

    The set is by Liu, Luo, Wang and Tang (2015), for non-commercial research. You download the
    aligned images, the attributes and the partition yourself. The central square of each image is
    resized with a Lanczos filter. The official validation rows are not used. The attributes are
    correlated, and stay so in the test rows.
    """

    # Google Drive answers scripts with a quota page, so no download is attempted.
    manual_source: ClassVar[str] = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"

    def contents(self) -> Contents:
        return Contents(
            "celeba",
            (64, 64, 3),
            dict.fromkeys(_ATTRIBUTES.split(), 2),
            test_size=19_962,
            rows=202_599,
            official_split=(162_770, 19_962),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return tuple(OfficialFile(name, None, (f"sha256:{d}",)) for name, d in _SHA256.items())

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        archive, attribute_file, partition_file = paths
        contents = self.contents()
        _, header, *lines = attribute_file.read_text().strip().splitlines()
        columns = [header.lower().split().index(name) for name in contents.factors]
        signs = {name: list(map(int, values)) for name, *values in map(str.split, lines)}
        part = dict(map(str.split, partition_file.read_text().strip().splitlines()))
        names = sorted(signs, key=lambda name: (part[name], name))  # training first, test last
        parts = list(part.values())
        if (parts.count("0"), parts.count("2")) != contents.official_split:
            raise DataError(f"{partition_file} does not have the official numbers of images.")
        self._write_factors(folder, np.array([signs[name] for name in names])[:, columns] > 0)
        with zipfile.ZipFile(archive) as pictures:
            blocks = (thumbnail(pictures.read(f"img_align_celeba/{name}"))[None] for name in names)
            self._write(folder, blocks, progress)
