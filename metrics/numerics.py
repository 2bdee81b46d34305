"""Small array functions that several metrics share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from disbench.metrics.errors import NotApplicable

_FOREST_JOBS = ContextVar("forest_jobs", default=1)
_SMALL_FOREST = 5000  # rows times latents, under which threads only wait for one another


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """Number the distinct values of [N] as 0, 1, ... in ascending order."""
    return np.unique(values, return_inverse=True)[1]


def varies(array: np.ndarray) -> np.ndarray:
    """Which columns of [N, D] hold more than one value. A variance would not say so exactly."""
    return np.ptp(array, axis=0) > 0


def equal_width_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """The bin of each of [N] values. A bin holds its left edge, and the last one the maximum."""
    edges = np.linspace(values.min(), values.max(), bins + 1)
    return np.searchsorted(edges[1:-1], values, side="right")


def equal_count_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """The bin of each of [N] values, by how many lie below it. So ties share one."""
    return np.searchsorted(np.sort(values), values) * bins // len(values)


def joint_counts(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The contingency table [max a + 1, max b + 1] of two [N] arrays of classes."""
    height, width = a.max() + 1, b.max() + 1
    return np.bincount(a * width + b, minlength=height * width).reshape(height, width)


def entropy(weights: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The entropy in nats of non-negative weights, rescaled to sum to 1 along `axis`."""
    p = weights / weights.sum(axis=axis, keepdims=True)
    return -(p * np.log(p, out=np.zeros_like(p), where=p > 0)).sum(axis=axis)


def class_entropies(classes: np.ndarray) -> np.ndarray:
    """[K] entropies of the observed frequencies in [N, K]."""
    return np.array([entropy(np.bincount(column)) for column in classes.T])


def information_of(joint: np.ndarray) -> float:
    """The mutual information in nats of a table of weights, uncorrected."""
    information = float(entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint))
    # What is left of an exact 0 after rounding would otherwise decide a ratio in modularity.
    return information if information > 1e-12 else 0.0


def gaps(matrix: np.ndarray) -> np.ndarray:
    """[K]: the largest entry of each column of [D, K] minus its second largest."""
    if len(matrix) < 2:
        raise NotApplicable("needs two latents or blocks to take a gap, and there is one")
    second, first = np.sort(matrix, axis=0)[-2:]
    return first - second


def standardise(array: np.ndarray, train_rows: int | None = None) -> np.ndarray:
    """Scale [N, D] by the first rows' mean and population sd. Constant columns become 0."""
    train = array[:train_rows]
    live = varies(train)
    # Dividing by the range first keeps the squares of tiny values from underflowing.
    scaled = (array - train.mean(axis=0)) / np.where(live, np.ptp(train, axis=0), np.inf)
    return scaled / np.where(live, scaled[:train_rows].std(axis=0), 1)


def fit_capped(estimator: Any, inputs: np.ndarray, targets: np.ndarray) -> Any:
    """Fit a scikit-learn estimator whose cap on iterations is part of a metric's definition."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # The metrics' own warnings about few rows say this in the user's terms.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return estimator.fit(inputs, targets)


@contextmanager
def forests_on_all_cores() -> Iterator[None]:
    """For a process that has the machine to itself, which a study's workers have not."""
    token = _FOREST_JOBS.set(-1)
    try:
        yield
    finally:
        _FOREST_JOBS.reset(token)


def fit_forest(forest: Any, inputs: np.ndarray, targets: np.ndarray) -> Any:
    """It predicts on one core, since threads would add up its trees in any order."""
    forest.set_params(n_jobs=1 if inputs.size < _SMALL_FOREST else _FOREST_JOBS.get())
    return fit_capped(forest, inputs, targets).set_params(n_jobs=1)


def fit_logistic(inputs: np.ndarray, classes: np.ndarray, **options: Any) -> Any:
    """Multinomial logistic regression: L2 with C = 1 by default, at most 100 L-BFGS steps."""
    from sklearn.linear_model import LogisticRegression

    return fit_capped(LogisticRegression(max_iter=100, **options), inputs, classes)


def draw_folds(
    rows: int, groups: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """[rows] folds for cross-validation. They keep `groups` [rows] whole, if there are several."""
    units = dense_ranks(groups) if groups is not None and np.ptp(groups) else np.arange(rows)
    return (rng.permutation(units.max() + 1) % count)[units]


def draw_seed(rng: np.random.Generator) -> int:
    """A `random_state` for scikit-learn."""
    return int(rng.integers(2**31))
