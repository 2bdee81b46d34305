"""What a code is worth to a classifier with few labels, or with biased ones."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from disbench.metrics import diagnostics
from disbench.metrics.base import Direction, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import (
    draw_seed,
    fit_capped,
    fit_forest,
    fit_logistic,
    standardise,
    varies,
)
from disbench.metrics.progress import counted
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric

_FEW, _DRAWS, _TREES = 100, 5, 40


class Downstream(SupervisedMetric):
    """The test accuracy of a classifier for each factor, by the number of labels that it learns
    from.

    The classifiers see standardised codes (Locatello et al. 2019). Scores compare with
    disentanglement_lib's at `probe: boosted`.

    - `downstream`, the headline, is the mean accuracy over factors with the most labels.
      `downstream.worst` is the accuracy of the worst factor.
    - `downstream.at_10`, `downstream.at_100` and so on are the means for each of `sizes`. Up to 100
      labels, the accuracy is averaged over five sets of them.
    - `downstream.efficiency` is the accuracy with 100 labels, as a share of the headline. A useless
      code has an efficiency of about 1, so read the two together.

    With `fit_on: train`, the classifiers learn from the model's own training rows, which carry the
    regime's bias. They are still tested on the balanced or withheld rows. The drop from
    `fit_on: test` shows the harm that the bias does.
    """

    needs = ()
    by_factor = True
    checks = (diagnostics.binned_factors,)
    quicker = "Give it fewer `sizes`, or `reduce: pca`."

    sizes: tuple[int, ...] = Field((10, 100, 1000, 10_000), min_length=1)
    """The numbers of labelled rows to learn from."""
    probe: Literal["forest", "logistic", "boosted"] = "forest"
    """The classifier. `forest` has 40 trees, and reports mark it as our variant. `boosted` is
    disentanglement_lib's, and is far slower.
    """
    fit_on: Literal["test", "train"] = "test"
    """`test` takes the labelled rows from the scored rows. `train` takes them from the model's
    training rows, and needs a study.
    """

    @field_validator("sizes")
    @classmethod
    def _ascending(cls, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if min(sizes) < 1:
            raise ValueError("sizes must be 1 or more")
        return tuple(sorted(set(sizes)))

    def all_outputs(self) -> dict[str, Direction]:
        parts = ["", "worst", *(f"at_{size}" for size in self.sizes)]
        if _FEW in self.sizes[:-1]:
            parts.append("efficiency")
        return dict.fromkeys(parts, "higher")

    def expected_seconds(self, sample: Sample) -> float:
        rows, latents = min(sample.train_rows, self.sizes[-1]), sample.codes.shape[1]
        classes = sample.class_count
        costs = {
            "forest": 1.5e-5 * rows * latents**0.5 * len(sample.factor_names),
            "logistic": 4e-8 * rows * (latents + 100) * classes,
            "boosted": 1.6e-4 * rows * latents * classes,
        }
        return costs[self.probe]

    def prepared(self, sample: Sample) -> tuple[Sample, list[str]]:
        sample, notes = super().prepared(sample)
        if self.fit_on == "test":
            return sample, notes
        if (seen := sample.training) is None:
            raise NotApplicable(
                "`fit_on: train` needs a study's run, and rows that it did not train on. For codes "
                "of your own, put the training rows first and give train_rows"
            )
        masks = [
            np.ones(s.labels.shape, bool) if s.known is None else s.known for s in (seen, sample)
        ]
        joined = Sample(
            codes=np.vstack([seen.codes, sample.codes]),
            factors=np.vstack([seen.labels, sample.labels]),
            factor_names=sample.factor_names,
            categorical=sample.categorical,
            measured=sample.measured,
            train_rows=len(seen.codes),
            known=None if all(mask.all() for mask in masks) else np.vstack(masks),
        )
        return joined, notes

    def usable_factors(self, sample: Sample) -> np.ndarray:
        """A factor may be constant among withheld rows: a probe can still get it wrong."""
        if not 0 < sample.train_rows < len(sample.codes):
            raise NotApplicable("every labelled row is on one side of the split")
        return self._wanted(sample) & varies(sample.classes)

    def _fit(self, inputs: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> Any:
        from sklearn.dummy import DummyClassifier
        from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

        if np.ptp(classes) == 0:
            return DummyClassifier().fit(inputs, classes)
        if self.probe == "logistic":
            return fit_logistic(inputs, classes)
        if self.probe == "boosted":
            return fit_capped(
                GradientBoostingClassifier(random_state=draw_seed(rng)), inputs, classes
            )
        forest = RandomForestClassifier(_TREES, random_state=draw_seed(rng))
        return fit_forest(forest, inputs, classes)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        train, test = sample.split(standardise(sample.codes, sample.train_rows).astype(np.float32))
        most = min(self.sizes[-1], len(train))
        sizes = sorted({size for size in self.sizes if size <= most} | {most})
        accuracy = np.zeros((len(sizes), len(sample.factor_names)))
        for k in counted(range(accuracy.shape[1])):
            seen, asked = sample.split(sample.classes[:, k])
            for n, size in enumerate(sizes):
                # So few labels are a lottery, so several sets of them are averaged.
                draws = min(_DRAWS, len(train) // size) if size <= _FEW else 1
                sets = rng.permutation(len(train))[: draws * size].reshape(draws, size)
                probes = (self._fit(train[rows], seen[rows], rng) for rows in sets)
                accuracy[n, k] = np.mean([probe.predict(test) == asked for probe in probes])
        parts = {f"at_{size}": accuracy[n] for n, size in enumerate(sizes) if size in self.sizes}
        lacking = f"needs more than the {len(train):,} rows that there are to fit on"
        missing = {f"at_{size}": lacking for size in self.sizes if size > most}
        short = [f"its main score is for {most:,} labels, since there are no more rows to fit on"]
        warnings = short if missing else []
        if "efficiency" in self.all_outputs():
            gains = diagnostics.accuracy_gains(sample, accuracy[-1])
            warnings += diagnostics.unpredicted(gains, "efficiency")
        columns = Result({}, None, {"": accuracy[-1]} | parts, missing, warnings)
        return self.join(sample, columns)

    def join(self, sample: Sample, columns: Result) -> Result:
        values = {part: float(scores.mean()) for part, scores in columns.per_factor.items()}
        values["worst"] = float(columns.per_factor[""].min())
        if "efficiency" in self.all_outputs() and values[""] and f"at_{_FEW}" in values:
            values["efficiency"] = values[f"at_{_FEW}"] / values[""]
        return replace(columns, values=values)
