"""The mutual information gap from histograms."""

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.numerics import (
    class_entropies,
    equal_width_bins,
    gaps,
    information_of,
    joint_counts,
)
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric, mean_over_factors


def binned_information(sample: Sample, bins: int) -> np.ndarray:
    """[variables, K] mutual information in nats of each binned latent with each factor."""
    rows = []
    for variable in sample.variables:
        codes = sample.codes[:, variable]
        binned = codes.argmax(axis=1) if len(variable) > 1 else equal_width_bins(codes[:, 0], bins)
        rows.append([information_of(joint_counts(binned, column)) for column in sample.classes.T])
    return np.array(rows)


class Mig(SupervisedMetric):
    """Mutual information gap, from histograms of the codes.

    Chen et al. (2018), eq. 4, with the estimator of Locatello et al. (2019):
    mean_k (I_(1)k − I_(2)k) / H_k, from the matrix I [D, K] of mutual information in nats. A
    discrete variable is one row of it, and counts as its most likely class.
    """

    by_factor = True
    handles_blocks, handles_discrete = False, True
    checks = (diagnostics.outliers, diagnostics.binned_factors)

    bins: int = Field(20, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = binned_information(sample, self.bins)
        return mean_over_factors(gaps(information) / class_entropies(sample.classes), information)
