"""Separated attribute predictability, under its three estimators.

Kumar et al. (2018): the mean over factors of the gap between the two largest entries in a column
of S [latents or blocks, K], where S_jk says how well latent j alone predicts factor k.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pydantic import Field

from disbench.base.errors import listed
from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.numerics import (
    draw_seed,
    fit_capped,
    fit_logistic,
    gaps,
    standardise,
    varies,
)
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric, mean_over_factors

MIN_VARIANCE = 1e-12


def _r_squared(sample: Sample, rows: int | None) -> np.ndarray:
    """[units, K] R² of least squares on the first rows; for one latent, the squared correlation."""
    codes, targets = sample.codes[:rows], standardise(sample.labels[:rows])
    inputs = standardise(codes) * (codes.var(axis=0, ddof=1) > MIN_VARIANCE)
    # A block of probabilities sums to 1 up to rounding, which must not count as a direction.
    fitted = (
        inputs[:, unit] @ np.linalg.lstsq(inputs[:, unit], targets, rcond=1e-6)[0]
        for unit in sample.units
    )
    return np.array([np.square(prediction).mean(axis=0) for prediction in fitted])


def _accuracies(
    sample: Sample, k: int, fit: Callable[[np.ndarray, np.ndarray], Any]
) -> list[float]:
    """Test accuracy for factor k of a classifier on each latent or block."""
    train, test = sample.split(sample.codes)
    seen, asked = sample.split(sample.classes[:, k])
    return [
        np.mean(fit(train[:, unit], seen).predict(test[:, unit]) == asked) for unit in sample.units
    ]


def _below_guard(sample: Sample) -> Iterator[str]:
    faint = varies(sample.codes) & (sample.codes.var(axis=0, ddof=1) <= MIN_VARIANCE)
    if faint.any():
        yield (
            f"small scale: the variance is at most {MIN_VARIANCE:g} in latent "
            f"{listed(np.flatnonzero(faint).tolist())}, and such a latent counts as constant"
        )


def _small_for_classifier(sample: Sample) -> Iterator[str]:
    if sample.categorical:
        yield from diagnostics.small_scale(sample)


class Sap(SupervisedMetric):
    """Separated attribute predictability (SAP), from logistic accuracy and R².

    The matrix says how well each latent or block alone predicts each factor. The score is the gap
    between a factor's two best entries, averaged over factors (Kumar et al. 2018). For a
    categorical factor, an entry is the test accuracy of a logistic regression on the unscaled
    codes. For an ordered factor, it is the R² of a linear fit on the training rows. This is our
    reading of appendix D of "Unsupervised Disentanglement Learning by Intervention".

    R² misses relations that are not linear. A gap in accuracy is at most about 1 minus chance, so a
    perfect code scores under 1 when a factor is categorical.
    """

    needs = ()
    by_factor = True
    fits_on_split = True
    checks = (diagnostics.outliers, _below_guard, _small_for_classifier)

    def expected_seconds(self, sample: Sample) -> float:
        classes = sum(sample.classes[:, k].max() + 1 for k in sample.categorical)
        return 3e-7 * sample.codes.size * classes

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        matrix = _r_squared(sample, sample.train_rows)
        for k in sample.categorical:
            matrix[:, k] = _accuracies(sample, k, fit_logistic)
        return mean_over_factors(gaps(matrix), matrix)


class SapR2(SupervisedMetric):
    """SAP from the squared correlation of each latent with each factor.

    The gap is that of `sap`, but every factor is treated as a number and all rows are used. A
    latent whose variance is at most 1e-12 predicts nothing. Scores compare with
    disentanglement_lib's at `continuous_factors=True`.

    It misses relations that are not linear, and correlated factors lower the score of a perfect
    code.
    """

    needs = ()
    by_factor = True
    checks = (diagnostics.outliers, diagnostics.ordered_labels, _below_guard)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        matrix = _r_squared(sample, None)
        return mean_over_factors(gaps(matrix), matrix)


class SapSvc(SupervisedMetric):
    """SAP from the test accuracy of a linear SVM on each latent.

    The gap is that of `sap`, but every factor is classified, with balanced class weights and
    unscaled codes. Scores compare with disentanglement_lib's at `continuous_factors=False`.

    A linear SVM on one latent cannot separate many classes, so the score is low even for a perfect
    code.
    """

    needs = ()
    by_factor = True
    fits_on_split = True
    checks = (diagnostics.outliers, diagnostics.small_scale, diagnostics.binned_factors)

    c: float = Field(0.01, gt=0, le=1e6)
    """The SVM's C. A smaller value regularises more."""

    def expected_seconds(self, sample: Sample) -> float:
        return 6e-7 * sample.codes.size * sample.class_count

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.svm import LinearSVC

        def fit(inputs: np.ndarray, classes: np.ndarray) -> Any:
            svm = LinearSVC(C=self.c, class_weight="balanced", random_state=draw_seed(rng))
            return fit_capped(svm, inputs, classes)

        columns = [_accuracies(sample, k, fit) for k in range(len(sample.factor_names))]
        matrix = np.transpose(columns)
        return mean_over_factors(gaps(matrix), matrix)
