"""A data set and a regime become row numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from disbench.base.factors import UNKNOWN
from disbench.datasets.dataset import DatasetInfo
from disbench.datasets.errors import DataError
from disbench.datasets.regimes import Pair, Regime
from disbench.datasets.spec import DatasetSpec

_LARGEST_TABLE = 10_000  # cells; the summary is stored with every run


class Candidates(NamedTuple):
    """The rows that a regime could train on, among which a pair's partner is drawn.

    `log_weights` say how much it favours each one's factors, of which only the `tied` matter.
    """

    rows: np.ndarray
    log_weights: np.ndarray | None
    tied: Collection[str]


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers into the data set.

    `train` always has `train_size` rows, and may repeat some. `test` is the same for every
    regime, in random order. `held_out` is the part of `test` whose combinations the regime
    withheld from training. `summary` describes the rows as drawn, in JSON values.
    """

    train: np.ndarray
    test: np.ndarray
    held_out: np.ndarray
    summary: dict[str, Any]
    candidates: Candidates | None = None


def split(spec: DatasetSpec, regime: Regime, factors: np.ndarray | None = None) -> Split:
    """Hold out the test rows, then draw the training rows. Only `split_seed` seeds this.

    The data is loaded, unless its `factors` [N, K] are given.
    """
    regime = regime.resolve(info := spec.info())
    factors = spec.load().factors if factors is None else factors
    # NumPy promises RandomState's stream for ever, and not Generator's: a run's id must mean the
    # same rows after an upgrade.
    pool, test = spec.partition(np.random.RandomState([spec.split_seed, 0]))

    needed = np.isin(info.factor_names, list(regime.labels_needed(info)))
    labelled = (factors[:, needed] != UNKNOWN).all(axis=1)
    unlabelled, pool = int((~labelled[pool]).sum()), pool[labelled[pool]]
    if not len(pool):
        raise DataError("No training row has all the labels that the regime needs.")

    held_out = test[:0]
    if (withheld := regime.withholds(factors, info)) is not None:
        pool, held_out = pool[~withheld[pool]], test[(withheld & labelled)[test]]
        if not len(pool):
            raise DataError("The regime withholds every training row. Narrow its ranges.")
        if not len(held_out):
            raise DataError(
                "No test row has the withheld combinations, so there is nothing to score. "
                "Widen the ranges or raise test_size."
            )

    train_size, _ = spec.sizes()
    rng = np.random.RandomState([spec.split_seed, 1])
    train = pool[regime.draw(factors[pool], info, train_size, rng)]
    summary = {
        "train_rows": len(train),
        "distinct_train_rows": len(np.unique(train)),
        "test_rows": len(test),
        "held_out_rows": len(held_out),
        "joints": [_joint(factors[train], info, pair) for pair in regime.tied_pairs(info)],
        "largest_test_correlation": _largest_correlation(factors[test]),
    } | ({"rows_without_the_regimes_labels": unlabelled} if unlabelled else {})
    weights = regime.log_joint(factors[pool], info)
    if weights is None and type(regime).draw is not Regime.draw:  # only its draw can tell
        weights = _log_frequencies(factors, pool, train)
    return Split(
        train, test, held_out, summary, Candidates(pool, weights, regime.labels_needed(info))
    )


def _log_frequencies(factors: np.ndarray, pool: np.ndarray, train: np.ndarray) -> np.ndarray:
    """How often each row of the pool was drawn, as a logarithm."""
    with np.errstate(divide="ignore"):
        return np.log(np.bincount(train, minlength=len(factors))[pool])


def _joint(factors: np.ndarray, info: DatasetInfo, pair: Pair) -> dict[str, Any]:
    a, b = (info.factor_names.index(name) for name in pair)
    rows, columns = info.factor_sizes[a], info.factor_sizes[b]
    counts, factors = None, factors[(factors[:, [a, b]] != UNKNOWN).all(axis=1)]
    if rows * columns <= _LARGEST_TABLE:
        cells = np.bincount(factors[:, a] * columns + factors[:, b], minlength=rows * columns)
        counts = cells.reshape(rows, columns).tolist()
    correlation = _correlation(factors[:, a], factors[:, b])
    return {"factors": list(pair), "counts": counts, "correlation": correlation}


def _correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Pearson's, or None if either is constant."""
    known = (first != UNKNOWN) & (second != UNKNOWN)
    first, second = first[known], second[known]
    if not known.any() or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return round(float(np.corrcoef(first, second)[0, 1]), 6)


def _largest_correlation(factors: np.ndarray) -> float | None:
    found = (_correlation(first, second) for first, second in combinations(factors.T, 2))
    return max((abs(value) for value in found if value is not None), default=None)
