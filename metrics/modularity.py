"""Modularity and explicitness, of Ridgeway and Mozer (2018)."""

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.mig import BinnedInformation
from disbench.metrics.numerics import fit_logistic, standardise
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import ONE_FACTOR, SupervisedMetric, mean_over_factors


class Modularity(BinnedInformation):
    """How nearly each latent informs about one factor only.

    The matrix is the mutual information of `mig`, and blocks are treated as they are there. Square
    a latent's K entries, and call the largest square t. The latent scores 1 minus the mean of the
    other squares divided by t, or 0 if t is 0. The score is the mean over latents (Ridgeway and
    Mozer 2018). It needs two factors, and compares with disentanglement_lib's.

    Unused latents count as much as informative ones, and noise scores high.
    """

    needs = ()
    checks = (*BinnedInformation.checks, diagnostics.unrelated_codes)

    bins: int = Field(20, ge=2, le=10_000)

    def join(self, sample: Sample, columns: Result) -> Result:
        information, others = np.asarray(columns.matrix), len(sample.factor_names) - 1
        if not others:
            return Result({}, information, missing={"": ONE_FACTOR})
        squares = np.square(information[information.any(axis=1)])
        top = squares.max(axis=1)
        scores = 1 - (squares.sum(axis=1) - top) / (top * others)
        return Result(float(scores.sum() / len(information)), information)


class Explicitness(SupervisedMetric):
    """How well a logistic regression on all latents predicts each factor, as a ROC AUC.

    The regression is fitted on the standardised training rows (Ridgeway and Mozer 2018). Each class
    is tested against the rest, and the AUC is averaged over classes and then over factors. A class
    that is absent from the training or the test rows is left out. Scores compare with
    disentanglement_lib's test score.

    The score does not see rotations of the code, so it measures information and not
    disentanglement.
    """

    needs = ()
    by_factor = True
    fits_on_split = True
    checks = (diagnostics.outliers, diagnostics.binned_factors)

    def expected_seconds(self, sample: Sample) -> float:
        return 3e-8 * (sample.codes.size + 200 * len(sample.codes)) * sample.class_count

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.metrics import roc_auc_score

        train, test = sample.split(standardise(sample.codes, sample.train_rows))
        scores = []
        for name, classes in zip(sample.factor_names, sample.classes.T, strict=True):
            seen, asked = sample.split(classes)
            model = fit_logistic(train, seen)
            areas = [
                roc_auc_score(asked == label, chance)
                for label, chance in zip(model.classes_, model.predict_proba(test).T, strict=True)
                if label in asked
            ]
            if not areas:
                raise NotApplicable(f"no class of {name} is in both the training and the test rows")
            scores.append(np.mean(areas))
        return mean_over_factors(np.array(scores))
