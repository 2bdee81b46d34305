"""Checks for inputs on which a metric is well defined but misleading.

Each takes a sample whose factors all vary, and yields warnings that name the cause.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from disbench.base.errors import listed
from disbench.base.factors import CONTINUOUS_BINS
from disbench.metrics.numerics import dense_ranks, joint_counts, standardise, varies
from disbench.metrics.sample import Sample

SMALL_SD = 0.1
LEAST_GAIN = 0.02
MEANINGLESS = "meaningless for this code: "
"""Starts a warning that holds only if it holds for every factor."""


def few_rows(sample: Sample) -> Iterator[str]:
    if len(sample.codes) < 1000:
        yield f"only {len(sample.codes)} rows: with fewer than 1,000, scores are noisy and biased"


def constant_codes(sample: Sample) -> Iterator[str]:
    if not varies(sample.codes).any():
        yield "every latent is constant"


def stray_classes(sample: Sample) -> Iterator[str]:
    for name, classes in zip(sample.factor_names, sample.classes.T, strict=True):
        counts = np.bincount(classes)
        if counts.min() == 1 and np.median(counts) >= 20:
            yield (f"a value of factor {name} occurs in one row only; check whether it is a typo")


def ordered_labels(sample: Sample) -> Iterator[str]:
    """For metrics that regress on a factor's values. Two labels have only one order, up to sign."""
    pairs = zip(sample.factor_names, sample.classes.T, strict=True)
    if names := [name for name, c in pairs if name in sample.text_factors and c.max() > 1]:
        yield (
            f"the labels of {listed(names)} were numbered in sorted order, and this score "
            "depends on that order; give numbers to choose another"
        )


def outliers(sample: Sample) -> Iterator[str]:
    """A few rows that stretch a latent squeeze the rest into a few bins and inflate its spread."""
    tail = max(1, len(sample.codes) // 500)
    ordered = np.sort(sample.codes, axis=0)
    stretched = ordered[-1 - tail] - ordered[tail] < (ordered[-1] - ordered[0]) / 2
    if stretched.any():
        yield (
            f"outliers: {2 * tail} rows or fewer make up over half the range of latent "
            f"{listed(np.flatnonzero(stretched).tolist())}, which distorts scores that use a "
            "range or a variance; check those rows, or rank-transform the codes"
        )


def binned_factors(sample: Sample) -> Iterator[str]:
    if sample.continuous:
        names = listed([sample.factor_names[k] for k in sample.continuous])
        yield f"continuous factors were cut into {CONTINUOUS_BINS} classes of equal count: {names}"


def small_scale(sample: Sample) -> Iterator[str]:
    """Fixed penalties and thresholds overlook a latent that holds a factor at a small scale."""
    sd = sample.codes.std(axis=0) * varies(sample.codes)
    small = (sd > 0) & (sd < SMALL_SD)
    if not small.any():
        return
    if sd.max() >= SMALL_SD:
        # Idle latents are small too. Keep those that explain some factor best, and well.
        z, holds = standardise(sample.codes), np.zeros_like(small)
        for classes in sample.classes.T:
            counts = np.bincount(classes)
            explained = [np.sum(np.bincount(classes, x) ** 2 / counts) / len(z) for x in z.T]
            holds[np.argmax(explained)] |= max(explained) > 0.5
        small &= holds
    if small.any():
        yield (
            f"small scale: the standard deviation is under {SMALL_SD} in latent "
            f"{listed(np.flatnonzero(small).tolist())}, and this score assumes codes of about "
            "unit scale; standardise them if the scale is arbitrary"
        )


def uneven_split(sample: Sample) -> Iterator[str]:
    """Rows sorted by factor and then cut in two leave the predictors nothing to learn from."""
    train, test = sample.split(sample.classes)
    if min(len(train), len(test)) < 30:
        yield f"too few rows on one side of the split: {len(train)} to fit, {len(test)} to test"
    for name, seen, asked in zip(sample.factor_names, train.T, test.T, strict=True):
        for side, lost in (("training", np.isin(asked, seen)), ("test", np.isin(seen, asked))):
            if not lost.all():
                yield f"some classes of factor {name} are absent from the {side} rows"


def small_groups(sample: Sample) -> Iterator[str]:
    pairs = zip(sample.factor_names, sample.classes.T, strict=True)
    if names := [name for name, classes in pairs if np.bincount(classes).min() < 10]:
        yield (
            f"groups of fewer than 10 rows share a value of {listed(names)}, "
            "so rows repeat within a group and the score is optimistic"
        )


def _dependent(first: np.ndarray, second: np.ndarray, least: float = 0) -> bool:
    """Whether Pearson's chi-squared of two [N] classes is far beyond chance, and by `least`."""
    joint = joint_counts(first, second)
    expected = np.outer(joint.sum(1), joint.sum(0)) / len(first)
    freedom = (joint.shape[0] - 1) * (joint.shape[1] - 1)
    excess = np.sum((joint - expected) ** 2 / expected) - freedom
    return excess > max(least, 10 + 6 * np.sqrt(2 * freedom))


def correlated_factors(sample: Sample) -> Iterator[str]:
    """Those whose dependence is as strong as a correlation of about 0.2."""
    named = zip(sample.factor_names, sample.classes.T, strict=True)
    pairs = [
        f"{first} with {second}"
        for (first, a), (second, b) in combinations(named, 2)
        if _dependent(a, b, 0.04 * len(a))
    ]
    if pairs:
        yield f"correlated factors ({listed(pairs)}): holding one fixed also narrows the other"


def unrelated_codes(sample: Sample) -> Iterator[str]:
    """For metrics that give noise a good score. Each latent is cut into eighths by its ranks."""
    live = sample.codes.T[varies(sample.codes)]
    for latent in live:
        ordered = np.sort(latent)
        middle = np.searchsorted(ordered, latent) + np.searchsorted(ordered, latent, "right")
        eighths = dense_ranks(4 * middle // len(latent))
        if any(_dependent(eighths, classes) for classes in sample.classes.T):
            return
    if len(live):  # else `constant_codes` has spoken
        yield f"{MEANINGLESS}no latent is clearly related to any factor, so it scores chance alone"


def unpredicted(gains: np.ndarray, parts: str) -> list[str]:
    """`gains` [K] is the share of a blind guess's test error that each predictor removes."""
    if gains.max() > LEAST_GAIN:
        return []
    return [f"{MEANINGLESS}no factor is predicted much better than by a guess; ignore {parts}"]


def accuracy_gains(sample: Sample, accuracy: np.ndarray) -> np.ndarray:
    """`unpredicted`'s gains from test accuracies [K], over guessing the commonest class.

    Two standard errors are taken off, since on few rows one of K guessers is often lucky.
    """
    asked = sample.split(sample.classes)[1]
    accuracy = accuracy - 2 * np.sqrt(accuracy * (1 - accuracy) / len(asked))
    guessed = np.array([np.bincount(classes).max() for classes in asked.T]) / len(asked)
    return 1 - (1 - accuracy + 1e-9) / (1 - guessed + 1e-9)
