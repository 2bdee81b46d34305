"""SmallNORB (LeCun, Huang and Bottou, 2004)."""

from pathlib import Path

import numpy as np

from disbench.base.factors import ranks
from disbench.datasets.builtin import BuiltinData
from disbench.datasets.cache import Progress
from disbench.datasets.errors import DataError
from disbench.datasets.files import OfficialFile, open_unpacked
from disbench.datasets.resize import area_resize
from disbench.datasets.spec import Contents

_LOCATION = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/"
_TRAINING = "smallnorb-5x46789x9x18x6x2x96x96-training"
_TESTING = "smallnorb-5x01235x9x18x6x2x96x96-testing"
_SHA256 = {
    f"{_TRAINING}-dat": "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
    f"{_TRAINING}-cat": "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa",
    f"{_TRAINING}-info": "de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32",
    f"{_TESTING}-dat": "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
    f"{_TESTING}-cat": "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff",
    f"{_TESTING}-info": "16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2",
}
_DTYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}


class SmallNORB(BuiltinData):
    """Grey photographs of 50 toys.

    The set is by LeCun, Huang and Bottou (2004), for use in research. Its two official splits are
    merged into one grid. We take the first camera's images, and resize them by area averaging. By
    default, metrics do not score the factor `instance`, because its numbers mean different toys in
    each category.
    """

    def contents(self) -> Contents:
        return Contents(
            "smallnorb",
            (64, 64, 1),
            {"category": 5, "instance": 10, "elevation": 9, "azimuth": 18, "lighting": 6},
            test_size=10_000,
            categorical=("category", "instance", "lighting"),
            default_pair=("elevation", "azimuth"),
        )

    def files(self) -> tuple[OfficialFile, ...]:
        return tuple(
            OfficialFile(f"{stem}.mat.gz", _LOCATION, (f"sha256:{digest}",), (f"{stem}.mat",))
            for stem, digest in _SHA256.items()
        )

    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        images, labels = [], []
        for pairs, category, details in (paths[:3], paths[3:]):
            first_camera = _read_matrix(pairs)[:, 0, :, :, None]
            blocks = (first_camera[i : i + 256] for i in range(0, len(first_camera), 256))
            images += [area_resize(block, 64, 64) for block in blocks]
            labels.append(np.column_stack([_read_matrix(category), _read_matrix(details)]))
        # Ranks undo the azimuth's steps of 2. The rows come in no order of the factors.
        factors = np.column_stack([ranks(values) for values in np.concatenate(labels).T])
        order = np.lexsort(factors.T[::-1])
        if not np.array_equal(factors[order], self._factors()):
            raise DataError(f"The files in {paths[0].parent} do not make up SmallNORB's full grid.")
        self._write(folder, [np.concatenate(images)[order]], progress)


def _read_matrix(path: Path) -> np.ndarray:
    """NORB's own binary format, which is not MATLAB's despite the suffix."""
    with open_unpacked(path) as file:
        magic, ndim = np.frombuffer(file.read(8), "<i4").tolist()
        shape = np.frombuffer(file.read(4 * max(3, ndim)), "<i4")[:ndim]
        return np.frombuffer(file.read(), _DTYPES[magic]).reshape(shape)
