"""The audit of "Flexibly Fair Representation Learning by Disentanglement"."""

import copy
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from disbench.base.errors import listed
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import draw_seed, standardise
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import MIN_ROWS

DEFAULT_TARGET = "pos_x"
DEFAULT_ATTRIBUTES = ("shape", "scale")
PATIENCE = 5


def upper_half(values: np.ndarray) -> np.ndarray:
    """[N]: whether each is in the upper half of the distinct values (appendix B)."""
    distinct = np.unique(values)
    return values >= distinct[len(distinct) // 2]


def parity_gap(predicted: np.ndarray, group: np.ndarray) -> float:
    """|P(ŷ = 1 | a = 1) − P(ŷ = 1 | a = 0)|, or NaN if either side has no rows."""
    if group.all() or not group.any():
        return np.nan
    return abs(predicted[group].mean() - predicted[~group].mean())


class Fairness(Metric):
    """Accuracy and demographic parity of a classifier, once sensitive latents are noise.

    Creager et al. (2019). `parity_gap` and `accuracy` are means over the attributes taken one at
    a time; `and_` and `or_` are for the groups that all of them define together; `raw_` is
    `parity_gap` and `accuracy` with nothing hidden.
    """

    outputs: ClassVar[dict[str, Direction]] = {
        "parity_gap": "lower",
        "accuracy": "higher",
        "and_parity_gap": "lower",
        "and_accuracy": "higher",
        "or_parity_gap": "lower",
        "or_accuracy": "higher",
        "raw_parity_gap": "lower",
        "raw_accuracy": "higher",
    }

    target: str = DEFAULT_TARGET
    attributes: tuple[str, ...] = Field(DEFAULT_ATTRIBUTES, min_length=1)
    max_epochs: int = Field(50, ge=1, le=10_000)

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        # Defaults that a data set lacks only skip the metric, but a chosen name must exist.
        if self.target != DEFAULT_TARGET:
            factor_index(self.target, factor_names)
        if self.attributes != DEFAULT_ATTRIBUTES:
            for name in self.attributes:
                factor_index(name, factor_names)
        if self.target in self.attributes:
            raise ValueError(f"{self.target} cannot be both the target and a sensitive attribute")
        if not set(self.attributes) <= set(factor_names):
            return self
        ordered = tuple(name for name in factor_names if name in self.attributes)
        return self.model_copy(update={"attributes": ordered})

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        target, *groups = self._binary_factors(sample)
        codes = standardise(sample.codes, sample.train_rows)
        noise, seed = rng.standard_normal(codes.shape), draw_seed(rng)
        (seen, asked), tested = sample.split(target), [sample.split(g)[1] for g in groups]

        def predict(hidden: list[int]) -> np.ndarray:
            inputs = codes.copy()
            inputs[:, hidden] = noise[:, hidden]
            train, test = sample.split(inputs)
            return _classify(train, seen, test, self.max_epochs, seed)

        def audit(predicted: np.ndarray, group: np.ndarray) -> tuple[float, float]:
            return parity_gap(predicted, group), np.mean(predicted == asked)

        holders = [
            _holders(sample, codes, name, group)
            for name, group in zip(self.attributes, groups, strict=True)
        ]
        singles = np.array([audit(predict(h), g) for h, g in zip(holders, tested, strict=True)])
        raw = predict([])
        scores = {"": singles.mean(0), "raw_": np.mean([audit(raw, g) for g in tested], axis=0)}
        if len(groups) > 1:
            blind = predict([j for latents in holders for j in latents])
            scores["and_"] = audit(blind, np.all(tested, axis=0))
            scores["or_"] = audit(blind, np.any(tested, axis=0))
        values = {
            prefix + part: value
            for prefix, pair in scores.items()
            for part, value in zip(("parity_gap", "accuracy"), pair, strict=True)
        }
        per_factor = np.full((2, len(sample.factor_names)), np.nan)
        per_factor[:, [sample.factor_names.index(name) for name in self.attributes]] = singles.T
        why = "the test rows are all inside or all outside the group"
        return Result(
            values,
            per_factor={"parity_gap": per_factor[0], "accuracy": per_factor[1]},
            missing={
                part: why if part in values else "needs two attributes or more"
                for part in self.outputs
                if np.isnan(values.get(part, np.nan))
            },
            warnings=self._nothing_to_find(target, groups),
        )

    def _binary_factors(self, sample: Sample) -> list[np.ndarray]:
        """The target, then each attribute."""
        factors, names = sample.labels, (self.target, *self.attributes)
        if absent := [name for name in names if name not in sample.factor_names]:
            raise NotApplicable(
                f"the data has no factor {listed(absent)}: set `target` and `attributes`"
            )
        if sample.train_rows < MIN_ROWS // 2:
            raise NotApplicable(f"too few training rows: {sample.train_rows}")
        columns = [upper_half(factors[:, sample.factor_names.index(name)]) for name in names]
        for name, column in zip(names, columns, strict=True):
            if any(side.all() or not side.any() for side in sample.split(column)):
                raise NotApplicable(f"{name} is on one side in all training or all test rows")
        return columns

    def _nothing_to_find(self, target: np.ndarray, groups: list[np.ndarray]) -> list[str]:
        correlations = np.corrcoef([target, *groups])[0, 1:]
        if np.abs(correlations).max() * np.sqrt(len(target)) > 3:
            return []
        return [
            f"{self.target} is uncorrelated with {listed(self.attributes)} in these rows, so even "
            "a perfect classifier has no parity gap: score the biased `train` split as well"
        ]


def _holders(sample: Sample, codes: np.ndarray, name: str, group: np.ndarray) -> list[int]:
    """The latent trained to hold an attribute, or else the one most correlated, with its block."""
    if name in sample.sensitive:
        return [sample.sensitive[name]]
    rows = sample.train_rows
    best = np.abs(group[:rows] @ codes[:rows]).argmax()  # the codes are standardised
    return next(unit for unit in sample.units if best in unit)


def _classify(
    train: np.ndarray, labels: np.ndarray, test: np.ndarray, max_epochs: int, seed: int
) -> np.ndarray:
    """The classifier of appendix D. scikit-learn's own early stopping goes by accuracy."""
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    rng, classes = np.random.RandomState(seed), [False, True]
    held, fitted = np.split(rng.permutation(len(train)), [len(train) // 10])
    train, test = train.astype(np.float32), test.astype(np.float32)
    network = MLPClassifier((128, 128), alpha=0, batch_size=min(64, len(fitted)), random_state=rng)
    best, best_loss, best_epoch = network, np.inf, 0
    for epoch in range(max_epochs):
        network.partial_fit(train[fitted], labels[fitted], classes=classes)
        loss = log_loss(labels[held], network.predict_proba(train[held])[:, 1], labels=classes)
        if loss < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(network), loss, epoch
        elif epoch - best_epoch >= PATIENCE:
            break
    return best.predict(test)
