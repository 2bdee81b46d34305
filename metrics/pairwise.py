"""How entangled each pair of factors is."""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar, Literal, Self

import numpy as np

from disbench.metrics import diagnostics
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import Direction, Result
from disbench.metrics.dci import DciBoosted
from disbench.metrics.errors import InputError, NotApplicable
from disbench.metrics.mig import CutsLatents, binned_information
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import NO_BLOCKS, ONE_FACTOR

_BOOSTED = DciBoosted.model_validate({})


def entanglements(importance: np.ndarray) -> np.ndarray:
    """[K, K] from [D, K]: the weakest edge on the strongest path between two factors."""
    linked = np.minimum(importance[:, :, None], importance[:, None]).max(axis=0)
    for via in range(len(linked)):
        linked = np.maximum(linked, np.minimum(linked[:, via, None], linked[via]))
    return linked


class PairwiseEntanglement(CutsLatents):
    """How strongly latents link the two correlated factors, beside the median of the other pairs.

    Träuble et al. (2021). Edges between latents and factors are added from the heaviest down, and
    a pair's score is the weight of the edge that first connects it.
    """

    needs = ("tied_pairs",)
    outputs: ClassVar[dict[str, Direction]] = {"": "lower", "others": "lower", "largest": "lower"}
    by_factor = fits_on_split = True
    splits_classes = False
    checks = (diagnostics.outliers, diagnostics.binned_factors, diagnostics.unrelated_codes)
    quicker = "`importance: information` takes a second."

    factors: tuple[str, str] | None = None
    """By default the pair that the regime ties, or the mean of several."""
    importance: Literal["information", "boosted"] = "information"
    """Binned mutual information in nats, or the importances of `dci_boosted`."""

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        metric = super().resolve(dataset, factor_names)
        if self.factors is None:
            return metric
        chosen = sorted({factor_index(name, factor_names) for name in self.factors})
        if len(chosen) < 2:
            raise InputError("factors must name two different factors")
        return metric.model_copy(update={"factors": tuple(factor_names[k] for k in chosen)})

    def expected_seconds(self, sample: Sample) -> float:
        return _BOOSTED.expected_seconds(sample) if self.importance == "boosted" else 0

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        if self.importance == "boosted":
            matrix = _BOOSTED.measure(sample, rng).matrix
        elif sample.has_continuous_blocks:
            raise NotApplicable(NO_BLOCKS)
        else:
            matrix = binned_information(sample, 20, self.by_count)
        return self.join(sample, Result({}, matrix))

    def join(self, sample: Sample, columns: Result) -> Result:
        assert columns.matrix is not None
        linked, names = entanglements(columns.matrix), sample.factor_names
        scores = {
            frozenset((names[a], names[b])): linked[a, b]
            for a, b in combinations(range(len(names)), 2)
        }
        if not scores:
            return Result({}, columns.matrix, missing=dict.fromkeys(self.outputs, ONE_FACTOR))
        tied = set(map(frozenset, [self.factors] if self.factors else sample.tied_pairs))
        pair = [score for key, score in scores.items() if key in tied]
        others = [score for key, score in scores.items() if key not in tied]
        values = {"largest": max(scores.values())}
        values |= {"": float(np.mean(pair))} if pair else {}
        values |= {"others": float(np.median(others))} if others else {}
        no_pair = "a factor of the pair is not scored" if tied else "name the pair in `factors`"
        return Result(
            values, columns.matrix, missing={"": no_pair, "others": "there is no other pair"}
        )
