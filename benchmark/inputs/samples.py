"""Make a sample of a user's inputs, as a study on the same data set would."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from disbench.base.errors import UsageError, listed, nearest
from disbench.datasets import DATASETS, DatasetInfo
from disbench.datasets.factors import one_hot_groups, ranks
from disbench.inputs.columns import factor_positions, matching
from disbench.inputs.reading import Inputs
from disbench.metrics import Sample, make_sample
from disbench.metrics.arrays import factor_index, flatten_blocks
from disbench.metrics.numerics import varies
from disbench.metrics.supervised import keep_factors


def sample_of(
    inputs: Inputs,
    dataset: str | None,
    categorical: Sequence[int | str],
    block_size: int,
    **options: Any,
) -> Sample:
    """A built-in `dataset` names the factors and says which are categorical, unless the user did.

    `options` go to `make_sample`.
    """
    sample = make_sample(
        inputs.codes,
        inputs.factors,
        factor_names=inputs.factor_names,
        logvar=inputs.logvar,
        **options,
    )
    if block_size != 1:
        if flatten_blocks(inputs.codes)[1]:
            raise UsageError("codes of [rows, blocks, width] have their blocks: drop --block-size")
        width = sample.codes.shape[1]
        if block_size < 1 or width % block_size:
            raise UsageError(f"--block-size {block_size} does not divide the {width} latents")
        starts = range(0, width, block_size)
        sample = replace(sample, blocks=tuple(tuple(range(j, j + block_size)) for j in starts))
    if sample.factors is None:
        return sample
    sample = _without_rounding(sample, inputs.notes)
    # A position counts in the user's columns, so it is settled before any is dropped.
    now = [c for c in categorical if factor_positions(c, sample.factor_names)]
    later = [c for c in categorical if c not in now]
    sample = _without_one_hot(_marked(sample, now), inputs.notes)
    if dataset in DATASETS:
        info = DATASETS[dataset]().info()
        sample = _named_as(sample, info, inputs.notes)
        known = [] if categorical else [info.factor_names[k] for k in info.categorical]
        later += [name for name in known if matching(name, sample.factor_names)]
    elif dataset and (guess := nearest(dataset, DATASETS)):
        inputs.notes.append(
            f"{dataset} is no built-in data set, so it is only a name. {guess}".strip()
        )
    # Sums round differently in another layout, and a forest makes much of that.
    factors = np.ascontiguousarray(sample.labels)
    factors.flags.writeable = False
    return _marked(replace(sample, factors=factors), later)


def _marked(sample: Sample, categorical: Sequence[int | str]) -> Sample:
    names = sample.factor_names
    found = [factor_index(k, names) for c in categorical for k in factor_positions(c, names) or [c]]
    return replace(sample, categorical=tuple(sorted({*sample.categorical, *found})))


def _named_as(sample: Sample, info: DatasetInfo, notes: list[str]) -> Sample:
    """Drop constant columns that the set does not have, and give unnamed factors its names."""
    names, known = sample.factor_names, info.factor_names
    unnamed = all(re.fullmatch(r".*_\d+", name) for name in names)
    extra = [k for k in np.flatnonzero(~varies(sample.labels)) if not matching(names[k], known)]
    extra = extra[: max(0, len(names) - len(known))] if unnamed else extra
    if 0 < len(extra) < len(names):
        notes.append(
            f"left out {listed([names[k] for k in extra])}: constant, and no factor of {info.name}"
        )
        sample = keep_factors(sample, ~np.isin(range(len(names)), extra))
    names = sample.factor_names
    if unnamed and len(names) == len(known):
        text = tuple(
            new for old, new in zip(names, known, strict=True) if old in sample.text_factors
        )
        sample = replace(sample, factor_names=known, text_factors=text)
        if ((counts := sample.classes.max(axis=0) + 1) > info.factor_sizes).any():
            notes.append(
                f"the factors were taken as {listed(known)}, but have {listed(counts.tolist())} "
                f"values, and {info.name}'s have {listed(info.factor_sizes)}. If their order "
                "differs, name them"
            )
    elif strays := [name for name in names if not matching(name, known)]:
        notes.append(
            f"{info.name} has no factor {listed(strays)}, so scores may differ from a study's, "
            f"which knows the categorical factors and dci's depths by name: {listed(known)}"
        )
    return sample


def _without_rounding(sample: Sample, notes: list[str]) -> Sample:
    """Make one level of values that differ only by rounding, as after a trip through float32."""
    factors = sample.labels.copy()
    for name, column in zip(sample.factor_names, factors.T, strict=True):
        levels = ranks(column)
        count = levels.max() + 1
        if count < len(np.unique(column)) and count <= len(column) // 2:
            lowest = np.full(count, np.inf)
            np.minimum.at(lowest, levels, column)
            column[:] = lowest[levels]
            notes.append(f"values of {name} that differ only by rounding were taken as one")
    return replace(sample, factors=factors)


def _without_one_hot(sample: Sample, notes: list[str]) -> Sample:
    """Undo `pandas.get_dummies`: pos_0, pos_1, ... become numbers, and any others classes."""
    factors, names = sample.labels.astype(float), list(sample.factor_names)
    keep, unordered = np.ones(len(names), bool), []
    for group in (groups := one_hot_groups(sample.labels)):
        given = sample.factor_names[group.start : group.stop]
        # The longest beginning that the names share, up to a separator or a number.
        stems = (
            given[0][: cut.start()]
            for cut in re.finditer(r"(?<=[_= ])|(?<![\d.-])(?=\d)", given[0])
        )
        stem = max((s for s in stems if all(n.startswith(s) for n in given)), key=len, default="")
        levels = [name.removeprefix(stem) for name in given]
        numbers = all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels)
        numbered = numbers and stem != "factor_"
        values = np.array(levels, float) if numbers else np.argsort(np.argsort(levels))
        factors[:, group.start] = sample.labels[:, group] @ values
        name = stem.rstrip("_= ")
        names[group.start] = name if name not in ("", "factor", *names) else given[0]
        keep[group[1:]] = False
        unordered += [] if numbered else [group.start]
        notes.append(
            f"took the one-hot columns {listed(given, 4)} as one factor, {names[group.start]}"
        )
    if not groups:
        return sample
    merged = replace(sample, factors=factors, factor_names=tuple(names))
    return keep_factors(_marked(merged, unordered), keep)
