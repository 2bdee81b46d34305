"""The mutual information gap from histograms."""

from collections.abc import Iterator
from typing import ClassVar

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
from disbench.metrics.supervised import Check, SupervisedMetric, mean_over_factors


def binned_variables(sample: Sample, bins: int) -> Iterator[np.ndarray]:
    """[N] for each variable: a latent's bin, or a discrete variable's most likely class."""
    for variable in sample.variables:
        codes = sample.codes[:, variable]
        yield codes.argmax(axis=1) if len(variable) > 1 else equal_width_bins(codes[:, 0], bins)


def binned_information(sample: Sample, bins: int) -> np.ndarray:
    """[variables, K] mutual information in nats of each binned latent with each factor."""
    binned, classes = binned_variables(sample, bins), sample.classes.T
    return np.array([[information_of(joint_counts(z, v)) for v in classes] for z in binned])


class BinnedInformation(SupervisedMetric):
    """A score of that matrix. One that needs every factor at once reads it in `join`."""

    by_factor = True
    handles_blocks, handles_discrete = False, True
    checks: ClassVar[tuple[Check, ...]] = (diagnostics.outliers, diagnostics.binned_factors)

    bins: int = Field(15, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        return self.join(sample, Result({}, binned_information(sample, self.bins)))


class Mig(BinnedInformation):
    """Mutual information gap, from histograms of the codes.

    Chen et al. (2018), eq. 4, with the estimator of Locatello et al. (2019):
    mean_k (I_(1)k − I_(2)k) / H_k, from the matrix I [D, K] of mutual information in nats. A
    discrete variable is one row of it, and counts as its most likely class.
    """

    needs = ()

    bins: int = Field(20, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = binned_information(sample, self.bins)
        return mean_over_factors(gaps(information) / class_entropies(sample.classes), information)
