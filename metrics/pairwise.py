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
    """How strongly the latents link two correlated factors. Lower is better.

    Take a graph of latents and factors, and add its edges in order of importance, the heaviest
    first. A pair of factors scores the weight of the edge that first connects them (Träuble et al.
    2021). The matrix holds the importances, and scores compare only at the same `importance`.
    Blocks of continuous latents need `importance: boosted`.

    The headline is the score of the pair that the regime correlates. `pairwise_entanglement.others`
    is the median of the other pairs, and `pairwise_entanglement.largest` is the worst of all pairs.

    A code that holds neither factor gets the best score, so read it beside a measure of
    information.
    """

    needs = ("tied_pairs",)
    outputs: ClassVar[dict[str, Direction]] = {"": "lower", "others": "lower", "largest": "lower"}
    by_factor = fits_on_split = True
    splits_classes = False
    checks = (diagnostics.outliers, diagnostics.binned_factors, diagnostics.unrelated_codes)
    quicker = "With `importance: information` it takes about a second."

    factors: tuple[str, str] | None = None
    """The pair for the headline. By default it is the regime's pair, or the mean over its pairs, or
    else the data set's default pair. Codes from a file have no default.
    """
    importance: Literal["information", "boosted"] = "information"
    """`information` is the mutual information of `mig`, in nats. `boosted` takes the importances of
    `dci_boosted`, and is slow.
    """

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
