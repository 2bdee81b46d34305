"""Total AUROC difference, for binary attributes."""

from dataclasses import replace
from itertools import permutations
from typing import ClassVar

import numpy as np
from pydantic import Field

from disbench.metrics.base import Direction, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import entropy, gaps, information_of, joint_counts
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric


class Tad(SupervisedMetric):
    """The total AUROC difference (TAD), for factors with two values.

    For each such attribute, take the lead in AUROC of the best latent over the second best. `tad`
    is the sum of these leads (Yeats et al. 2022), and `tad.attributes` is the number of attributes
    that pass `min_auroc` and `max_overlap`. The matrix holds the AUROCs. Blocks need `reduce: pca`.

    Our AUROC is exact. The authors' code takes 101 thresholds, so its scores differ slightly.
    """

    needs = ()
    outputs: ClassVar[dict[str, Direction]] = {"": "higher", "attributes": "higher"}
    by_factor = True
    handles_blocks = False

    min_auroc: float = Field(0.75, ge=0.5, le=1)
    """An attribute counts only if its best latent reaches this AUROC."""
    max_overlap: float = Field(0.2, ge=0, le=1)
    """An attribute counts only if no other attribute explains more than this share of its entropy.
    """
    min_range: float = Field(0.2, ge=0)
    """A latent whose range is at most this counts as unused, and gets an AUROC of 0.5."""

    def _wanted(self, sample: Sample) -> np.ndarray:
        known = np.ones(sample.labels.shape, bool) if sample.known is None else sample.known
        counts = [len(np.unique(v[rows])) for v, rows in zip(sample.labels.T, known.T, strict=True)]
        if 2 not in counts:
            raise NotApplicable("needs a factor with two values")
        return super()._wanted(sample) & (np.array(counts) <= 2)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from scipy.stats import rankdata

        positive = sample.classes.sum(axis=0)
        above = rankdata(sample.codes, axis=0).T @ sample.classes - positive * (positive + 1) / 2
        areas = 0.5 + np.abs(above / (positive * (len(sample.codes) - positive)) - 0.5)
        areas[np.ptp(sample.codes, axis=0) <= self.min_range] = 0.5
        return self.join(sample, Result({}, areas))

    def join(self, sample: Sample, columns: Result) -> Result:
        areas = np.asarray(columns.matrix)
        overlap = np.zeros(areas.shape[1])
        for a, b in permutations(range(len(overlap)), 2):
            both = slice(None) if sample.known is None else sample.known[:, [a, b]].all(axis=1)
            if len(pair := sample.classes[:, [a, b]][both]):
                joint = joint_counts(*pair.T)
                share = information_of(joint) / (entropy(joint.sum(1)) or np.inf)
                overlap[a] = max(overlap[a], share)
        counts = (areas.max(axis=0) >= self.min_auroc) & (overlap <= self.max_overlap)
        leads = gaps(areas) * counts
        values = {"": float(leads.sum()), "attributes": float(counts.sum())}
        return replace(columns, values=values, per_factor={"": leads})
