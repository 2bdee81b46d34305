"""MIG of codes that are not all Gaussian, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from disbench.metrics import METRICS, evaluate, make_sample

RNG = np.random.default_rng(0)
FACTORS = RNG.integers([3, 8], size=(6000, 2))
SHAPE, PLACE = FACTORS.T


def run(name, codes, gaussians=None, discrete=None, **options):
    sample = make_sample(codes, FACTORS, train_rows=4000, **options)
    sample = replace(sample, partial_logvar=gaussians, discrete=discrete or sample.discrete)
    return evaluate(name, METRICS[name](), sample, seed=0)


@pytest.mark.parametrize("name", ["mig", "modularity"])
def test_a_discrete_group_counts_as_its_most_likely_class(name):
    chances = 0.4 * np.eye(3)[SHAPE] + 0.6 * RNG.dirichlet([1] * 3, len(SHAPE))
    found = run(name, np.c_[PLACE, chances], blocks=[[0], [1, 2, 3]])
    alone = run(name, np.c_[PLACE, chances.argmax(1)])
    assert found.values == pytest.approx(alone.values)
    assert found.values[name] > 0.7
    unscaled = run(name, np.c_[PLACE, 2 * chances], blocks=[[0], [1, 2, 3]])
    assert "not defined for these blocks" in unscaled.missing[name]


def test_the_sampled_mig_sums_over_a_discrete_variables_classes():
    chances, coin = 0.1 + 0.7 * np.eye(3)[SHAPE], np.where(PLACE < 4, 0.9, 0.1)
    codes, none = np.c_[chances, coin, np.full(len(coin), 0.5)], np.zeros((len(coin), 0))
    options = {"discrete": ((0, 1, 2), (3,), (4,)), "blocks": [[0, 1, 2], [3, 4]]}
    found = run("mig_sampling", codes, none, **options)
    shape, place = np.log(3) - stats.entropy([8, 1, 1]), np.log(2) - stats.entropy([9, 1])
    np.testing.assert_allclose(found.matrix, [[shape, 0], [0, place], [0, 0]], atol=0.003)
    assert found.warnings == []


def test_a_deterministic_latent_has_the_information_of_a_gaussian_one_that_is_as_noisy():
    codes, logvar = np.c_[PLACE, SHAPE, 0 * SHAPE], np.full((len(SHAPE), 3), 2 * np.log(0.5))
    gaussian = run("mig_sampling", codes, logvar=logvar)
    noisy = codes + [0, 0.5, 0] * RNG.standard_normal(codes.shape)
    mixed = run("mig_sampling", noisy, logvar[:, :1])
    np.testing.assert_allclose(mixed.matrix, gaussian.matrix, atol=0.03)
    assert "1 of the latents" in mixed.warnings[0]
    exact = run("mig_sampling", codes, logvar[:, :0])
    assert exact.values["mig_sampling"] == pytest.approx(1, abs=0.02)


def test_a_file_without_logvar_is_not_taken_to_be_deterministic():
    assert "needs logvar" in run("mig_sampling", FACTORS).missing["mig_sampling"]
