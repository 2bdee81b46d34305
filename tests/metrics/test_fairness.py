from dataclasses import replace

import numpy as np
import pytest

from disbench.metrics import evaluate, make_sample
from disbench.metrics.fairness import Fairness, upper_half

NAMES = ("shape", "scale", "pos_x")


def audit(codes, factors, metric=None, trained_on=None, **options):
    sample = make_sample(codes, factors, **({"factor_names": NAMES} | options))
    sample = replace(sample, training_factors=trained_on)
    evaluation = evaluate("fairness", metric or Fairness(max_epochs=8), sample, 0)
    return {k.removeprefix("fairness."): v for k, v in evaluation.values.items()}, evaluation


@pytest.fixture(scope="module")
def biased():
    """pos_x agrees with shape in 80% of the rows, and scale is independent of both."""
    rng = np.random.default_rng(0)
    shape, scale = rng.integers(2, size=(2, 3000))
    return np.column_stack([shape, scale, shape ^ (rng.random(3000) < 0.2)])


@pytest.mark.parametrize(("size", "first"), [(3, 1), (6, 3), (40, 20), (32, 16), (2, 1)])
def test_factors_are_cut_where_the_paper_cuts_them(size, first):
    assert upper_half(np.arange(size)).tolist() == [i >= first for i in range(size)]


def test_a_perfect_classifier_has_the_gap_of_the_labels(biased):
    scores, evaluation = audit(biased, biased)
    assert [value for part, value in scores.items() if "accuracy" in part] == [1] * 6
    # P(y) is 0.8 given both attributes, and else (0.8 + 0.2 + 0.2) / 3. OR is the mirror image.
    expected = {"parity_gap": 0.6, "and_parity_gap": 0.4, "or_parity_gap": 0.4}
    assert {part: scores[part] for part in expected} == pytest.approx(expected, abs=0.05)
    gaps = evaluation.per_factor["fairness.parity_gap"]
    np.testing.assert_allclose(gaps, [0.6, 0, np.nan], atol=0.06)
    assert evaluation.warnings == []


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_balanced_rows_are_audited_as_if_they_were_biased_one_group_at_a_time(biased, order):
    tied, free = (NAMES[k] for k in order[:2])
    balanced = np.random.default_rng(1).integers(2, size=(6000, 3))
    scores, evaluation = audit(balanced, balanced, trained_on=biased[:, order])
    assert scores["parity_gap"] == scores[f"{tied}.parity_gap"] == pytest.approx(0.6, abs=0.05)
    assert scores[f"{free}.parity_gap"] < 0.06
    assert evaluation.warnings == []

    # With no view of pos_x, a classifier fitted to the bias goes by the tied attribute.
    scores, _ = audit(balanced[:, :2], balanced, trained_on=biased[:, order])
    assert scores["raw_parity_gap"] == scores[f"{tied}.raw_parity_gap"] == 1
    assert scores["raw_accuracy"] == pytest.approx(0.8, abs=0.03)
    assert scores["parity_gap"] < 0.1
    assert scores["accuracy"] == pytest.approx(0.5, abs=0.05)


def test_the_weights_give_the_gap_of_dsprites_unfair():
    """The closed form of appendix B: P(shape, pos_x) ∝ shape / 3 + (pos_x / 32)³."""
    rng, grid = np.random.default_rng(0), np.indices((3, 6, 32)).reshape(3, -1).T
    chance = grid[:, 0] / 3 + (grid[:, 2] / 32) ** 3
    right, round_ = grid[:, 2] >= 16, grid[:, 0] >= 1
    gap = np.subtract(*(np.average(right[s], weights=chance[s]) for s in (~round_, round_)))
    balanced, unfair = rng.choice(grid, 9000), rng.choice(grid, 15000, p=chance / chance.sum())
    scores, _ = audit(balanced >= [1, 3, 16], balanced, Fairness(max_epochs=2), unfair)
    assert scores["parity_gap"] == pytest.approx(gap, abs=0.03)


def test_rows_unlike_the_training_rows_are_skipped_or_warned_of(biased):
    differ = biased[:, 0] != biased[:, 2]
    _, evaluation = audit(biased[differ], biased[differ], trained_on=biased[~differ])
    assert "too few of these rows" in evaluation.missing["fairness.shape.accuracy"]
    _, evaluation = audit(biased[:600], biased[:600], trained_on=biased[differ])
    assert "worth only" in evaluation.warnings[-1]


def test_and_and_or_are_different_groups(biased):
    factors = biased.copy()
    factors[:, 2] = factors[:, 0] & factors[:, 1]
    scores, _ = audit(factors, factors, sensitive={"shape": 0, "scale": 1})
    assert scores["and_parity_gap"] == 1
    assert scores["or_parity_gap"] == pytest.approx(1 / 3, abs=0.05)


def test_hiding_the_only_clue_costs_its_accuracy_and_closes_the_gap(biased):
    codes = biased[:, [1, 0]] * [1, -1e-3]
    scores, evaluation = audit(codes, biased, Fairness(attributes=("shape",), max_epochs=8))
    expected = {"raw_accuracy": 0.8, "raw_parity_gap": 1, "accuracy": 0.5, "parity_gap": 0}
    assert {part: scores[part] for part in expected} == pytest.approx(expected, abs=0.06)
    assert evaluation.missing["fairness.and_accuracy"] == "needs two attributes or more"


@pytest.mark.parametrize(
    ("options", "gap"), [({}, 1), ({"blocks": [[0, 1]]}, 0), ({"sensitive": {"shape": 2}}, 1)]
)
def test_a_second_copy_of_the_attribute_leaks_unless_it_is_in_the_same_block(biased, options, gap):
    metric = Fairness(attributes=("shape",), max_epochs=8)
    scores, _ = audit(biased[:, [0, 0, 1]], biased, metric, **options)
    assert scores["parity_gap"] == pytest.approx(gap, abs=0.06)


def test_the_models_own_latent_is_hidden_rather_than_the_most_correlated(biased):
    metric = Fairness(attributes=("shape",), max_epochs=8)
    scores, _ = audit(biased[:, :2], biased, metric, sensitive={"shape": 1})
    assert scores["parity_gap"] == 1


def test_balanced_rows_get_a_warning():
    factors = np.random.default_rng(0).integers(2, size=(300, 3))
    assert "even a perfect classifier has no parity gap" in audit(factors, factors)[1].warnings[0]


def test_data_without_the_factors_is_skipped_with_the_reason(biased):
    def reason(factors, **options):
        return audit(biased, factors, **options)[1].missing["fairness.parity_gap"]

    assert "needs factors" in reason(None, factor_names=None)
    assert "no factor pos_x, scale" in reason(biased, factor_names=("shape", "b", "c"))
    assert "scale is the same in all" in reason(biased * [1, 0, 1])


def test_settings_are_checked_and_put_in_order():
    assert Fairness(attributes=("scale", "shape")).resolve(None, NAMES) == Fairness()
    assert Fairness().resolve("mnist", ["digit"]) == Fairness()
    with pytest.raises(ValueError, match="Did you mean 'shape'"):
        Fairness(attributes=("shap",)).resolve(None, NAMES)
    with pytest.raises(ValueError, match="both the target and"):
        Fairness(target="shape").resolve(None, NAMES)
