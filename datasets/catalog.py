"""Data sets by name."""

import os
from typing import Any

from disbench.datasets.dataset import Dataset
from disbench.datasets.errors import DataError, suggest
from disbench.datasets.loaders.dsprites import DSprites
from disbench.datasets.spec import DatasetSpec

DATASETS: dict[str, type[DatasetSpec]] = {
    "dsprites": DSprites,
}


def load_dataset(name_or_path: str | os.PathLike[str], **settings: Any) -> Dataset:
    if name_or_path not in DATASETS:
        raise DataError(
            f"Unknown data set '{name_or_path}'. {suggest(str(name_or_path), DATASETS)}"
        )
    return DATASETS[str(name_or_path)](**settings).load()
