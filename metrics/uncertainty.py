"""How much of a score is chance: a sampling interval, and the score of unrelated codes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from disbench.metrics.base import Metric, evaluate, named_rng
from disbench.metrics.sample import Sample

HALVES, SHUFFLES = 20, 3
# Student's t at 97.5%, with HALVES − 1 degrees of freedom.
T_QUANTILE = 2.093


def _repeat(
    name: str,
    metric: Metric,
    draw: Callable[[np.random.Generator], Sample],
    times: int,
    rng: np.random.Generator,
) -> dict[str, list[float]]:
    """Full name -> its values on `times` drawn samples, for the parts that have one on all."""
    runs = [
        evaluate(name, metric, draw(rng), int(rng.integers(2**31))).values for _ in range(times)
    ]
    shared = [key for key in runs[0] if all(key in run for run in runs)]
    return {key: [run[key] for run in runs] for key in shared}


def margins(name: str, metric: Metric, sample: Sample, seed: int) -> dict[str, float]:
    """Half-widths of 95% intervals for the noise that comes from which rows were sampled.

    Scores of random halves of the rows vary as much as the full score does between fresh samples
    (Shao and Wu, 1989: the delete-half jackknife). A bootstrap would repeat rows, which inflates
    mutual information and gives a row itself as its nearest neighbour.
    """

    def half_of(side: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A group's rows are no independent draws, so they stay or go together."""
        units = side if sample.groups is None else np.unique(sample.groups[side])
        kept = rng.permutation(units)[: (len(units) + 1) // 2]
        return kept if sample.groups is None else side[np.isin(sample.groups[side], kept)]

    def half(rng: np.random.Generator) -> Sample:
        sides = sample.split(np.arange(len(sample.codes)))
        train, test = (half_of(side, rng) for side in sides)
        return sample.take(np.concatenate([train, test]), len(train))

    values = _repeat(name, metric, half, HALVES, named_rng(seed, f"{name} halves"))
    return {key: T_QUANTILE * float(np.std(runs, ddof=1)) for key, runs in values.items()}


def shuffled_scores(name: str, metric: Metric, sample: Sample, seed: int) -> dict[str, float]:
    """Mean scores of the same codes once they are paired with the factors of random rows."""

    def shuffled(rng: np.random.Generator) -> Sample:
        mixed = sample.take(rng.permutation(len(sample.codes)), sample.train_rows)
        return replace(mixed, factors=sample.factors, known=sample.known, groups=sample.groups)

    values = _repeat(name, metric, shuffled, SHUFFLES, named_rng(seed, f"{name} shuffled"))
    return {key: float(np.mean(runs)) for key, runs in values.items()}
