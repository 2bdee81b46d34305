"""How many seeds a t-test needs, as pure functions on arrays."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from disbench.reports.statistics import LEVEL

POWER = 0.8
MOST_SEEDS = 10_000


class Spread(NamedTuple):
    """The standard deviation of one seed's difference, and how well it is known."""

    deviation: float
    freedom: float  # of that estimate
    freedom_per_seed: float  # that a further seed adds to the test: 1 if paired, and up to 2

    def interval(self) -> tuple[float, float]:
        """The 95% chi-squared interval of the deviation."""
        low, high = special.chdtri(self.freedom, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        scaled = self.deviation * self.freedom**0.5
        return scaled / low**0.5, scaled / high**0.5


def spread_of(samples: Sequence[np.ndarray]) -> Spread | None:
    """Of one sample of differences, or of the difference of two independent samples.

    The degrees of freedom are Satterthwaite's. None if a sample is single, or nothing varies.
    """
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2 or not any(np.ptp(sample) for sample in samples):
        return None
    variances = np.array([sample.var(ddof=1) for sample in samples])
    squares = (variances / variances.sum()) ** 2
    return Spread(variances.sum() ** 0.5, 1 / (squares / (sizes - 1)).sum(), 1 / squares.sum())


def power_of(seeds: int, effect: float, freedom_per_seed: float, alpha: float) -> float:
    """The chance that a two-sided t-test finds a difference of `effect` deviations."""
    freedom = (seeds - 1) * freedom_per_seed
    critical = special.stdtrit(freedom, 1 - alpha / 2)
    # SciPy gives NaN where the chance of a miss underflows.
    return 1 - float(np.nan_to_num(special.nctdtr(freedom, effect * seeds**0.5, critical)))


def seeds_needed(effect: float, freedom_per_seed: float, alpha: float = 1 - LEVEL) -> float:
    """The fewest seeds of each model that have `POWER`, or infinity if over `MOST_SEEDS`."""
    counts = range(2, MOST_SEEDS + 1)
    found = bisect_left(counts, POWER, key=lambda n: power_of(n, effect, freedom_per_seed, alpha))
    return counts[found] if found < len(counts) else np.inf
