"""`disbench.load_split`: a study's rows, for a training loop of your own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disbench import datasets
from disbench.base.errors import UsageError, unknown
from disbench.models import as_floats
from disbench.study.load import Given, load_outline
from disbench.study.picking import pick_data, pick_regime

_SPLITS = ("train", "test", "held_out")


class SplitDataset(torch.utils.data.Dataset):
    """What `load_split` returns. Each item is an image [H, W, C] and its factors' indices [K].

    Pixels lie between 0 and 1. The attribute `rows` has the items' numbers in the whole data set,
    some of which a biased regime repeats. Vectors are scaled as they are for the study's runs, and
    the attribute `scaling` does the same to other vectors.
    """

    def __init__(
        self, spec: datasets.DatasetSpec, rows: np.ndarray, train: np.ndarray | None = None
    ) -> None:
        self._spec, self._train = spec, rows if train is None else train
        self._data = spec.load().fitted_to(self._train)
        self.scaling = self._data.scaling
        self.rows, self.factors, self.info = rows, self._data.factors[rows], self._data.info

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        images = as_floats(torch.from_numpy(self._data.images(self.rows[index])), torch.float32)
        factors = torch.tensor(self.factors[index], dtype=torch.int64)
        return (images if factors.ndim > 1 else images[0]), factors

    def __reduce__(self) -> tuple:  # a DataLoader's workers open the files for themselves
        return type(self), (self._spec, self.rows, self._train)


def load_split(
    study: Given,
    regime: Any = None,
    split: str = "train",
    *,
    dataset: Any = None,
    profile: str | None = None,
    overrides: Sequence[str] = (),
) -> SplitDataset:
    """Return exactly the rows of one split of a study, as a torch `Dataset`.

    `split` is `"train"`, `"test"`, or `"held_out"` for the test rows whose combinations of factors
    the regime withheld. Where the study has several regimes or data sets, `regime` and `dataset`
    choose one by its name, label or class, or by a dict such as `{"name": "correlated", "sigma":
    0.1}`.
    """
    if split not in _SPLITS:
        raise UsageError(unknown("split", split, _SPLITS))
    outline = load_outline(study, profile, overrides, models_needed=False)
    spec = pick_data(outline, dataset)
    drawn = datasets.split(spec, pick_regime(outline, spec, regime))
    rows = getattr(drawn, split)
    if not len(rows):
        raise UsageError("this regime withholds no rows, so there is no held_out split.")
    return SplitDataset(spec, rows, drawn.train)
