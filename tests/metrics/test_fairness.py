import numpy as np
import pytest

from disbench.metrics import evaluate, make_sample
from disbench.metrics.fairness import Fairness, upper_half

NAMES = ("shape", "scale", "pos_x")


def audit(codes, factors, metric=None, **options):
    sample = make_sample(codes, factors, **({"factor_names": NAMES} | options))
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
    assert [value for part, value in scores.items() if "accuracy" in part] == [1] * 4
    # P(y) is 0.8 given both attributes, and else (0.8 + 0.2 + 0.2) / 3. OR is the mirror image.
    expected = {"parity_gap": 0.3, "and_parity_gap": 0.4, "or_parity_gap": 0.4}
    assert {part: scores[part] for part in expected} == pytest.approx(expected, abs=0.05)
    gaps = evaluation.per_factor["fairness.parity_gap"]
    np.testing.assert_allclose(gaps, [0.6, 0, np.nan], atol=0.06)
    assert evaluation.warnings == []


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
    assert scores == pytest.approx(expected, abs=0.06)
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
    assert "scale is on one side" in reason(biased * [1, 0, 1])


def test_settings_are_checked_and_put_in_order():
    assert Fairness(attributes=("scale", "shape")).resolve(None, NAMES) == Fairness()
    assert Fairness().resolve("mnist", ["digit"]) == Fairness()
    with pytest.raises(ValueError, match="Did you mean 'shape'"):
        Fairness(attributes=("shap",)).resolve(None, NAMES)
    with pytest.raises(ValueError, match="both the target and"):
        Fairness(target="shape").resolve(None, NAMES)
