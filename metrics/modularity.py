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

    With I [D, K] the histogram mutual information and t_j = max_k I_jk², latent j scores
    1 − (Σ_k I_jk² − t_j) / (t_j (K − 1)), or 0 if t_j = 0. The score is the mean over latents.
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
    """Test ROC AUC of a logistic regression on all latents, over classes and factors.

    Each class is set against the rest. One that is absent from either side of the split has no
    AUC and is left out.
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
