"""The three out-of-distribution splits of Schott et al. (2022), for any set's ordered factors.

Their own values are only in their files. These follow the paper's rules, and its share of rows.
"""

from abc import abstractmethod
from collections.abc import Collection
from typing import Self

import numpy as np
from pydantic import Field

from disbench.base.errors import unknown
from disbench.base.text import known_name
from disbench.datasets.dataset import DatasetInfo
from disbench.datasets.errors import DataError
from disbench.datasets.regimes import Regime

_FEWEST_VALUES = 3


class _Preset(Regime):
    factors: tuple[str, ...] | None = Field(
        default=None,
        min_length=1,
        description="The factors whose values are withheld. By default all the ordered ones with "
        "3 values or more.",
    )
    train_share: float = Field(
        default=0.3,
        gt=0,
        lt=1,
        description="Roughly the share of the grid of factors that is left to train on.",
    )

    def resolve(self, info: DatasetInfo) -> Self:
        names, sizes = info.factor_names, info.factor_sizes
        able = [
            n
            for k, n in enumerate(names)
            if k not in info.categorical and sizes[k] >= _FEWEST_VALUES
        ]
        chosen = [known_name(name, able) for name in self.factors or able]
        if strays := [name for name in chosen if name not in able]:
            raise DataError(
                unknown("ordered factor of 3 values or more", strays[0], able), "factors"
            )
        if len(set(chosen)) < (fewest := self._allowed() + 1):
            raise DataError(
                f"This regime needs {fewest} or more ordered factors of 3 values or more."
            )
        return self.model_copy(update={"factors": tuple(n for n in names if n in chosen)})

    def labels_needed(self, info: DatasetInfo) -> Collection[str]:
        return self.factors or ()

    def _allowed(self) -> int:
        """How many factors of a training row may have a marked value."""
        return 0

    @abstractmethod
    def _marked(self, size: int, count: int) -> np.ndarray:
        """Which `count` of a factor's values are marked."""

    def withholds(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray:
        from scipy.optimize import brentq
        from scipy.stats import binom

        columns = [info.factor_names.index(name) for name in self.factors or ()]
        share = brentq(
            lambda p: binom.cdf(self._allowed(), len(columns), p) - self.train_share, 0, 1
        )
        marks = np.zeros(len(factors), int)
        for k in columns:
            size = info.factor_sizes[k]
            marks += np.isin(factors[:, k], self._marked(size, max(1, round(share * size))))
        return marks > self._allowed()


class Interpolation(_Preset):
    """Some evenly spaced inner values of each factor never occur in training.

    This follows the rule of Schott et al. (2022), but not their exact values. The training rows are
    drawn uniformly from those that are left.
    """

    def _marked(self, size: int, count: int) -> np.ndarray:
        return np.rint(np.linspace(0, size - 1, min(count, size - 2) + 2)[1:-1])


class Extrapolation(_Preset):
    """The highest values of each factor never occur in training.

    This follows the rule of Schott et al. (2022), but not their exact values. The training rows are
    drawn uniformly from those that are left.
    """

    def _marked(self, size: int, count: int) -> np.ndarray:
        return np.arange(max(2, size - count), size)


class Composition(_Preset):
    """Every value occurs in training, but at most one factor of a row is outside its low range.

    This follows the rule of Schott et al. (2022), but not their exact values. The training rows are
    drawn uniformly from those that are left.
    """

    def _allowed(self) -> int:
        return 1

    def _marked(self, size: int, count: int) -> np.ndarray:
        return np.arange(max(1, size - count), size)


PRESETS: dict[str, type[Regime]] = {
    "interpolation": Interpolation,
    "extrapolation": Extrapolation,
    "composition": Composition,
}
