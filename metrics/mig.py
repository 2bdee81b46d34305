"""The mutual information gap from histograms."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.numerics import (
    class_entropies,
    entropy,
    equal_count_bins,
    equal_width_bins,
    gaps,
    information_of,
    joint_counts,
)
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import Check, SupervisedMetric, mean_over_factors


def _binnings(sample: Sample, bins: int, by_count: bool) -> Iterator[list[np.ndarray]]:
    """For each variable, its classes [N] as each factor meets them.

    Those are a latent's bins, or a discrete variable's most likely class.
    """
    counted = sample.continuous if by_count else ()
    for variable in sample.variables:
        codes = sample.codes[:, variable]
        if len(variable) > 1:
            usual = even = codes.argmax(axis=1)
        else:
            usual = equal_width_bins(codes[:, 0], bins)
            even = equal_count_bins(codes[:, 0], bins) if counted else usual
        yield [even if k in counted else usual for k in range(len(sample.factor_names))]


def binned_information(sample: Sample, bins: int, by_count: bool = False) -> np.ndarray:
    """[variables, K] mutual information in nats of each binned latent with each factor.

    With `by_count`, a latent is cut for a continuous factor as that factor is.
    """
    pairs = (zip(row, sample.classes.T, strict=True) for row in _binnings(sample, bins, by_count))
    return np.array([[information_of(joint_counts(z, v)) for z, v in row] for row in pairs])


def binned_entropies(sample: Sample, bins: int, by_count: bool) -> np.ndarray:
    """[variables, K] entropies of the latents, as `binned_information` cuts them."""
    rows = _binnings(sample, bins, by_count)
    return np.array([[entropy(np.bincount(z)) for z in row] for row in rows])


class CutsLatents(SupervisedMetric):
    """A metric that cuts latents into bins."""

    continuous_bins: Literal["count", "width"] | None = Field(
        default=None, exclude_if=lambda how: how is None
    )
    """Whether latents are cut into bins of equal `count` or equal `width` when they are compared
    with a continuous factor. Data with such a factor gets `count`.
    """

    def for_continuous(self, digest: str | None = None) -> Self:
        how = self.continuous_bins or "count"
        return super().for_continuous(digest).model_copy(update={"continuous_bins": how})

    @property
    def by_count(self) -> bool:
        return self.continuous_bins == "count"


class BinnedInformation(CutsLatents):
    """A score of that matrix. One that needs every factor at once reads it in `join`."""

    by_factor = True
    handles_blocks, handles_discrete = False, True
    checks: ClassVar[tuple[Check, ...]] = (diagnostics.outliers, diagnostics.binned_factors)

    bins: int = Field(15, ge=2, le=10_000)
    """The number of bins that each latent is cut into."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        return self.join(sample, Result({}, binned_information(sample, self.bins, self.by_count)))


class Mig(BinnedInformation):
    """The mutual information gap (MIG), estimated from histograms of the codes.

    For each factor, take the two latents that have the most mutual information with it, and divide
    their difference by the factor's entropy. The score is the mean over factors (Chen et al. 2018,
    eq. 4). The estimator is that of Locatello et al. (2019), so scores compare with those of
    disentanglement_lib, disent and InfoGAN-CR.

    Each latent is cut into bins of equal width, and the information comes from the joint
    frequencies, with no correction for bias. A continuous factor is cut into 20 bins of equal
    count, and for that factor the latents are cut by count too. A discrete variable counts as one
    latent, whose value is its most likely class. Other blocks need `reduce: pca`. The matrix holds
    the mutual information in nats.

    Twenty bins hold at most log 20 nats, so a perfect code scores under 1 on a factor with more
    than 20 values. Correlated factors also lower its score. MIG does not penalise a latent that
    holds two factors. It does penalise two latents that hold one factor, such as the sine and
    cosine of an angle.
    """

    needs = ()

    bins: int = Field(20, ge=2, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = binned_information(sample, self.bins, self.by_count)
        return mean_over_factors(gaps(information) / class_entropies(sample.classes), information)
