"""How well a model's discrete variables stand for the classes of the data."""

from operator import itemgetter
from typing import ClassVar

import numpy as np

from disbench.metrics.base import Direction, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import class_entropies, information_of
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import SupervisedMetric, widen


def _matched(guesses: np.ndarray, truth: np.ndarray, sample: Sample) -> tuple[float, float, float]:
    """The accuracy on the training rows and on the test rows, and the information in nats."""
    from scipy.optimize import linear_sum_assignment

    train, test = tables = np.zeros((2, guesses.max() + 1, truth.max() + 1))
    is_test = np.arange(len(truth)) >= sample.train_rows
    np.add.at(tables, (is_test.astype(int), guesses, truth), 1)
    pairs = linear_sum_assignment(train, maximize=True)
    fitted, tested = (table[pairs].sum() / table.sum() for table in tables)
    return fitted, tested, information_of(train + test)


class ClassRecovery(SupervisedMetric):
    """How well a discrete variable, such as HFVAE's, recovers each categorical factor.

    This is the accuracy of unsupervised clustering, as asked by Esmaeili et al. (2018, section
    6.3). A variable's value is its most likely class. The training rows choose the best variable
    for each factor, and match their classes one to one. The score is the accuracy on the test rows,
    averaged over factors. `class_recovery.information` is that variable's mutual information with
    the factor, divided by the factor's entropy.

    In a file of codes, a discrete variable is a block of probabilities that sum to 1.

    Always guessing the commonest class already scores that class's share. If the variable has more
    classes than the factor, the spare ones count as mistakes.
    """

    needs = ()
    by_factor = True
    outputs: ClassVar[dict[str, Direction]] = {"": "higher", "information": "higher"}
    fits_on_split, splits_classes = True, False

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        categorical = np.isin(np.arange(sample.labels.shape[1]), sample.categorical)
        if not sample.discrete:
            raise NotApplicable("needs a discrete variable: a block of class probabilities")
        if not categorical.any():
            raise NotApplicable("needs a categorical factor")
        return widen(super().compute(sample.with_factors(categorical), rng), categorical)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        blocks = (sample.codes[:, variable] for variable in sample.discrete)
        guesses = [p.argmax(1) if p.shape[1] > 1 else (p[:, 0] > 0.5).astype(int) for p in blocks]
        matches = [[_matched(g, truth, sample) for g in guesses] for truth in sample.classes.T]
        _, accuracy, information = np.transpose([max(m, key=itemgetter(0)) for m in matches])
        parts = {"": accuracy, "information": information / class_entropies(sample.classes)}
        return Result({part: scores.mean() for part, scores in parts.items()}, per_factor=parts)
