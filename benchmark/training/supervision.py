"""The rows of a run's steps, where a method asks for pairs or for labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from disbench.base.factors import UNKNOWN
from disbench.datasets import DataError, Dataset, Split
from disbench.datasets.pairs import Pairing, PairSampler
from disbench.models import Method

_LABELLED = 99  # the stream that chooses the labelled rows; the feed has the low numbers


def pairing_of(settings: Any) -> Pairing:
    return Pairing(
        settings.pairing, settings.changed, settings.step_rate, settings.changing_categories
    )


@dataclass(frozen=True, eq=False)
class Supervision:
    """One run's source of pairs, and its labelled rows. Either may be absent."""

    pairs: PairSampler | None = None
    labelled: np.ndarray | None = None

    @classmethod
    def of(
        cls, model: Method, seed: int, dataset: Dataset, split: Split, shared: dict | None = None
    ) -> "Supervision":
        """Runs that are given one `shared` dict build each of their samplers once."""
        shared, pairs, labelled = {} if shared is None else shared, None, None
        if model.setup.pairs:
            if (key := (split, pairing_of(model.settings))) not in shared:
                shared[key] = PairSampler(dataset, *key)
            pairs = shared[key]
        if model.setup.labels:
            rows, wanted = np.unique(split.train), model.settings.labelled_rows
            rows = rows[(dataset.factors[rows] != UNKNOWN).any(axis=1)]
            if len(rows) < wanted:
                raise DataError(
                    f"labelled_rows is {wanted:,}, but {len(rows):,} training rows have labels."
                )
            # In proportion to how often the regime drew them.
            counts = np.bincount(split.train, minlength=len(dataset))[rows]
            rng = np.random.default_rng([seed, _LABELLED])
            labelled = rng.choice(rows, wanted, replace=False, p=counts / counts.sum())
        return cls(pairs, labelled)

    def rows(self, train: np.ndarray) -> np.ndarray:
        """All the rows that the run can be fed."""
        return np.concatenate([train, self.pairs.rows]) if self.pairs else train

    def draw(
        self, train: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        """For [steps, B]: each step's rows, then their partners, then its labelled rows."""
        if self.pairs:
            parts = [rows.reshape(shape) for rows in self.pairs.draw(shape[0] * shape[1], rng)]
        else:
            parts = [rng.choice(train, shape)]
        if self.labelled is not None:
            parts.append(rng.choice(self.labelled, shape))
        return np.concatenate(parts, axis=1)


NONE = Supervision()
