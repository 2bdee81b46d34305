"""A data set and a regime become row numbers."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from disbench.base.factors import UNKNOWN
from disbench.base.groups import leading
from disbench.datasets.dataset import DatasetInfo
from disbench.datasets.errors import DataError
from disbench.datasets.regimes import Pair, Regime
from disbench.datasets.spec import DatasetSpec

_LARGEST_TABLE = 10_000  # cells; the summary is stored with every run
Validation = Literal["balanced", "biased"]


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
    A trial of `tune` has `validation` rows, and no test rows.
    """

    train: np.ndarray
    test: np.ndarray
    held_out: np.ndarray
    summary: dict[str, Any]
    candidates: Candidates | None = None
    validation: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


def split(
    spec: DatasetSpec,
    regime: Regime,
    factors: np.ndarray | None = None,
    validation: Validation | None = None,
) -> Split:
    """Hold out the test rows, then draw the training rows. Only `split_seed` seeds this.

    The data is loaded, unless its `factors` [N, K] are given. With `validation`, the rows are a
    trial's, whose training rows are the same for both kinds.
    """
    regime = regime.resolve(info := spec.info())
    factors = spec.load().factors if factors is None else factors
    # NumPy promises RandomState's stream for ever, and not Generator's: a run's id must mean the
    # same rows after an upgrade.
    pool, test = spec.partition(np.random.RandomState([spec.split_seed, 0]))
    pool, reserve = _reserve(spec, pool) if validation else (pool, pool[:0])

    needed = np.isin(info.factor_names, list(regime.labels_needed(info)))
    labelled = (factors[:, needed] != UNKNOWN).all(axis=1)
    unlabelled, pool = int((~labelled[pool]).sum()), pool[labelled[pool]]
    if not len(pool):
        raise DataError("No training row has all the labels that the regime needs.")

    held_out, drawable = test[:0], labelled
    if (withheld := regime.withholds(factors, info)) is not None:
        pool, held_out = pool[~withheld[pool]], test[(withheld & labelled)[test]]
        drawable = labelled & ~withheld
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
    # A regime that names no pair gets the data set's usual one, for comparison.
    tied = {"tied": type(regime).tied_pairs is not Regime.tied_pairs}
    summary = {
        "train_rows": len(train),
        "distinct_train_rows": len(np.unique(train)),
        "test_rows": len(test),
        "held_out_rows": len(held_out),
        "joints": [_joint(factors[train], info, pair) | tied for pair in regime.tied_pairs(info)],
        "largest_test_correlation": _largest_correlation(factors[test]),
    } | ({"rows_without_the_regimes_labels": unlabelled} if unlabelled else {})
    chosen = reserve[: spec.validation_size() if validation else 0]
    if validation == "biased":
        chosen = _as_drawn(spec, regime, factors, reserve[drawable[reserve]])
    if validation:
        test = held_out = test[:0]
        summary |= {"test_rows": 0, "held_out_rows": 0, "validation_rows": len(chosen)}
        summary |= {"distinct_validation_rows": len(np.unique(chosen))}
    weights = regime.log_joint(factors[pool], info)
    if weights is None and type(regime).draw is not Regime.draw:  # only its draw can tell
        weights = _log_frequencies(factors, pool, train)
    candidates = Candidates(pool, weights, regime.labels_needed(info))
    return Split(train, test, held_out, summary, candidates, chosen)


def _reserve(spec: DatasetSpec, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(what a trial may train on, the rows that validation draws from, in random order)

    Up to a fifth is set aside if training can spare it, so that a biased draw repeats few rows.
    """
    rng = np.random.RandomState([spec.split_seed, 2])
    size = max(spec.validation_size(), min(len(pool) // 5, len(pool) - spec.sizes()[0]))
    distinct, groups = np.unique(spec.groups_of(pool), return_inverse=True)
    places = rng.permutation(len(distinct))[groups]
    aside = places < leading(np.bincount(places), size, 2)  # a metric fits on one, and tests on one
    if aside.all():
        raise DataError("The rows form too few groups for training, validation and test.")
    return pool[~aside], rng.permutation(pool[aside])


def _as_drawn(
    spec: DatasetSpec, regime: Regime, factors: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The regime's draw among `rows`, which are in random order and keep it.

    So a row's repeats lie side by side, and a metric's predictor is not tested on what it fitted.
    """
    if not len(rows):
        raise DataError(
            "The regime allows none of the validation rows. Use `validation: balanced`."
        )
    rng, size = np.random.RandomState([spec.split_seed, 3]), min(spec.validation_size(), len(rows))
    return rows[np.sort(regime.draw(factors[rows], spec.info(), size, rng))]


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
