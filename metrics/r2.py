"""How much of each factor's variance the whole code explains."""

from itertools import product
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Direction, Result
from disbench.metrics.numerics import draw_folds, standardise
from disbench.metrics.progress import counted
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric

FOLDS = 3
GAMMAS = (0.03, 0.3, 3.0)  # times the mean squared difference of standardised latents
PENALTIES = (1e-3, 3e-2, 1.0)


class R2(SupervisedMetric):
    """The test R² of a regression from all latents to each factor, averaged over factors.

    The headline, `r2`, uses least squares. It is 1 if the code holds the factors up to an affine
    map, and negative if a factor's mean is a better guess.

    `r2.nonlinear` uses ridge regression with the kernel exp(−γ‖z − z′‖² / D) on standardised
    latents. Three-fold cross-validation chooses each factor's γ from 0.03, 0.3 and 3, and its
    penalty from 0.001, 0.03 and 1. That grid is our own, so this part does not compare with other
    regressors' scores.

    A rotation of the code does not change the score, so it measures information and not
    disentanglement. It treats a factor's classes as numbers.
    """

    needs = ()
    outputs: ClassVar[dict[str, Direction]] = {"": "higher", "nonlinear": "higher"}
    by_factor = fits_on_split = True
    checks = (diagnostics.outliers, diagnostics.ordered_labels)
    quicker = "Give it fewer `kernel_rows`."

    kernel_rows: int = Field(2000, ge=30, le=20_000)
    """The kernel regression is fitted on at most this many training rows."""

    def expected_seconds(self, sample: Sample) -> float:
        return 5e-10 * min(self.kernel_rows, sample.train_rows) ** 3

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.metrics import r2_score

        train, test = sample.split(standardise(sample.codes, sample.train_rows))
        seen, asked = sample.split(standardise(sample.labels, sample.train_rows))
        rows = rng.permutation(len(train))[: self.kernel_rows]
        groups = None if sample.groups is None else sample.groups[rows]
        folds = draw_folds(len(rows), groups, FOLDS, rng)
        predictions = {
            # A block of probabilities sums to 1 up to rounding, which is no direction.
            "": test @ np.linalg.lstsq(train, seen, rcond=1e-6)[0],
            "nonlinear": _kernel_predictions(train[rows], seen[rows], folds, test),
        }
        parts = {p: r2_score(asked, v, multioutput="raw_values") for p, v in predictions.items()}
        return Result({part: scores.mean() for part, scores in parts.items()}, per_factor=parts)


def _kernel_predictions(
    inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """[test rows, K], each column from the kernel with its least error on the held-out `folds`."""
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    def ridge(gamma: float, penalty: float) -> Any:
        return KernelRidge(alpha=penalty, kernel="rbf", gamma=gamma / inputs.shape[1])

    grid, splits = list(product(GAMMAS, PENALTIES)), PredefinedSplit(folds)
    held_out = (cross_val_predict(ridge(*p), inputs, targets, cv=splits) for p in counted(grid))
    errors = [np.square(found.reshape(targets.shape) - targets).sum(axis=0) for found in held_out]
    best, predictions = np.argmin(errors, axis=0), np.zeros((len(test), targets.shape[1]))
    for n in np.unique(best):
        predictions[:, best == n] = ridge(*grid[n]).fit(inputs, targets[:, best == n]).predict(test)
    return predictions
