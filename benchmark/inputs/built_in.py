"""What the name of a built-in data set says about a user's factors."""

import re
from dataclasses import replace

from disbench.base.errors import listed, nearest
from disbench.base.factors import Factor
from disbench.base.text import matching
from disbench.datasets import DATASETS


def as_in_dataset(
    factors: list[Factor], dataset: str, notes: list[str]
) -> tuple[list[Factor], list[str]]:
    """The factors as a study has them, and the names of those that it takes to be categorical.

    Constant columns that the set does not have are dropped, and unnamed factors get its names.
    """
    if dataset not in DATASETS:
        if guess := nearest(dataset, DATASETS):
            notes.append(
                f"{dataset} is not a built-in data set, so it is used only as a name. "
                f"{guess}".strip()
            )
        return factors, []
    info = DATASETS[dataset]().info()
    known = info.factor_names
    unnamed = all(re.fullmatch(r".*_\d+", factor.name) for factor in factors)
    extra = [f for f in factors if not f.varies and not matching(f.name, known)]
    extra = extra[: max(0, len(factors) - len(known))] if unnamed else extra
    if 0 < len(extra) < len(factors):
        names = listed([factor.name for factor in extra])
        notes.append(f"left out {names}: constant, and not a factor of {info.name}")
        factors = [factor for factor in factors if factor not in extra]
    if unnamed and len(factors) == len(known):
        factors = [replace(f, name=name) for f, name in zip(factors, known, strict=True)]
        counts = [factor.indices().max() + 1 for factor in factors]
        if any(count > size for count, size in zip(counts, info.factor_sizes, strict=True)):
            notes.append(
                f"the factors were taken as {listed(known)}, but have {listed(counts)} values, and "
                f"{info.name}'s have {listed(info.factor_sizes)}. If their order differs, name them"
            )
    elif strays := [f.name for f in factors if not matching(f.name, known)]:
        notes.append(
            f"{info.name} has no factor {listed(strays)}, so scores may differ from a study's. "
            "The categorical factors and dci's tree depths are looked up by these names: "
            f"{listed(known)}"
        )
    present = [factor.name for factor in factors]
    return factors, [known[k] for k in info.categorical if matching(known[k], present)]
