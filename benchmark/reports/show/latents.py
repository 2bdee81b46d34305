"""What one run's cached codes say about its latents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from disbench.store.codes import CachedCodes

MIXTURE_ROWS = 2000


@dataclass(frozen=True)
class Latents:
    cached: CachedCodes
    logvar: np.ndarray | None  # of the first rows and the first latents, which are Gaussian

    @property
    def codes(self) -> np.ndarray:
        return self.cached.arrays["codes"]

    @cached_property
    def blocks(self) -> list[list[int]]:
        """The latents that are scored as one. Most models have a block for each."""
        given = self.cached.layout.get("blocks")
        return [list(b) for b in given] if given else [[j] for j in range(self.codes.shape[1])]

    def lines(self, count: int) -> list[list[int]]:
        """What a metric's matrix has a line for: blocks, variables or single latents."""
        discrete = [list(group) for group in self.cached.layout.get("discrete") or ()]
        rest = set(range(self.codes.shape[1])).difference(*discrete)
        ways = self.blocks, sorted([[j] for j in rest] + discrete)
        return next((way for way in ways if len(way) == count), [[j] for j in range(count)])

    def name(self, block: list[int]) -> str:
        held = {j: factor for factor, j in (self.cached.layout.get("sensitive") or {}).items()}
        if len(block) > 1:
            return f"z{block[0]}–{block[-1]}"
        return f"z{block[0]}" + (f" (b: {held[block[0]]})" if block[0] in held else "")

    def active(self, blocks: list[list[int]], most: int) -> list[list[int]]:
        """Up to `most` of the blocks, in order: those in use, or all if the model uses none.

        Under a Gaussian posterior that takes a variance of the means over 0.01 (Burda et al.
        2016). Other codes have no set scale, and count unless they are all but constant.
        """
        spread = self.codes.std(axis=0)
        strength = np.array([spread[block].max() for block in blocks])
        least = 0.05 * np.median(strength) if self.logvar is None else 0.1
        count = min(most, int((strength > least).sum()) or len(blocks))
        return [blocks[i] for i in sorted(np.argsort(-strength, kind="stable")[:count])]

    def neighbours(self, block: list[int], queries: int, count: int) -> np.ndarray:
        """[queries, count]: for each of the first rows, the other rows nearest within the block."""
        codes = self.codes[:, block]
        distances = ((codes[:queries, None] - codes[None]) ** 2).sum(axis=2)
        np.fill_diagonal(distances, np.inf)
        return np.argsort(distances, axis=1, kind="stable")[:, :count]


def information(mean: np.ndarray, logvar: np.ndarray) -> np.ndarray:
    """[D]: I(x; z_d) in nats for Gaussian posteriors [N, D] (Esmaeili et al. 2018, figure 6).

    It is the mean of log q(z_d | x) − log q(z_d) at one sample per row, with q(z_d) the exact
    mixture over the first 2,000 rows. So it is 0 for an unused latent, and at most ln 2,000.
    """
    mean, logvar = mean[:MIXTURE_ROWS].astype(float), logvar[:MIXTURE_ROWS].astype(float)
    samples = mean + np.exp(logvar / 2) * np.random.default_rng(0).standard_normal(mean.shape)
    found = []
    for z, centre, spread in zip(samples.T, mean.T, logvar.T, strict=True):
        log_q = -0.5 * ((z[:, None] - centre) ** 2 / np.exp(spread) + spread)
        found.append(np.mean(log_q.diagonal() - logsumexp(log_q, axis=1)) + np.log(len(z)))
    return np.maximum(found, 0)
