"""Checks for inputs on which a metric is well defined but misleading.

Each takes a sample whose factors all vary, and yields warnings that name the cause.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from disbench.base.errors import listed
from disbench.base.factors import CONTINUOUS_BINS
from disbench.metrics.numerics import joint_counts, standardise, varies
from disbench.metrics.sample import Sample

SMALL_SD = 0.1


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
            yield f"a value of factor {name} occurs in one row only; is it a slip?"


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
            f"small scale: latent {listed(np.flatnonzero(small).tolist())} has a standard "
            f"deviation under {SMALL_SD}, and this score assumes codes of about unit scale; "
            "standardise them if the scale is arbitrary"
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


def correlated_factors(sample: Sample) -> Iterator[str]:
    """Pearson's chi-squared: far beyond chance, and as strong as a correlation of about 0.2."""
    rows, pairs = len(sample.codes), []
    for a, b in combinations(range(len(sample.factor_names)), 2):
        joint = joint_counts(sample.classes[:, a], sample.classes[:, b])
        expected = np.outer(joint.sum(1), joint.sum(0)) / rows
        freedom = (joint.shape[0] - 1) * (joint.shape[1] - 1)
        excess = np.sum((joint - expected) ** 2 / expected) - freedom
        if excess > max(0.04 * rows, 10 + 6 * np.sqrt(2 * freedom)):
            pairs.append(f"{sample.factor_names[a]} with {sample.factor_names[b]}")
    if pairs:
        yield f"correlated factors ({listed(pairs)}): holding one fixed also narrows the other"
