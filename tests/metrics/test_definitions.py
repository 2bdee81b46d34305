"""Metrics and settings that have no reference value, against closed forms and other libraries."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import special, stats
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from disbench.metrics import METRICS, evaluate, make_sample
from disbench.metrics.dci import cross_validated_depth, predictions_by_depth


def run(name, sample, **settings):
    return evaluate(name, METRICS[name](**settings), sample, seed=0)


def test_mcc_is_the_best_assignment_of_spearman_correlations(aligned):
    codes, factors = aligned(noise=1)
    codes = np.exp(codes @ np.random.default_rng(1).normal(size=(4, 4)) / 4)
    rho = np.abs(stats.spearmanr(codes, factors).statistic[:4, 4:])
    best = max(rho[list(latents), range(3)].mean() for latents in permutations(range(4), 3))
    result = run("mcc", make_sample(codes, factors))
    assert result.values["mcc"] == pytest.approx(best)
    np.testing.assert_allclose(result.matrix, rho)


def test_mcc_counts_a_factor_without_a_latent_as_zero(aligned):
    _, factors = aligned()
    result = run("mcc", make_sample(factors[:, :2], factors))
    np.testing.assert_allclose(result.per_factor["mcc"], [1, 1, 0])
    assert "fewer latents than factors" in result.warnings[0]


def test_reconstruction_and_elbo_are_means_of_the_models_terms():
    codes, extras = np.eye(4), {"nll": [10, 20, 30, 40], "kl": [1, 1, 3, 3]}
    sample = make_sample(codes, None, extras=extras)
    assert run("reconstruction", sample).values == {"reconstruction": 25}
    assert run("elbo", sample).values == {"elbo": -27}
    no_kl = make_sample(codes, None, extras={"nll": extras["nll"]})
    assert "KL" in run("elbo", no_kl).missing["elbo"]


def test_total_correlation_is_zero_when_the_posterior_is_the_prior():
    sample = make_sample(np.zeros((300, 5)), None, logvar=np.zeros((300, 5)))
    result = run("total_correlation", sample)
    assert result.values["total_correlation"] == pytest.approx(0, abs=1e-12)
    assert not result.warnings


@pytest.mark.parametrize(("blocks", "expected"), [(None, -np.log(1 - 0.8**2) / 2), ([[0, 1]], 0)])
def test_total_correlation_of_a_gaussian(blocks, expected):
    # Two latents share a mean of variance 4 under noise of variance 1: a correlation of 0.8.
    means = np.random.default_rng(0).normal(size=(3000, 2))[:, [0, 0, 1]] * [2, 2, 1]
    sample = make_sample(means, None, logvar=np.zeros_like(means), blocks=blocks)
    value = run("total_correlation", sample).values["total_correlation"]
    assert value == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("latents", "correlation", "std"), [(8, 0, 0.05), (4, 0.9, 0.01), (5, 0.7, 1)]
)
def test_total_correlation_is_not_the_sharpness_of_the_posteriors(latents, correlation, std):
    covariance = correlation + (1 - correlation) * np.eye(latents)
    means = np.random.default_rng(0).multivariate_normal(np.zeros(latents), covariance, 3000)
    sample = make_sample(means, None, logvar=np.full_like(means, 2 * np.log(std)))
    exact = (
        latents * np.log(1 + std**2) - np.linalg.slogdet(covariance + std**2 * np.eye(latents))[1]
    ) / 2
    result = run("total_correlation", sample)
    assert result.values["total_correlation"] == pytest.approx(exact, abs=0.07, rel=0.05)
    assert not result.warnings


def test_total_correlation_sees_dependence_without_correlation():
    """A square that stands on its corner has triangular marginals, and a TC of 1 − ln 2."""
    means = np.random.default_rng(0).random((5000, 2)) @ [[1, 1, 0], [1, -1, 0]]
    sample = make_sample(means, None, logvar=np.zeros_like(means) - [14, 14, 0])
    value = run("total_correlation", sample).values["total_correlation"]
    assert value == pytest.approx(1 - np.log(2), abs=0.05)


def test_total_correlation_warns_when_the_rows_cannot_resolve_the_posteriors():
    x, y, z = np.random.default_rng(0).random((3, 2000))
    means = np.stack([x, y, z, np.sin(9 * x * y), np.cos(9 * z)], axis=1)
    result = run("total_correlation", make_sample(means, None, logvar=np.full_like(means, -14)))
    assert "has not converged" in result.warnings[0]


def test_mig_sampling_matches_integration_for_uneven_classes_and_widths():
    rng = np.random.default_rng(0)
    factor = rng.choice(3, size=400, p=[0.7, 0.2, 0.1])
    means = np.c_[factor + 0.3 * rng.normal(size=400), rng.normal(size=400)]
    logvar = rng.uniform(-9, 0, size=means.shape)
    grid = np.linspace(-9, 9, 9001)
    result = run("mig_sampling", make_sample(means, factor, logvar=logvar))
    for j in range(2):
        densities = stats.norm.pdf(grid, means[:, [j]], np.exp(logvar[:, [j]] / 2))
        groups = [densities, *(densities[factor == a] for a in range(3))]
        whole, *parts = (np.trapezoid(special.entr(g.mean(axis=0)), grid) for g in groups)
        expected = whole - np.bincount(factor) @ parts / 400
        assert result.matrix[j, 0] == pytest.approx(expected, abs=0.005)


def test_mig_sampling_scores_the_chosen_factors(case):
    arrays = case("grid_posterior.npz")
    sample = make_sample(arrays["codes"], arrays["factors"], logvar=arrays["logvar"])
    result = run("mig_sampling", sample, factors=(1, 2, "factor_3", 4))
    assert result.values["mig_sampling"] == pytest.approx(0.474079, abs=0.003)  # by integration
    assert np.isnan(result.per_factor["mig_sampling"]).tolist() == [True] + [False] * 4


def test_mig_of_a_perfect_code_on_a_grid_is_one():
    factors = np.array(list(product(range(4), range(5), range(6))))
    result = run("mig", make_sample(factors, factors))
    np.testing.assert_allclose(result.matrix, np.diag(np.log([4, 5, 6])), atol=1e-12)
    np.testing.assert_allclose(result.per_factor["mig"], 1)


@pytest.mark.parametrize("name", ["higgins", "kim_mnih"])
def test_larger_groups_make_the_fixed_factor_easier_to_find(name, aligned, scored):
    sweep = [{"name": name, "group_size": size} for size in (2, 64)]
    scores, _ = scored(*aligned(noise=0.7), sweep)
    assert scores[f"{name}[group_size=2]"] < 0.7 < 0.95 < scores[f"{name}[group_size=64]"]


def test_a_deep_tree_cut_off_predicts_like_a_shallow_tree():
    rng = np.random.default_rng(0)
    inputs, target, new = rng.normal(size=(500, 1)), rng.normal(size=500), rng.normal(size=(99, 1))
    levels = predictions_by_depth(DecisionTreeRegressor().fit(inputs, target), new, 6)
    for depth, level in enumerate(levels, start=1):
        shallow = DecisionTreeRegressor(max_depth=depth).fit(inputs, target)
        np.testing.assert_allclose(level, shallow.predict(new))


def test_cross_validation_goes_deep_only_where_that_pays():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, size=(900, 2))
    noisy_step = np.sign(inputs[:, 0]) + rng.normal(size=900)
    assert cross_validated_depth(inputs, noisy_step, rng) <= 3
    assert cross_validated_depth(inputs, np.sin(9 * inputs[:, 0]), rng) >= 6


def test_boosted_dci_of_an_aligned_code(aligned):
    result = run("dci_boosted", make_sample(*aligned(rows=400)), stages=10)
    assert list(result.values.values()) == pytest.approx([1, 1, 1], abs=0.02)


@pytest.fixture
def rotated_within_blocks(aligned):
    """Each factor is spread over the two latents of its own block."""
    codes, factors = aligned(sizes=(5, 5), idle=2)
    a, b, x, y = codes.T
    return np.c_[a + x, a - x, b + y, b - y], factors, [[0, 1], [2, 3]]


def test_sap_fits_a_whole_block(rotated_within_blocks):
    codes, factors, blocks = rotated_within_blocks
    result = run("sap", make_sample(codes, factors, blocks=blocks, categorical=[1], train_rows=800))
    train = codes[:800, :2], factors[:800, 0]
    assert result.matrix[0, 0] == pytest.approx(LinearRegression().fit(*train).score(*train))
    assert result.matrix[:, 1] == pytest.approx([0.2, 1], abs=0.06)
    assert run("sap", make_sample(codes, factors)).values["sap"] < 0.1


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dci", {"trees": 5}), ("dci_lasso", {}), ("dci_boosted", {"stages": 5})],
)
def test_dci_sums_importances_within_a_block(name, settings, rotated_within_blocks):
    codes, factors, blocks = rotated_within_blocks
    single = run(name, make_sample(codes, factors), **settings)
    joined = run(name, make_sample(codes, factors, blocks=blocks), **settings)
    np.testing.assert_allclose(joined.matrix, single.matrix.reshape(2, 2, 2).sum(axis=1))
    assert single.values[f"{name}.completeness"] < 0.6 < 0.9 < joined.values[f"{name}.completeness"]


@pytest.mark.parametrize("name", ["irs", "kim_mnih"])
def test_a_latent_turned_within_its_block_scores_as_it_does_alone(name, aligned):
    codes, factors = aligned(noise=1, idle=0)
    turned = np.c_[0.6 * codes[:, 0], 0.8 * codes[:, 0], codes[:, 1:]]
    alone = run(name, make_sample(codes, factors, train_rows=800))
    block = run(name, make_sample(turned, factors, blocks=[[0, 1]], train_rows=800))
    assert block.values == pytest.approx(alone.values, abs=0.01)
    np.testing.assert_allclose(block.matrix, alone.matrix, atol=0.02)


def test_metrics_of_single_latents_say_that_they_do_not_apply_to_blocks(
    rotated_within_blocks, quick_metrics, scored
):
    codes, factors, blocks = rotated_within_blocks
    metrics = [*quick_metrics, "mig_sampling"]
    scores, text = scored(codes, factors, metrics, blocks=blocks, logvar=np.zeros_like(codes))
    absent = [name for name, value in scores.items() if np.isnan(value)]
    assert absent == [
        *("mig", "modularity", "infomec.modularity", "infomec.compactness", "mcc", "mig_sampling")
    ]
    assert f"{', '.join(absent)}: no score: is not defined for these blocks" in text


def test_class_recovery_matches_classes_one_to_one_and_takes_the_best_variable():
    from sklearn.metrics import mutual_info_score

    digit, size = np.arange(1200) % 4, np.arange(1200) % 5
    merged = np.array([2, 0, 1, 1])[digit]  # renamed, and two digits share a class
    codes = np.hstack([np.eye(3)[size % 3], np.eye(4)[merged], size[:, None]])
    options = {"blocks": [[0, 1, 2], [3, 4, 5, 6]], "categorical": [1], "train_rows": 800}
    result = run("class_recovery", make_sample(codes, np.c_[size, digit], **options))
    information = mutual_info_score(merged, digit) / np.log(4)
    expected = {"class_recovery": 0.75, "class_recovery.information": information}
    assert result.values == pytest.approx(expected)
    np.testing.assert_allclose(result.per_factor["class_recovery"], [np.nan, 0.75])
    plain = run("class_recovery", make_sample(codes, digit, categorical=[0]))
    assert "needs a discrete variable" in plain.missing["class_recovery"]
