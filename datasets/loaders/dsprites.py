"""dSprites (Matthey, Higgins, Hassabis and Lerchner, 2017)."""

from typing import Literal

import numpy as np

from disbench.datasets.cache import (
    Progress,
    build_once,
    data_home,
    read_array,
    silent,
    write_images,
)
from disbench.datasets.dataset import Reader, grid_factors
from disbench.datasets.renderer import render_packed
from disbench.datasets.spec import Contents, DatasetSpec


class DSprites(DatasetSpec):
    """White shapes on black, 737,280 of them; rendered here, so nothing is downloaded."""

    source: Literal["rendered"] = "rendered"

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

    def fingerprint(self) -> str:
        return "dsprites/rendered-v1"

    def prepare(self, progress: Progress | None = None) -> None:
        shape = (len(self.contents()), 64, 8)
        build_once(
            data_home() / self.fingerprint(),
            lambda folder: write_images(
                folder, render_packed(), shape, "Rendering dsprites", progress or silent
            ),
        )

    def _open(self) -> tuple[np.ndarray, Reader]:
        packed = read_array(data_home() / self.fingerprint(), "images")

        def read(rows: np.ndarray) -> np.ndarray:
            return (np.unpackbits(packed[rows]) * np.uint8(255)).reshape(-1, 64, 64, 1)

        return grid_factors(self.contents().factor_sizes), read
