"""The two scores that guess which factor a group of rows holds fixed.

The papers draw groups from a full grid of factors. Here a row is picked at random and the others
are drawn, with replacement, from the rows that share its value: on a grid, the same thing.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np
from pydantic import Field

from disbench.base.errors import listed
from disbench.metrics import diagnostics
from disbench.metrics.base import Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import fit_logistic, varies
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import MIN_ROWS, ONE_FACTOR, SupervisedMetric, widen

# Groups are drawn a few at a time, so that their codes stay in the processor's cache.
CHUNK_VALUES = 2**16


class _Peers:
    """Draws rows that agree with given rows on one factor."""

    def __init__(self, classes: np.ndarray, known: np.ndarray | None) -> None:
        self._labelled = np.arange(len(classes)) if known is None else np.flatnonzero(known)
        counts = np.bincount(classes)
        self.order = np.argsort(classes, kind="stable")
        self.size, self.start = counts[classes], (np.cumsum(counts) - counts)[classes]

    def anchors(self, shape: int | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """Random rows in which the factor is known."""
        return self._labelled[rng.integers(len(self._labelled), size=shape)]

    def draw(
        self, rows: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        """Rows of `shape`, each a peer of the entry of `rows` that broadcasts to it."""
        offsets = (rng.random(shape) * self.size[rows]).astype(np.intp)
        return self.order[self.start[rows] + offsets]


class _FixedFactor(SupervisedMetric):
    splits_classes = False
    checks = (
        diagnostics.outliers,
        diagnostics.small_scale,
        diagnostics.small_groups,
        diagnostics.correlated_factors,
        diagnostics.binned_factors,
    )

    group_size: int = Field(64, ge=2, le=10_000)
    """L in the papers: the number of rows, or for `higgins` of pairs, in a group."""
    train_groups: int = Field(10_000, ge=100, le=1_000_000)
    """The number of groups that the classifier learns from."""
    test_groups: int = Field(5_000, ge=100, le=1_000_000)
    """The number of groups that it is tested on."""

    def expected_seconds(self, sample: Sample) -> float:
        groups = self.train_groups + self.test_groups
        return 5e-9 * groups * self.group_size * sample.codes.shape[1]

    def compute_partly(self, sample: Sample, rng: np.random.Generator) -> Result:
        """A group holds only rows in which its fixed factor is known."""
        assert sample.known is not None
        columns = zip(sample.labels.T, sample.known.T, strict=True)
        labelled = [values[known] for values, known in columns]
        usable = self._wanted(sample) & [len(v) >= MIN_ROWS and np.ptp(v) > 0 for v in labelled]
        if usable.sum() < 2:
            raise NotApplicable(
                f"needs two factors that vary over {MIN_ROWS} labelled rows or more"
            )
        result = self.measure(sample.with_factors(usable), rng)
        scored = listed(list(compress(sample.factor_names, usable)))
        note = f"labels are missing, so the groups of {scored} are drawn where each is known"
        return widen(replace(result, warnings=[note]), usable)

    def _examples(
        self,
        sample: Sample,
        rng: np.random.Generator,
        describe: Callable[[_Peers, tuple[int, int]], np.ndarray],
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and test (features, fixed factor), from `describe(peers, (L, groups))`."""
        if len(sample.factor_names) < 2:
            raise NotApplicable(ONE_FACTOR)
        peers = [
            _Peers(classes, None if sample.known is None else sample.known[:, k])
            for k, classes in enumerate(sample.classes.T)
        ]
        step = max(1, CHUNK_VALUES // (self.group_size * sample.codes.shape[1]))
        sets = []
        for count in (self.train_groups, self.test_groups):
            counts = rng.multinomial(count, np.full(len(peers), 1 / len(peers)))
            features = [
                describe(factor, (self.group_size, min(step, total - done)))
                for factor, total in zip(peers, counts, strict=True)
                for done in range(0, total, step)
            ]
            sets.append((np.concatenate(features), np.repeat(np.arange(len(peers)), counts)))
        return sets


def _accuracy(
    guess: np.ndarray, fixed: np.ndarray, factors: int, matrix: np.ndarray | None
) -> Result:
    right = guess == fixed
    with np.errstate(invalid="ignore"):  # a factor that no test group fixed has no accuracy
        recall = np.bincount(fixed, right, factors) / np.bincount(fixed, minlength=factors)
    return Result(float(right.mean()), matrix, {"": recall})


class Higgins(_FixedFactor):
    """The β-VAE score: a linear classifier guesses which factor was held fixed.

    A group consists of L pairs of rows, and the two rows of each pair agree on one chosen factor
    (Higgins et al. 2017). A logistic regression (L2 penalty, C = 1, 100 L-BFGS steps) predicts that
    factor from the group's mean of |z − z′|. The score is its accuracy on new groups. It needs two
    factors, and compares with disentanglement_lib's β-VAE score at the same L.

    The data need not be a full grid. A row is picked at random, and its partner is drawn with
    replacement from the rows that share its value.

    The score reaches 1 on many entangled codes. It rises with L, and falls when the latents have a
    small scale. Training and test groups come from the same rows, so with few rows even shuffled
    codes beat chance.
    """

    needs = ()

    group_size: int = Field(64, ge=1, le=10_000)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        codes = sample.codes

        def differences(peers: _Peers, shape: tuple[int, int]) -> np.ndarray:
            rows = peers.anchors(shape, rng)
            pairs = codes.take(rows, axis=0)
            pairs -= codes.take(peers.draw(rows, shape, rng), axis=0)
            return np.abs(pairs, out=pairs).mean(axis=0)

        train, (features, fixed) = self._examples(sample, rng, differences)
        guess = fit_logistic(*train).predict(features)
        return _accuracy(guess, fixed, len(sample.factor_names), None)


class KimMnih(_FixedFactor):
    """The FactorVAE score: the latent that varies least in a group votes for the fixed factor.

    A group consists of L rows that share a value of one factor, drawn with replacement as for
    `higgins`. The latent with the least variance in the group, relative to its variance over all
    rows, casts the vote (Kim and Mnih 2018). Each latent is assigned the factor that it voted for
    most often in the training groups, and the score is the accuracy of the test votes. It needs two
    factors, and compares with disentanglement_lib's FactorVAE score at the same L.

    A block's variance is the sum of its latents' variances. The matrix holds each latent's share of
    each factor's training votes.

    Only the winner of each vote counts, so a second latent that holds the same factor costs
    nothing. The score rises with L, and `min_std` drops a faint latent even if it is informative.
    """

    needs = ()

    min_std: float = Field(0.05, ge=0, le=1e6)
    """A latent with a smaller standard deviation counts as collapsed, and does not vote."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        codes, factors = sample.codes, len(sample.factor_names)
        members = np.zeros((codes.shape[1], len(sample.units)))
        for u, unit in enumerate(sample.units):
            members[unit, u] = 1
        overall = (codes.var(axis=0, ddof=1) * varies(codes)) @ members
        voters = np.flatnonzero((overall > 0) & (np.sqrt(overall) >= self.min_std))
        if not len(voters):
            raise NotApplicable(
                f"every latent is constant or on too small a scale (standard deviation under "
                f"min_std = {self.min_std:g})"
            )
        weights = members[:, voters] / overall[voters]

        def vote(peers: _Peers, shape: tuple[int, int]) -> np.ndarray:
            rows = peers.draw(peers.anchors(shape[1], rng), shape, rng)
            groups = codes.take(rows, axis=0)  # [L, groups, D]
            groups -= groups.mean(axis=0)
            return voters[np.argmin(np.einsum("lgd,lgd->gd", groups, groups) @ weights, axis=1)]

        train, (voter, fixed) = self._examples(sample, rng, vote)
        votes = np.zeros((len(sample.units), factors))
        np.add.at(votes, train, 1)
        shares = votes / np.maximum(votes.sum(axis=0), 1)
        return _accuracy(votes.argmax(axis=1)[voter], fixed, factors, shares)
