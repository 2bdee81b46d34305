"""A regime of your own. See docs/extending.md."""

import numpy as np

from disbench.datasets import DatasetInfo, Regime


class Left(Regime):
    """Trains only on sprites to the left of `until`."""

    until: int = 24

    def withholds(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray:
        return factors[:, info.factor_names.index("pos_x")] >= self.until
