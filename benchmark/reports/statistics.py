"""The statistics of the reports, as pure functions on arrays. NaN marks what is not defined."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.95
RESAMPLES = 4000
FEWEST_RANKED = 4
"""Fisher's interval needs n − 3 > 0."""

_Z = float(special.ndtri((1 + LEVEL) / 2))


class Estimate(NamedTuple):
    """A mean over repeats. Its 95% interval is mean ± margin."""

    n: int
    mean: float
    error: float  # the standard error
    margin: float


@lru_cache(maxsize=8)
def _resampling_weights(n: int) -> np.ndarray:
    """[RESAMPLES, n]. Seeded, so the same scores always give the same interval."""
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES) / n


def estimate(values: np.ndarray) -> Estimate:
    """The mean of the [n] values that are not NaN, with a symmetric bootstrap interval.

    The 95% quantile of |resampled mean − mean| is too small for few values, since resampling
    divides by n and not n − 1, and takes the spread as known. It is therefore widened by
    sqrt(n / (n − 1)) t_{n−1} / z, which tends to 1.
    """
    values = np.sort(values[~np.isnan(values)])
    n = len(values)
    if n < 2:
        return Estimate(n, float(values[0]) if n else np.nan, np.nan, np.nan)
    if values[0] == values[-1]:
        return Estimate(n, float(values[0]), 0.0, 0.0)
    mean, rank = values.mean(), int(LEVEL * RESAMPLES)
    reach = np.partition(np.abs(_resampling_weights(n) @ (values - mean)), rank)[rank]
    widening = np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, (1 + LEVEL) / 2) / _Z
    return Estimate(n, float(mean), float(values.std(ddof=1) / n**0.5), float(reach * widening))


class Difference(NamedTuple):
    """A difference of means from `n` seeds, the margin of its 95% t interval, and a two-sided p."""

    n: int
    mean: float
    margin: float = np.nan
    p: float = np.nan


def _t_test(n: int, mean: float, error: float, freedom: float) -> Difference:
    if error == 0:
        return Difference(n, mean, 0.0, float(mean == 0))
    margin = special.stdtrit(freedom, (1 + LEVEL) / 2) * error
    return Difference(n, mean, float(margin), float(2 * special.stdtr(freedom, -abs(mean) / error)))


def _welch(a: Estimate, b: Estimate) -> Difference:
    if (n := min(a.n, b.n)) < 2:
        return Difference(n, a.mean - b.mean)
    variance = a.error**2 + b.error**2
    freedom = variance and variance**2 / (a.error**4 / (a.n - 1) + b.error**4 / (b.n - 1))
    return _t_test(n, a.mean - b.mean, variance**0.5, freedom)


def welch_p(a: Estimate, b: Estimate) -> float:
    """The two-sided p-value of Welch's test for equal means."""
    return _welch(a, b).p


def two_samples(first: np.ndarray, second: np.ndarray) -> Difference:
    return _welch(estimate(first), estimate(second))


def one_sample(differences: np.ndarray) -> Difference:
    n, mean, error, _ = estimate(differences)
    return _t_test(n, mean, error, n - 1) if n > 1 else Difference(n, mean)


