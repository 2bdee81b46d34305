"""The mutual information gap from histograms."""

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.numerics import class_entropies, gaps, histogram_information
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric, mean_over_factors


class Mig(SupervisedMetric):
    """Mutual information gap, from histograms of the codes.

    Chen et al. (2018), eq. 4, with the estimator of Locatello et al. (2019):
    mean_k (I_(1)k − I_(2)k) / H_k, from the matrix I [D, K] of mutual information in nats.
    """

    handles_blocks = False
    checks = (diagnostics.outliers, diagnostics.binned_factors)

    bins: int = Field(20, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = histogram_information(sample.codes, sample.classes, self.bins)
        return mean_over_factors(gaps(information) / class_entropies(sample.classes), information)
