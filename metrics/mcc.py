"""The mean correlation coefficient."""

from typing import Literal

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.numerics import standardise
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric


class Mcc(SupervisedMetric):
    """The mean correlation coefficient (MCC) of each factor with a latent of its own.

    Latents are assigned to factors one to one, so as to maximise the sum of the absolute
    correlations (after Hyvärinen and Morioka 2016). A factor that is left without a latent
    scores 0. The matrix holds the absolute correlations. Papers differ in which correlation they
    use, so compare only at the same `correlation`. Blocks need `reduce: pca`.

    The score sees only monotone relations, and ignores the latents that are not assigned. Two
    factors that are rotated by 45° still score about 0.7.
    """

    needs = ()
    by_factor = True
    handles_blocks = False
    checks = (diagnostics.ordered_labels,)

    correlation: Literal["spearman", "pearson"] = Field(
        default="spearman", exclude_if=lambda kind: kind == "spearman"
    )
    """`spearman` forgives any monotone change of a latent, and `pearson` only an affine one."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from scipy.stats import rankdata

        codes, factors = (
            standardise(x if self.correlation == "pearson" else rankdata(x, axis=0))
            for x in (sample.codes, sample.labels)
        )
        matrix = np.minimum(np.abs(codes.T @ factors) / len(codes), 1)
        return self.join(sample, Result({}, matrix))

    def join(self, sample: Sample, columns: Result) -> Result:
        from scipy.optimize import linear_sum_assignment

        matrix = np.asarray(columns.matrix)
        latents, matched = linear_sum_assignment(matrix, maximize=True)
        scores = np.zeros(matrix.shape[1])
        scores[matched] = matrix[latents, matched]
        short = "there are fewer latents than factors, and a factor without a latent scores 0"
        warnings = [short] if len(matched) < len(scores) else []
        return Result(float(scores.mean()), matrix, {"": scores}, warnings=warnings)
