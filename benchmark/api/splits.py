"""`disbench.load_split`: a study's rows, for a training loop of your own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disbench import datasets
from disbench.base.errors import UsageError, unknown
from disbench.study.load import Given, load_outline
from disbench.study.picking import pick_data, pick_regime

_SPLITS = ("train", "test", "held_out")


class SplitDataset(torch.utils.data.Dataset):
    """Pairs of an image [H, W, C], 0 to 1, and its factors' indices [K].

    `rows` are their numbers in the whole data set. A biased regime repeats some.
    """

    def __init__(self, spec: datasets.DatasetSpec, rows: np.ndarray) -> None:
        self._spec, self._data = spec, spec.load()
        self.rows, self.factors, self.info = rows, self._data.factors[rows], self._data.info

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        images = torch.from_numpy(self._data.images(self.rows[index])) / 255
        factors = torch.tensor(self.factors[index], dtype=torch.int64)
        return (images if factors.ndim > 1 else images[0]), factors

    def __reduce__(self) -> tuple:  # a DataLoader's workers open the files for themselves
        return type(self), (self._spec, self.rows)


def load_split(
    study: Given,
    regime: Any = None,
    split: str = "train",
    *,
    dataset: Any = None,
    profile: str | None = None,
    overrides: Sequence[str] = (),
) -> SplitDataset:
    """Exactly the rows that a study's runs train on, are tested on, or never see (`held_out`).

    Where the study has several, `regime` and `dataset` choose one: by its name, label or class,
    or by a dict such as `{"name": "correlated", "sigma": 0.1}`.
    """
    if split not in _SPLITS:
        raise UsageError(unknown("split", split, _SPLITS))
    outline = load_outline(study, profile, overrides, models_needed=False)
    spec = pick_data(outline, dataset)
    rows = getattr(datasets.split(spec, pick_regime(outline, spec, regime)), split)
    if not len(rows):
        raise UsageError("this regime withholds no rows, so there is no held_out split.")
    return SplitDataset(spec, rows)