def holm(p: np.ndarray) -> np.ndarray:
    """[M] p-values, corrected so that the chance of any false finding stays within the level."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


class Correlations(NamedTuple):
    """Arrays of one shape, with an entry for each pair of scores."""

    rho: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray

    @property
    def clear(self) -> np.ndarray:
        """Where the interval excludes 0."""
        return (self.low > 0) | (self.high < 0)


def _centred_ranks(levels: np.ndarray) -> np.ndarray:
    """The ranks of [N] non-negative integers minus their mean. Ties share their mean rank."""
    counts = np.bincount(levels)
    return (counts.cumsum() - (counts + len(levels)) / 2)[levels]


def spearman(values: np.ndarray) -> Correlations:
    """Rank correlations of the columns of [N, M], each pair over the rows that have both.

    The interval is Fisher's, with the variance (1 + ρ² / 2) / (n − 3) of Bonett and Wright (2000).
    That would have no width at ρ = ±1, so there it starts from the next value that n ranks allow.
    """
    present = ~np.isnan(values.T)
    n = (present.astype(float) @ present.T).astype(int)
    # Each column is sorted once. pandas sorts again for every pair with a missing value.
    levels = [np.unique(column, return_inverse=True)[1] for column in values.T]
    rho = np.full(n.shape, np.nan)
    for i, j in zip(*np.nonzero(np.triu(n >= FEWEST_RANKED)), strict=True):
        both = present[i] & present[j]
        a, b = _centred_ranks(levels[i][both]), _centred_ranks(levels[j][both])
        if spread := np.sqrt((a @ a) * (b @ b)):
            rho[i, j] = rho[j, i] = np.clip(a @ b / spread, -1, 1)
    count = np.maximum(n, FEWEST_RANKED).astype(float)
    nearest = 1 - np.maximum(12 / (count**3 - count), 1e-12)
    z, reach = np.arctanh(rho.clip(-nearest, nearest)), _Z * np.sqrt((1 + rho**2 / 2) / (count - 3))
    return Correlations(
        rho, np.minimum(np.tanh(z - reach), rho), np.maximum(np.tanh(z + reach), rho), n
    )


def expected_best(values: np.ndarray) -> np.ndarray:
    """[N]: the expected largest of 1 to N draws with replacement from the [N] values.

    Dodge et al. (2019).
    """
    below = np.arange(len(values) + 1) / len(values)
    ordered = np.sort(values)
    return np.array([np.diff(below**n) @ ordered for n in range(1, len(values) + 1)])


def pareto_front(points: np.ndarray) -> np.ndarray:
    """Which of [N, 2] points no other matches in both and beats in one. Higher is better."""
    return np.array(
        [not ((points >= p).all(1) & (points > p).any(1)).any() for p in points], dtype=bool
    )


def variance_shares(
    values: np.ndarray, methods: np.ndarray, settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Nested analysis of variance of [N] values: method, setting within method, and the rest.

    Returns the three shares of the sum of squares, and their degrees of freedom.
    """
    series = pd.Series(values)
    by_method, by_setting = series.groupby(methods), series.groupby([methods, settings])
    fits = [values.mean(), by_method.transform("mean"), by_setting.transform("mean"), values]
    squares = np.array([np.sum((fits[i + 1] - fits[i]) ** 2) for i in range(3)])
    freedom = np.diff([1, by_method.ngroups, by_setting.ngroups, len(values)])
    return squares / squares.sum() if np.ptp(values) > 0 else np.full(3, np.nan), freedom


def unit_ranks(codes: np.ndarray) -> np.ndarray:
    """[N, D] ranks with zero mean and unit length, whose dot products are Spearman's ρ."""
    ranks = np.empty(codes.shape)
    for j, column in enumerate(codes.T):
        ranks[:, j] = _centred_ranks(np.unique(column, return_inverse=True)[1])
    length = np.linalg.norm(ranks, axis=0)
    return ranks / np.where(length > 0, length, 1)


def udr(ranks: list[np.ndarray]) -> np.ndarray:
    """Unsupervised disentanglement ranking (Duan et al. 2020) of two or more seeds of a setting.

    Each seed gives the `unit_ranks` [N, D_i] of its informative latents on the same rows. With R
    the absolute correlations of two seeds, the pair scores the mean of max(R)² / sum(R) over
    rows, averaged with that over columns. A seed scores its median over partners.
    """

    def one_way(r: np.ndarray) -> float:
        return np.mean(r.max(axis=1) ** 2 / np.maximum(r.sum(axis=1), 1e-12)) if r.size else 0.0

    pairs = np.full((len(ranks), len(ranks)), np.nan)
    for i, j in zip(*np.triu_indices(len(ranks), 1), strict=True):
        r = np.abs(ranks[i].T @ ranks[j])
        pairs[i, j] = pairs[j, i] = (one_way(r) + one_way(r.T)) / 2
    return np.nanmedian(pairs, axis=1)


def representative(values: np.ndarray) -> int:
    """The row of [N, M] that is typical of the better half by column 0, where higher is better.

    Stühmer et al. (2020), appendix A.5: the row of that half that is nearest to the half's mean,
    with each column in units of its standard deviation there.
    """
    upper = np.flatnonzero(values[:, 0] >= np.median(values[:, 0]))
    upper = upper[np.argsort(-values[upper, 0], kind="stable")]  # so a tie goes to the better run
    half = values[upper]
    spread = np.where(np.ptp(half, axis=0) > 0, half.std(axis=0), np.inf)
    return int(upper[(((half - half.mean(axis=0)) / spread) ** 2).sum(axis=1).round(9).argmin()])
