"""The total correlation of the aggregate posterior, from one draw for each row."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.likelihood import posterior_std
from disbench.metrics.sample import Sample

NEIGHBOURS = 4
ROWS_PER_LATENT = 20
LEAST_INFORMATION = 0.002
"""Nats. A latent that says less about the image cannot add more than that to the score."""


def _log_spacing(points: np.ndarray) -> float:
    """Kozachenko and Leonenko's entropy of [N, D], less a constant that depends on N and D."""
    from sklearn.neighbors import NearestNeighbors

    distances, _ = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors()
    return points.shape[1] * float(np.log(np.maximum(distances, 1e-12)).mean())


def _whitened(points: np.ndarray) -> tuple[np.ndarray, float]:
    """[N, D] with the identity for a covariance, and the entropy that this adds."""
    variances, axes = np.linalg.eigh(np.corrcoef(points.T))
    variances = np.maximum(variances, 1e-12)
    return points @ axes / np.sqrt(variances), -float(np.log(variances).sum()) / 2


def _dependence(draws: np.ndarray, rng: np.random.Generator) -> float:
    """The total correlation between the columns of [N, D].

    Making each column normal leaves it unchanged. Then the correlations give one part in closed
    form, and nearest neighbours the rest. Shuffled columns have none, and show the bias of both.
    """
    from scipy.special import ndtri

    if draws.shape[1] < 2:
        return 0.0
    normal = ndtri((draws.argsort(axis=0).argsort(axis=0) + 0.5) / len(draws))
    given, shuffled = (
        linear - _log_spacing(points)
        for points, linear in map(_whitened, (normal, rng.permuted(normal, axis=0)))
    )
    return given - shuffled


class TotalCorrelation(Metric):
    """The total correlation between the latents or blocks, in nats. Lower is better.

    This is the KL divergence from the aggregate posterior to the product of its marginals (Chen et
    al. 2018, eq. 1). It needs Gaussian posteriors, so codes from a file need `logvar`. It needs no
    factors.

    The estimator is our own, and takes one draw from each row's posterior. Each latent is made
    normal by its ranks, which does not change the total correlation. The correlations then give one
    part in closed form, and the distances to four nearest neighbours (Kozachenko and Leonenko) give
    the rest. The same estimate on shuffled latents is subtracted as bias. Latents that carry under
    0.002 nats are left out. The posteriors' densities are not used, because a mixture of N of them
    holds at most log N nats and mistakes sharp posteriors for dependence.

    A model that encodes nothing gets the best score, 0. The estimate is too low for sharp codes
    that lie on a thin curved sheet. It warns when a quarter of the rows gives a clearly different
    value.
    """

    needs = ("logvar",)
    label_free = True
    version: ClassVar[int] = 2
    outputs: ClassVar[dict[str, Direction]] = {"": "lower"}

    rows: int = Field(2000, ge=2, le=100_000)
    """The number of random rows to use. It needs 20 for each informative latent."""

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        mean, std = sample.codes, posterior_std(sample)
        # An upper bound on I(x; z_j). Latents that are noise would only blur the neighbours.
        information = np.log(mean.var(0) + np.mean(std**2, axis=0)) / 2 - np.log(std).mean(0)
        live = information > LEAST_INFORMATION
        units = [kept for unit in sample.units if (kept := [j for j in unit if live[j]])]
        if len(units) < 2:
            return Result(0.0)
        count, least = min(self.rows, len(mean)), ROWS_PER_LATENT * live.sum()
        if count < least:
            raise NotApplicable(f"too few rows: {count}, and {live.sum()} latents need {least}")
        chosen = rng.choice(len(mean), count, replace=False)
        draws = mean[chosen] + std[chosen] * rng.standard_normal((count, mean.shape[1]))

        def between_units(z: np.ndarray) -> float:
            return _dependence(z[:, live], rng) - sum(_dependence(z[:, u], rng) for u in units)

        value = between_units(draws)
        rough = float(np.mean([between_units(part) for part in np.array_split(draws, 4)]))
        if abs(value - rough) < 0.1 + 0.1 * value:
            return Result(max(value, 0.0))
        unsettled = (
            f"the estimate has not converged: {rough:.2f} from a quarter of the {count} rows, and "
            f"{value:.2f} from all. The true value is likely higher; compare only at the same "
            "number of rows"
        )
        return Result(max(value, 0.0), warnings=[unsettled])
