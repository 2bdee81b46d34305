"""The interventional robustness score."""

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import equal_width_bins, varies
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import ALL_CONSTANT, SupervisedMetric


def _distances(rows: np.ndarray, units: list[list[int]]) -> np.ndarray:
    """[units, n] distances from the mean of these [n, D] rows."""
    squares = np.square(rows - rows.mean(axis=0)).T
    return np.sqrt([squares[unit].sum(axis=0) for unit in units])


class Irs(SupervisedMetric):
    """Interventional robustness: how little a latent moves while its factor is held fixed.

    Suter et al. (2019), as in disentanglement_lib. E_jk is the mean over the values of factor k
    of a quantile of latent j's distance from its group's mean, and m_j its largest distance from
    its overall mean. The matrix [D, K] is 1 − E_jk / m_j, and the score is the mean of its row
    maxima, weighted by m_j. A block's distances are Euclidean.
    """

    needs = ()
    by_factor = True
    checks = (diagnostics.outliers, diagnostics.unrelated_codes)

    quantile: float = Field(0.99, gt=0, le=1)
    factor_bins: int = Field(20, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        live = varies(sample.codes)
        if not live.any():
            raise NotApplicable(ALL_CONSTANT)
        codes, units = sample.codes * live, sample.units
        reach = _distances(codes, units).max(axis=1)
        moving = reach > 0
        matrix = np.zeros((len(units), sample.labels.shape[1]))
        for k, values in enumerate(sample.labels.T):
            # Neighbouring labels of an unordered factor have nothing in common to bin by.
            groups = (
                values if k in sample.categorical else equal_width_bins(values, self.factor_bins)
            )
            spreads = [
                np.quantile(_distances(codes[groups == group], units), self.quantile, axis=1)
                for group in np.unique(groups)
            ]
            matrix[moving, k] = 1 - np.mean(spreads, axis=0)[moving] / reach[moving]
        return self.join(sample, Result({}, matrix))

    def join(self, sample: Sample, columns: Result) -> Result:
        matrix = np.asarray(columns.matrix)
        reach = _distances(sample.codes * varies(sample.codes), sample.units).max(axis=1)
        return Result(float(np.average(matrix.max(axis=1), weights=reach)), matrix)
