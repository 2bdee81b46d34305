"""The mutual information gap of Gaussian posteriors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from disbench.metrics import diagnostics
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import Result
from disbench.metrics.likelihood import posterior_std
from disbench.metrics.numerics import (
    class_entropies,
    draw_seed,
    entropy,
    gaps,
    information_of,
    varies,
)
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric, mean_over_factors, widen

ROWS_AT_ONCE = 256
POOL_PER_DRAW = 64
# Beyond this many standard deviations a Gaussian's density is under 1e-13 of its peak.
REACH = 8
NEIGHBOURS = 10


def _stratified_draws(
    mean: np.ndarray, std: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """[draws] ascending points, one from each equally likely slice of the mixture of [N] rows."""
    repeats = -(-POOL_PER_DRAW * draws // len(mean))
    pool = np.sort(mean + std * rng.standard_normal((repeats, len(mean))), axis=None)
    return pool[((np.arange(draws) + rng.random(draws)) * len(pool) / draws).astype(np.intp)]


def _class_densities(
    points: np.ndarray, mean: np.ndarray, std: np.ndarray, members: Any
) -> np.ndarray:
    """[classes, draws] sums of each class's densities; `members` is sparse [classes, N]."""
    sums = np.zeros((members.shape[0], len(points)))
    # Rows of like width and position reach the same few points, and the rest can be skipped.
    order = np.lexsort((mean, np.floor(np.log2(std))))
    mean, std, members = mean[order, None], std[order, None], members[:, order]
    for start in range(0, len(order), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        centre, width = mean[rows], std[rows]
        near = slice(
            np.searchsorted(points, (centre - REACH * width).min()),
            np.searchsorted(points, (centre + REACH * width).max(), side="right"),
        )
        z = np.square((points[near] - centre) / width)
        # The cap spares exp its slow path for results that underflow.
        sums[:, near] += members[:, rows] @ (np.exp(-0.5 * np.minimum(z, 1000)) / width)
    return sums


class MigSampling(SupervisedMetric):
    """The mutual information gap of the Gaussian posteriors, estimated by sampling.

    This is the estimator of Chen et al. (2018, eq. 4 and 8, section 5.5). Their dSprites figures
    leave out shape, so to compare with them give `factors: [scale, orientation, pos_x, pos_y]`.
    Codes from a file need `logvar`.

    The gap is that of `mig`, but a latent is distributed as the mixture of all rows' posteriors.
    Its information about a factor is computed as H(v) − E H(v | z) at stratified draws of the
    latent. That equals the paper's difference of entropies, at a cost that is linear in the rows.
    Classes are weighted by their frequencies, which on a full grid gives the published formula. The
    matrix holds the mutual information in nats.

    For a discrete variable, the information is an exact sum over its classes. For a model's
    deterministic latent, it is estimated from 10 nearest neighbours (Ross 2014), with a warning. No
    noise hides such a latent, so even a faint one counts in full. Blocks of continuous latents are
    not supported.

    When the posteriors are narrower than the distance between rows, every latent identifies the row
    and the gap shrinks. The paper scores the whole data set. Like `mig`, the score ignores a latent
    that holds two factors and falls when factors are correlated.
    """

    needs = ("logvar", "partial_logvar")
    by_factor = True
    handles_blocks, handles_discrete = False, True
    checks = (diagnostics.binned_factors,)

    factors: tuple[str | int, ...] | None = Field(None, min_length=1)
    """The factors to score, by name or position. By default all of them."""
    draws: int = Field(2000, ge=100, le=100_000)
    """The number of points at which each latent is sampled."""

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        if self.factors is None:
            return super().resolve(dataset, factor_names)
        chosen = sorted({factor_index(factor, factor_names) for factor in self.factors})
        metric = super().resolve(None, factor_names)  # the set's default gives way to a choice
        return metric.model_copy(update={"factors": tuple(factor_names[k] for k in chosen)})

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        chosen = np.full(sample.labels.shape[1], self.factors is None)
        chosen[[factor_index(factor, sample.factor_names) for factor in self.factors or ()]] = True
        return widen(super().compute(sample.with_factors(chosen), rng), chosen)

    def expected_seconds(self, sample: Sample) -> float:
        return 1e-8 * self.draws * sample.codes.size

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from scipy.sparse import csc_array
        from sklearn.feature_selection import mutual_info_classif

        logvar = sample.partial_logvar if sample.logvar is None else sample.logvar
        stds, classes = posterior_std(replace(sample, logvar=logvar)), sample.classes
        rows, factors = classes.shape
        ends = np.cumsum(classes.max(axis=0) + 1)
        stacked = (classes + np.r_[0, ends[:-1]]).ravel()
        members = csc_array((np.ones(classes.size), (stacked, np.arange(rows).repeat(factors))))

        entropies, information, points = class_entropies(classes), [], 0
        for variable in sample.variables:
            codes, j = sample.codes[:, variable], variable[0]
            if variable in sample.discrete:
                chances = codes if len(variable) > 1 else np.hstack([codes, 1 - codes])
                found = [information_of(joint) for joint in np.split(members @ chances, ends[:-1])]
            elif j < stds.shape[1]:
                draws = _stratified_draws(codes[:, 0], stds[:, j], self.draws, rng)
                parts = np.split(
                    _class_densities(draws, codes[:, 0], stds[:, j], members), ends[:-1]
                )
                found = entropies - [entropy(part, axis=0).mean() for part in parts]
            elif not varies(codes)[0]:
                found = [0.0] * factors
            else:
                options = {"n_neighbors": NEIGHBOURS, "random_state": draw_seed(rng)}
                found = [mutual_info_classif(codes, column, **options)[0] for column in classes.T]
                points += 1
            information.append(found)
        matrix = np.clip(information, 0, entropies)
        note = (
            f"{points} of the latents are deterministic, so their information is estimated from "
            "nearest neighbours"
        )
        result = mean_over_factors(gaps(matrix) / entropies, matrix)
        return replace(result, warnings=[note] if points else [])
