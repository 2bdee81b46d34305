"""Scoring a sample in which some labels are missing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from disbench.base.errors import listed
from disbench.metrics.base import Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample


def factor_by_factor(
    sample: Sample,
    factors: list[int],
    score: Callable[[int, Sample], Result],
    join: Callable[[Sample, Result], Result],
) -> tuple[Result, np.ndarray]:
    """`score` each factor on the rows where it is known, and `join` the columns that this gives.

    Also returns the mask [K] of the factors that had a score.
    """
    assert sample.known is not None
    results, refused = {}, {}
    for k in factors:
        try:
            results[k] = score(k, sample.where(sample.known[:, k]))
        except NotApplicable as reason:
            refused[sample.factor_names[k]] = str(reason)
    if not results:
        raise NotApplicable(next(iter(refused.values()), "every factor is left out"))
    scored = np.isin(np.arange(len(sample.factor_names)), [*results])
    first = next(iter(results.values()))
    per_factor = {
        part: np.array([r.per_factor[part][k] for k, r in results.items()])
        for part in first.per_factor
        if all(part in r.per_factor for r in results.values())
    }
    matrices = [r.matrix[:, k] for k, r in results.items() if r.matrix is not None]
    columns = Result(
        {part: scores.mean() for part, scores in per_factor.items()},
        np.transpose(matrices) if matrices else None,
        per_factor,
        first.missing,
    )
    joined = join(sample.with_factors(scored), columns)
    counts = [f"{sample.factor_names[k]} {sample.known[:, k].sum():,}" for k in results]
    warnings = [
        f"labels are missing, so each factor has rows of its own: {listed(counts)}",
        *(f"{name} was left out: {reason}" for name, reason in refused.items()),
        *dict.fromkeys(warning for r in (*results.values(), joined) for warning in r.warnings),
    ]
    return replace(joined, warnings=warnings), scored
