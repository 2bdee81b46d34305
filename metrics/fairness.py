"""The audit of "Flexibly Fair Representation Learning by Disentanglement"."""

import copy
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from disbench.base.errors import listed
from disbench.base.text import known_name
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import Direction, Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import dense_ranks, draw_seed, standardise
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import MIN_ROWS

DEFAULT_TARGET = "pos_x"
DEFAULT_ATTRIBUTES = ("shape", "scale")
PATIENCE = 5
LEVELS = 8  # of a factor, at most, when rows are weighted by their factors
FEW_ROWS = 100
CHANCE = 4  # standard errors of a correlation, in the weighted rows and in their weights


def upper_half(values: np.ndarray) -> np.ndarray:
    """[N]: whether each is in the upper half of the distinct values (appendix B)."""
    distinct = np.unique(values)
    return values >= distinct[len(distinct) // 2]


def parity_gap(predicted: np.ndarray, group: np.ndarray, weights: np.ndarray) -> float:
    """|P(ŷ = 1 | a = 1) − P(ŷ = 1 | a = 0)|, or NaN if either side has no weight."""
    sides = weights * group, weights * ~group
    if not all(side.any() for side in sides):
        return np.nan
    inside, outside = (np.average(predicted, weights=side) for side in sides)
    return abs(inside - outside)


def training_weights(sample: Sample, columns: list[int]) -> np.ndarray:
    """[N] weights under which these factors have the joint that the model was trained on."""
    rows = len(sample.codes)
    if sample.training_factors is None:
        return np.ones(rows)
    cells = np.zeros(rows + len(sample.training_factors), int)
    for k in columns:
        ranks = dense_ranks(np.r_[sample.labels[:, k], sample.training_factors[:, k]])
        size = ranks.max() + 1
        level = (ranks - size // 2) * LEVELS // size  # 0 starts the upper half
        cells = dense_ranks(cells * 2 * LEVELS + level)
    here, there = (np.bincount(part, minlength=cells.max() + 1) for part in np.split(cells, [rows]))
    return there[cells[:rows]] / here[cells[:rows]]


class Fairness(Metric):
    """The accuracy and the demographic parity of a classifier, once sensitive latents are hidden.

    This is the audit of Creager et al. (2019). The latents that hold sensitive attributes are
    replaced by noise, and a classifier with two layers of 128 units predicts `target` from the
    code. The target and the attributes are made binary, by whether a value is in the upper half of
    the factor's distinct values. The parity gap is |P(ŷ = 1 | a = 1) − P(ŷ = 1 | a = 0)|, and lower
    is better. In a study, a continuous factor is halved by its bins, as `ffvae` does in training.

    - `fairness.shape.parity_gap` and `fairness.shape.accuracy` are measured with the attribute
      `shape` hidden, and `fairness.shape.raw_parity_gap` with nothing hidden. Each attribute has
      such parts.
    - `fairness.parity_gap`, the headline, is that of the attribute whose labels correlate most with
      the target, or of the first attribute if none does. So are the parts `accuracy`,
      `raw_parity_gap` and `raw_accuracy`.
    - The parts that start with `and_` or `or_` hide all the attributes, and compare the rows that
      have all of them, or any of them, with the rest.

    `ffvae` trains a latent for each attribute. For any other model, we hide the latent that
    correlates most with the attribute, together with its block.

    The audit is of the biased distribution. The test rows are weighted so that the target and the
    attributes have the joint distribution of the run's training rows, with each factor in at most 8
    levels. The classifier is fitted and tested under those weights. They do not restore a
    correlation with any other factor. Rows that you give to `bench score` are audited without
    weights.

    If no attribute correlates with the target, even a perfect classifier has no parity gap, and the
    metric warns of that.
    """

    needs = ("sensitive", "training_factors")
    version = 2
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
    """The factor that the classifier predicts."""
    attributes: tuple[str, ...] = Field(DEFAULT_ATTRIBUTES, min_length=1)
    """The sensitive factors."""
    max_epochs: int = Field(50, ge=1, le=10_000)
    """The most epochs that the classifier trains for. It stops sooner after five epochs without a
    gain on a tenth of its rows.
    """

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        target, *attributes = (known_name(n, factor_names) for n in (self.target, *self.attributes))
        self = self.model_copy(update={"target": target, "attributes": tuple(attributes)})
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

    def all_outputs(self) -> dict[str, Direction]:
        parts = "parity_gap", "accuracy", "raw_parity_gap"
        own = {f"{name}.{part}": self.outputs[part] for name in self.attributes for part in parts}
        return self.outputs | own

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        target, *columns = self._binary_factors(sample)
        groups = dict(zip(self.attributes, columns, strict=True))
        places = [sample.factor_names.index(name) for name in (self.target, *groups)]
        weights = training_weights(sample, places)
        (fitting, testing), (seen, asked) = sample.split(weights), sample.split(target)
        if min(np.count_nonzero(fitting), np.count_nonzero(testing)) < MIN_ROWS // 4:
            raise NotApplicable(
                "too few of these rows have factors like those of the training rows"
            )
        codes = standardise(sample.codes, sample.train_rows)
        noise, seed = rng.standard_normal(codes.shape), draw_seed(rng)

        def predict(hidden: list[int]) -> np.ndarray:
            inputs = codes.copy()
            inputs[:, hidden] = noise[:, hidden]
            train, test = sample.split(inputs)
            return _classify(train, seen, fitting, test, self.max_epochs, seed)

        def audit(prefix: str, predicted: np.ndarray, group: np.ndarray) -> dict[str, float]:
            return {
                f"{prefix}parity_gap": parity_gap(predicted, sample.split(group)[1], testing),
                f"{prefix}accuracy": np.average(predicted == asked, weights=testing),
            }

        holders = {name: _holders(sample, codes, name, group) for name, group in groups.items()}
        raw = predict([])
        audits = {
            name: audit("", predict(holders[name]), group) | audit("raw_", raw, group)
            for name, group in groups.items()
        }
        # By the labels alone, so that all models are judged on one group.
        ties = {name: _tie(target, group, weights) for name, group in groups.items()}
        biased = max(ties, key=lambda name: max(ties[name], CHANCE))
        values = {f"{name}.{part}": v for name in audits for part, v in audits[name].items()}
        values |= audits[biased]
        if len(groups) > 1:
            blind = predict([j for latents in holders.values() for j in latents])
            values |= audit("and_", blind, np.all(columns, axis=0))
            values |= audit("or_", blind, np.any(columns, axis=0))

        warnings = []
        if ties[biased] <= CHANCE:
            warnings.append(
                f"{self.target} is uncorrelated with {listed(self.attributes)} in the audited "
                "data, so even a perfect classifier has no parity gap: audit a biased regime"
            )
        if (worth := _effective_rows(testing)) < FEW_ROWS:
            warnings.append(
                f"the weighted test rows are worth only {worth:.0f} unweighted ones, so the gaps "
                "are noisy"
            )
        why, parts = "the test rows are all inside or all outside the group", self.all_outputs()
        return Result(
            {part: values[part] for part in parts if part in values},
            per_factor={
                part: np.array([values.get(f"{k}.{part}", np.nan) for k in sample.factor_names])
                for part in ("parity_gap", "accuracy")
            },
            missing={
                part: why if part in values else "needs two attributes or more"
                for part in parts
                if np.isnan(values.get(part, np.nan))
            },
            warnings=warnings,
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
                raise NotApplicable(
                    f"the attribute {name} is the same in all training rows or in all test rows"
                )
        return columns


def _effective_rows(weights: np.ndarray) -> float:
    return weights.sum() ** 2 / np.square(weights).sum()


def _tie(target: np.ndarray, group: np.ndarray, weights: np.ndarray) -> float:
    """The size of their correlation, in standard errors."""
    (a, both), (_, b) = np.cov([target, group], aweights=weights)
    return abs(both) * np.sqrt(_effective_rows(weights) / (a * b)) if a * b > 0 else 0.0


def _holders(sample: Sample, codes: np.ndarray, name: str, group: np.ndarray) -> list[int]:
    """The latent trained to hold an attribute, or else the one most correlated, with its block."""
    if name in sample.sensitive:
        return [sample.sensitive[name]]
    rows = sample.train_rows
    best = np.abs(group[:rows] @ codes[:rows]).argmax()  # the codes are standardised
    return next(unit for unit in sample.units if best in unit)


def _classify(
    train: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    test: np.ndarray,
    max_epochs: int,
    seed: int,
) -> np.ndarray:
    """The classifier of appendix D. scikit-learn's own early stopping goes by accuracy."""
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    rng, classes = np.random.RandomState(seed), [False, True]
    held, fitted = np.split(rng.permutation(used := np.flatnonzero(weights)), [len(used) // 10])
    train, test = train.astype(np.float32), test.astype(np.float32)
    network = MLPClassifier((128, 128), alpha=0, batch_size=min(64, len(fitted)), random_state=rng)
    best, best_loss, best_epoch = network, np.inf, 0
    for epoch in range(max_epochs):
        drawn = rng.choice(fitted, len(fitted), p=weights[fitted] / weights[fitted].sum())
        network.partial_fit(train[drawn], labels[drawn], classes=classes)
        chances = network.predict_proba(train[held])[:, 1]
        loss = log_loss(labels[held], chances, sample_weight=weights[held], labels=classes)
        if loss < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(network), loss, epoch
        elif epoch - best_epoch >= PATIENCE:
            break
    return best.predict(test)
