"""The statistics against scipy, closed forms and simulations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from disbench.reports import statistics
from disbench.reports.show.latents import information


def test_with_many_seeds_the_interval_is_scipys_bootstrap():
    values = np.random.default_rng(0).normal(3, 2, 200)
    found = statistics.estimate(values)
    theirs = stats.bootstrap([values], np.mean, method="percentile", random_state=1)
    low, high = theirs.confidence_interval
    assert found.mean == pytest.approx(values.mean())
    assert found.error == pytest.approx(stats.sem(values))
    assert found.margin == pytest.approx((high - low) / 2, rel=0.05)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_the_interval_covers_the_mean_even_with_few_seeds(seeds):
    samples = np.random.default_rng(seeds).normal(size=(3000, seeds))
    covered = np.mean([abs(e.mean) <= e.margin for e in map(statistics.estimate, samples)])
    assert 0.92 < covered < 0.97


def test_an_estimate_ignores_missing_values_and_their_order():
    assert statistics.estimate(np.array([3, np.nan, 1, 7])) == statistics.estimate(
        np.array([7.0, 3, 1])
    )
    assert statistics.estimate(np.array([0.1] * 3)) == (3, 0.1, 0, 0)
    assert np.isnan(statistics.estimate(np.array([2.0, np.nan])).margin)
    assert statistics.estimate(np.array([np.nan])).n == 0


@pytest.mark.parametrize("sizes", [(2, 2), (3, 10), (30, 4)])
def test_welch_is_scipys(sizes):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, sizes[0]), rng.normal(1, 3, sizes[1])
    ours = statistics.welch_p(statistics.estimate(a), statistics.estimate(b))
    assert ours == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)


@given(
    arrays(float, (12, 3), elements=st.sampled_from([np.nan, -1, 0, 0.5, 2, 7]), fill=st.nothing())
)
def test_spearman_is_scipys_with_ties_and_missing_values(values):
    found = statistics.spearman(values)
    for i, j in [(0, 1), (0, 2), (2, 1)]:
        pair = values[:, [i, j]]
        pair = pair[~np.isnan(pair).any(axis=1)]
        assert found.n[i, j] == len(pair)
        if len(pair) < 4 or not np.ptp(pair, axis=0).all():
            assert np.isnan(found.rho[i, j])
        else:
            assert found.rho[i, j] == pytest.approx(stats.spearmanr(*pair.T).statistic)
            assert -1 <= found.low[i, j] <= found.rho[i, j] <= found.high[i, j] <= 1


@pytest.mark.parametrize(("runs", "pearson"), [(8, 0), (12, 0.6), (100, 0.9)])
def test_spearmans_interval_covers_the_true_correlation(runs, pearson):
    truth, covariance = 6 / np.pi * np.arcsin(pearson / 2), [[1, pearson], [pearson, 1]]
    samples = np.random.default_rng(0).multivariate_normal([0, 0], covariance, (1000, runs))
    found = map(statistics.spearman, samples)
    assert 0.93 < np.mean([f.low[0, 1] <= truth <= f.high[0, 1] for f in found]) < 0.98


def test_four_runs_in_the_same_order_prove_nothing():
    """That happens by chance once in 24 times, and the reverse order as often."""
    found = statistics.spearman(np.arange(8.0).reshape(4, 2))
    assert found.rho[0, 1] == 1
    assert found.low[0, 1] < 0


def test_pareto_front():
    points = np.array([[0, 3], [1, 2], [1, 1], [2, 0], [0, 0], [1, 2]])
    assert statistics.pareto_front(points).tolist() == [True, True, False, True, False, True]


def test_variance_shares_recover_planted_ones():
    method, setting, seed = np.indices((2, 2, 2)).reshape(3, -1)
    shares, freedom = statistics.variance_shares(3.0 * method + 2 * setting + seed, method, setting)
    assert shares == pytest.approx(np.array([9, 4, 1]) / 14)
    assert freedom.tolist() == [1, 2, 4]


def test_variance_shares_give_scipys_f_for_unequal_groups():
    method = np.repeat([0, 1, 2], [3, 7, 4])
    values = np.random.default_rng(0).normal(method)
    shares, freedom = statistics.variance_shares(values, method, method)
    theirs = stats.f_oneway(*(values[method == m] for m in range(3))).statistic
    assert (shares[0] / freedom[0]) / (shares[2] / freedom[2]) == pytest.approx(theirs)


def test_udr_sees_through_order_and_sign_but_not_rotation():
    codes = np.random.default_rng(0).normal(size=(20_000, 2))
    seeds = [codes, -codes[:, ::-1], np.exp(codes), codes @ [[1, 1], [1, -1]], codes[:, :0]]
    scores = statistics.udr([statistics.unit_ranks(seed) for seed in seeds])
    mixed = 6 / np.pi * np.arcsin(0.5**0.5 / 2) / 2  # ρ² / 2ρ
    assert scores == pytest.approx([(1 + mixed) / 2] * 3 + [mixed, 0], abs=0.01)


def test_the_representative_is_typical_of_the_better_half():
    mig = [0.01, 0.02, 0.03, 0.04, 0.30, 0.40, 0.41, 0.50]
    loss = [30, 30, 30, 30, 28, 36, 30, 27]
    assert statistics.representative(np.array([mig]).T) == 5
    assert statistics.representative(np.array([mig, loss]).T) == 6
    assert statistics.representative(np.ones((1, 2))) == 0


def test_information_matches_the_gaussian_channel():
    signal = np.array([0, 1, 3.0])
    mean = np.random.default_rng(1).normal(size=(2000, 3)) * signal
    expected = 0.5 * np.log(1 + signal**2 / 0.25)
    assert information(mean, np.full_like(mean, np.log(0.25))) == pytest.approx(expected, abs=0.06)
