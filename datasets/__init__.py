"""Data sets and regimes. See docs/data.md."""

from disbench.datasets.catalog import DATASETS, load_dataset
from disbench.datasets.dataset import Dataset, DatasetInfo
from disbench.datasets.errors import DataError
from disbench.datasets.generalisation import PRESETS
from disbench.datasets.generated import GeneratedData
from disbench.datasets.loaders.user import UserData
from disbench.datasets.regimes import REGIMES, Regime
from disbench.datasets.spec import DatasetSpec
from disbench.datasets.splits import Split, split

REGIMES.update(PRESETS)

__all__ = [
    "DATASETS",
    "REGIMES",
    "DataError",
    "Dataset",
    "DatasetInfo",
    "DatasetSpec",
    "GeneratedData",
    "Regime",
    "Split",
    "UserData",
    "load_dataset",
    "split",
]
