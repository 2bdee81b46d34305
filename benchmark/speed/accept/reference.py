"""The runs that the checks train, both in the engine and in the plain loop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from disbench.datasets import Dataset, DatasetSpec, Split
from disbench.models import ARCHITECTURES, METHODS
from disbench.training.checkpoint import Checkpoint
from disbench.training.setup import make_setup
from disbench.training.supervision import Supervision
from disbench.training.trainer import Member, build_model


@dataclass(frozen=True)
class Runs:
    """Runs of one built-in method, on some rows of a data set."""

    method: str
    data: DatasetSpec
    rows: np.ndarray
    batch_size: int
    steps: int
    settings: dict[str, Any]

    def member(self, seed: int, resume: Checkpoint | None = None) -> Member:
        """Runs differ in their learning rate too, so that one run's cannot pass for another's."""
        method = METHODS[self.method]
        known = {k: v for k, v in self.settings.items() if k in method.Settings.model_fields}
        known["lr"] = method.Settings.model_fields["lr"].default * (1 + seed // 16 / 2)
        settings = method.Settings(**known).resolve(self.data.info().factor_names)
        params = {"batch_size": self.batch_size, "steps": self.steps}
        setup = make_setup(ARCHITECTURES[settings.architecture](), self.data, params)
        model, split = build_model(method, settings, setup, seed), self._split
        supervision = Supervision.of(model, seed, self._dataset, split)
        return Member(model, seed, self.rows, resume, supervision)

    @cached_property
    def _dataset(self) -> Dataset:
        return self.data.load()

    @property
    def _split(self) -> Split:
        return Split(self.rows, self.rows[:0], self.rows[:0], {})
