"""Scores of the binned mutual information matrix I [D, K]. They are quick at any width."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics.base import Direction, Result
from disbench.metrics.dci import concentration
from disbench.metrics.mig import BinnedInformation, binned_entropies, binned_information
from disbench.metrics.numerics import class_entropies
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import ONE_FACTOR, mean_over_factors


class Minimality(BinnedInformation):
    """The share of each latent's entropy that one factor explains.

    Each latent's largest mutual information with a factor is divided by the latent's entropy, and
    the score is the mean over latents (Almudévar et al. 2024). The matrix is estimated, and blocks
    are treated, as for `mig`. The default number of bins is smaller here, and scores compare only
    at the same `bins`.

    No gap is taken, so correlated factors do not count against a perfect code. Unused latents lower
    the score, and a constant latent scores 0.
    """

    needs = ()

    def join(self, sample: Sample, columns: Result) -> Result:
        information = np.asarray(columns.matrix)
        entropies = binned_entropies(sample, self.bins, self.by_count)
        shares = (information / np.where(entropies > 0, entropies, np.inf)).max(axis=1)
        return Result(float(shares.clip(max=1).mean()), information)


class Sufficiency(BinnedInformation):
    """The share of each factor's entropy that one latent holds.

    Each factor's largest mutual information with a latent is divided by the factor's entropy, and
    the score is the mean over factors (Almudévar et al. 2024). The matrix and the treatment of
    blocks are those of `minimality`. Scores compare only at the same `bins`.

    No gap is taken, so correlated factors do not count against a perfect code, and neither does a
    duplicated latent. A perfect code scores under 1 on a factor that has more values than there are
    bins.
    """

    needs = ()

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = binned_information(sample, self.bins, self.by_count)
        shares = information.max(axis=0) / class_entropies(sample.classes)
        return mean_over_factors(shares, information)


class Med(BinnedInformation):
    """DCI's disentanglement with mutual information as the importance. It is quick on wide codes.

    The matrix is the mutual information of `mig`, scaled so that each factor's entries sum to 1
    (Cao et al. 2022). `med` scores all latents, and `med.top` only the most disentangled latents of
    each factor. It needs two factors, and treats blocks as `mig` does.

    Histograms overestimate small amounts of information. Over the many latents of a wide code that
    bias adds up, and lowers `med`.
    """

    needs = ()
    outputs: ClassVar[dict[str, Direction]] = {"": "higher", "top": "higher"}

    bins: int = Field(20, ge=2, le=10_000)
    top_k: int = Field(1, ge=1)
    """How many latents `med.top` keeps for each factor."""

    def join(self, sample: Sample, columns: Result) -> Result:
        information = np.asarray(columns.matrix)
        if information.shape[1] < 2:
            return Result({}, information, missing=dict.fromkeys(self.outputs, ONE_FACTOR))
        totals = information.sum(axis=0)
        importance = information / np.where(totals > 0, totals, 1)
        score, purity = concentration(importance)
        best = np.argsort(-purity, kind="stable")
        best = best[importance[best].any(axis=1)]
        owners = importance[best].argmax(axis=1)
        kept = [j for k in range(len(totals)) for j in best[owners == k][: self.top_k]]
        return Result({"": score, "top": concentration(importance[kept])[0]}, importance)
