"""InfoMEC: modularity, explicitness and compactness as information."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Direction, Result
from disbench.metrics.numerics import class_entropies, draw_seed, fit_logistic, standardise, varies
from disbench.metrics.progress import counted
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import ALL_CONSTANT, NO_BLOCKS, ONE_FACTOR, SupervisedMetric


def _dominance(matrix: np.ndarray) -> np.ndarray:
    """Each row's largest share, rescaled so that an even row, or one of zeros, scores 0."""
    even, total = 1 / matrix.shape[1], matrix.sum(axis=1)
    share = np.divide(matrix.max(axis=1), total, out=np.full(len(matrix), even), where=total > 0)
    return (share - even) / (1 - even)


def _explicitness(codes: np.ndarray, classes: np.ndarray) -> float:
    """The share of a blind guess's log loss that an unpenalised linear classifier removes."""
    from sklearn.metrics import log_loss

    model = fit_logistic(codes, classes, C=np.inf, class_weight="balanced")
    return float(1 - log_loss(classes, model.predict_proba(codes)) / np.log(len(model.classes_)))


class InfoMec(SupervisedMetric):
    """InfoMEC: modularity, compactness and explicitness, as shares of information.

    The matrix holds each latent's mutual information with each factor, divided by the factor's
    entropy and estimated from nearest neighbours (Hsu et al. 2023). A latent is active if its range
    exceeds a twentieth of the largest range. Scores compare with the authors' code for continuous
    latents.

    - `infomec.modularity`, the headline, is the share of an active latent's entries that its
      largest one makes up. It is averaged over latents, and rescaled so that an even spread scores
      0.
    - `infomec.compactness` is the same for each factor's entries, over the active latents.
    - `infomec.explicitness` is the share of a blind guess's log loss that an unpenalised,
      class-balanced logistic regression removes. Only this part applies to blocks.

    No rows are held out, noise scores high in modularity, and one wide latent can make all the
    others inactive. A latent or factor with no information scores 0, where the authors' code gives
    NaN.
    """

    needs = ()
    by_factor = True
    outputs: ClassVar[dict[str, Direction]] = {
        "modularity": "higher",
        "compactness": "higher",
        "explicitness": "higher",
    }
    checks = (diagnostics.outliers, diagnostics.binned_factors, diagnostics.unrelated_codes)

    neighbours: int = Field(10, ge=1, le=50)
    """The number of nearest neighbours in the estimate of mutual information."""

    def expected_seconds(self, sample: Sample) -> float:
        return sample.codes.size * (8e-6 * len(sample.factor_names) + 4e-8 * sample.class_count)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.feature_selection import mutual_info_classif

        codes, live = standardise(sample.codes), varies(sample.codes)
        explicitness = np.array([_explicitness(codes, classes) for classes in sample.classes.T])
        values = {"explicitness": float(explicitness.mean())}
        per_factor = {"explicitness": explicitness}
        if sample.blocks is not None or not live.any():
            reason = NO_BLOCKS if live.any() else ALL_CONSTANT
            return Result(values, None, per_factor, {"modularity": reason, "compactness": reason})

        matrix = np.zeros((len(live), len(sample.factor_names)))
        for k, classes in enumerate(counted(sample.classes.T)):
            matrix[live, k] = mutual_info_classif(
                codes[:, live], classes, n_neighbors=self.neighbours, random_state=draw_seed(rng)
            )
        matrix /= class_entropies(sample.classes)
        return self.join(sample, Result(values, matrix, per_factor))

    def join(self, sample: Sample, columns: Result) -> Result:
        if (matrix := columns.matrix) is None:
            return columns
        per_factor, missing = {"explicitness": columns.per_factor["explicitness"]}, {}
        values = {"explicitness": float(per_factor["explicitness"].mean())}
        ranges = np.ptp(sample.codes, axis=0)
        active = matrix[ranges > ranges.max() / 20]

        if active.shape[1] > 1:
            values["modularity"] = float(_dominance(active).mean())
        else:
            missing["modularity"] = ONE_FACTOR
        if len(active) > 1:
            per_factor["compactness"] = _dominance(active.T)
            values["compactness"] = float(per_factor["compactness"].mean())
        else:
            missing["compactness"] = (
                "needs two active latents, and one latent's range is over 20 times any other's"
            )
        return Result(values, matrix, per_factor, missing)
