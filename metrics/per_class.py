"""Each class against the rest, as a factor of its own."""

from dataclasses import replace

import numpy as np

from disbench.metrics.base import Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.sample import Sample


def by_class(sample: Sample, left_out: tuple[str, ...]) -> tuple[Sample, np.ndarray]:
    """The sample with a column of 0 and 1 for each class, and the factor that each came from.

    A continuous factor stays whole, and so does one with two classes, which pose one question.
    """
    known = np.ones(sample.labels.shape, bool) if sample.known is None else sample.known
    columns: list[tuple[int, str, np.ndarray]] = []
    for k, (name, values) in enumerate(zip(sample.factor_names, sample.labels.T, strict=True)):
        classes = np.unique(values[known[:, k]])
        if name in left_out or k in sample.continuous or len(classes) <= 2:
            columns.append((k, name, values))
        elif 2 * len(classes) > len(values):
            raise NotApplicable(f"too few rows for {len(classes)} classes of {name}; is it an id?")
        else:
            columns += [(k, f"{name} class {n}", values == v) for n, v in enumerate(classes)]
    owners, names, labels = zip(*columns, strict=True)
    unordered = {sample.factor_names[k] for k in sample.categorical}
    split = replace(
        sample,
        factors=np.stack(labels, axis=1, dtype=sample.labels.dtype),
        factor_names=names,
        categorical=tuple(n for n, name in enumerate(names) if name in unordered),
        known=None if sample.known is None else known[:, owners],
        training_factors=None,
    )
    return split, np.array(owners)


def by_factor(result: Result, owners: np.ndarray) -> Result:
    """A factor's score is the mean over its scored classes. A matrix has no such mean."""

    def means(scores: np.ndarray) -> np.ndarray:
        counts = np.bincount(owners, ~np.isnan(scores))
        return np.bincount(owners, np.nan_to_num(scores)) / np.where(counts, counts, np.nan)

    per_factor = {part: means(scores) for part, scores in result.per_factor.items()}
    return replace(result, matrix=None, per_factor=per_factor)
