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
    """Interventional robustness (IRS): how little a latent moves while its factor is held fixed.

    Rows are grouped by the value of a factor (Suter et al. 2019). Let E be a high quantile of a
    latent's distance from its group's mean, averaged over the groups. Let m be the latent's largest
    distance from its overall mean. The matrix holds 1 − E / m for each latent and factor. The score
    is each latent's largest entry, averaged with m as the weight. A block's distances are
    Euclidean.

    Scores compare with disentanglement_lib's. That library also bins categorical factors, which
    makes a difference only beyond 20 classes.

    Noise scores well above 0, outliers raise the score, and a factor that no latent holds costs
    nothing.
    """

    needs = ()
    by_factor = True
    checks = (diagnostics.outliers, diagnostics.unrelated_codes)

    quantile: float = Field(0.99, gt=0, le=1)
    """The quantile of the distances within a group. 1 takes the largest."""
    factor_bins: int = Field(20, ge=2, le=10_000)
    """The number of bins of equal width by which an ordered factor groups the rows."""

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
