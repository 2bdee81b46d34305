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

    Almudévar et al. (2024): mean_j max_k I_jk / H(z_j). It takes no gap, so correlated factors do
    not count against a perfect code. A constant latent scores 0.
    """

    needs = ()

    def join(self, sample: Sample, columns: Result) -> Result:
        information = np.asarray(columns.matrix)
        entropies = binned_entropies(sample, self.bins, self.by_count)
        shares = (information / np.where(entropies > 0, entropies, np.inf)).max(axis=1)
        return Result(float(shares.clip(max=1).mean()), information)


class Sufficiency(BinnedInformation):
    """The share of each factor's entropy that one latent holds.

    Almudévar et al. (2024): mean_k max_j I_jk / H(v_k).
    """

    needs = ()

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        information = binned_information(sample, self.bins, self.by_count)
        shares = information.max(axis=0) / class_entropies(sample.classes)
        return mean_over_factors(shares, information)


class Med(BinnedInformation):
    """DCI's disentanglement with mutual information for importances, made for wide codes.

    Cao et al. (2022). Each column of I is scaled to sum to 1. `top` scores only the `top_k` purest
    latents of each factor.
    """

    needs = ()
    outputs: ClassVar[dict[str, Direction]] = {"": "higher", "top": "higher"}

    bins: int = Field(20, ge=2, le=10_000)
    top_k: int = Field(1, ge=1)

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
