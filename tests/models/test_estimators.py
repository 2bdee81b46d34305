"""Estimates of the aggregate posterior's terms, against closed forms and quadrature."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import xlogy
from torch.distributions.relaxed_categorical import ExpRelaxedCategorical

from disbench.models import Gaussian, SeededNoise
from disbench.models.densities import (
    Concrete,
    RelaxedCategorical,
    decompose_kl,
    log_aggregate,
    total_correlation,
)
from disbench.models.methods.factor_vae import Critic, shuffle_blocks


def noise(seed=0):
    return SeededNoise(seed, dtype=torch.float64)


@pytest.mark.parametrize(("latents", "size"), [(2, 50), (10, 737_280)])
def test_when_the_posterior_is_the_prior_only_the_weighted_tc_is_biased(latents, size):
    q = Gaussian(*torch.zeros(2, 16, latents, dtype=torch.float64))
    z = q.sample(noise())
    assert total_correlation(q, z, size, "stratified") == pytest.approx(0, abs=1e-12)
    assert total_correlation(q, z, size, "weighted") == pytest.approx((latents - 1) * np.log(size))


def test_posteriors_that_never_overlap_give_each_estimators_own_weight():
    """Only a row's own posterior counts: with weight 1/N, or 1/(N B)."""
    mean = 100 * torch.arange(8.0, dtype=torch.float64)[:, None].expand(8, 3)
    q = Gaussian(mean, torch.zeros_like(mean))
    z = q.sample(noise())
    assert total_correlation(q, z, 500, "stratified") == pytest.approx(2 * np.log(500))
    assert total_correlation(q, z, 500, "weighted") == pytest.approx(2 * np.log(500 * 8))


@pytest.mark.parametrize(("estimator", "bias"), [("stratified", 0), ("weighted", np.log(1e6))])
def test_the_estimators_find_the_tc_of_a_correlated_gaussian(estimator, bias):
    source, estimates = noise(), []
    for _ in range(20):  # Equal means of variance 1.5, plus unit noise: a correlation of 0.6.
        mean = math.sqrt(1.5) * source.normal(500, 1).expand(500, 2)
        q = Gaussian(mean, torch.zeros_like(mean))
        estimates.append(total_correlation(q, q.sample(source), 10**6, estimator))
    assert np.mean(estimates) - bias == pytest.approx(-np.log(1 - 0.6**2) / 2, abs=0.02)


def test_the_stratified_estimate_is_exact_when_the_batch_is_the_data_set():
    log_q = noise().normal(6, 6, 3)
    torch.testing.assert_close(log_aggregate(log_q, 6, "stratified"), log_q.exp().mean(1).log())


def test_the_concrete_density_is_torchs_and_its_sampler_picks_classes_by_softmax():
    logits, temperature = noise().normal(1, 1, 4).expand(20_000, 1, 4), torch.tensor(0.66).double()
    q = Concrete(logits, temperature)
    y = q.sample(noise(1))
    reference = ExpRelaxedCategorical(temperature, logits=logits)
    torch.testing.assert_close(q.log_density(y), reference.log_prob(y))
    picked = np.bincount(y.argmax(2)[:, 0]) / len(y)
    np.testing.assert_allclose(picked, logits[0, 0].softmax(0), atol=0.01)


@pytest.mark.parametrize("kind", [Concrete, RelaxedCategorical])
def test_each_hfvae_term_matches_quadrature_on_a_small_mixture(kind):
    """Four images, two Gaussians, and a two-class Concrete variable, whose logit is logistic."""
    means = np.array([[-1.5, -1.0], [-0.5, -1.2], [1.0, 0.8], [2.0, 1.5]])
    logits, sd, temperature = np.array([-3.0, 2.0, -1.0, 4.0]), 0.6, 0.66

    edges = np.linspace(-7, 7, 141), np.linspace(-7, 7, 141), np.linspace(-30, 30, 200)
    posteriors = [
        (stats.norm(a, sd), stats.norm(b, sd), stats.logistic(c / temperature, 1 / temperature))
        for (a, b), c in zip(means, logits, strict=True)
    ]

    def cells(distributions):
        masses = [d.pdf(x) * (x[1] - x[0]) for d, x in zip(distributions, edges, strict=True)]
        if kind is RelaxedCategorical:  # only the sign of the logit counts
            masses[2] = np.array([distributions[2].cdf(0), distributions[2].sf(0)])
        return np.einsum("i,j,k->ijk", *masses)

    def entropy(p):
        return -xlogy(p, p).sum()

    each = [cells(posterior) for posterior in posteriors]
    q, prior = np.mean(each, 0), cells([stats.norm, stats.norm, stats.logistic(0, 1 / temperature)])
    singles = [entropy(q.sum(axes)) for axes in ((1, 2), (0, 2), (0, 1))]
    exact = [
        entropy(q) - np.mean([entropy(p) for p in each]),
        entropy(q.sum(2)) + singles[2] - entropy(q),
        singles[0] + singles[1] - entropy(q.sum(2)),
        -xlogy(q, prior).sum() - sum(singles),
    ]

    gaussian = Gaussian(torch.tensor(means), torch.full((4, 2), 2 * math.log(sd)).double())
    both = torch.tensor(np.stack([logits, np.zeros(4)], 1)[:, None])
    groups, source = (gaussian, kind(both, torch.tensor(temperature).double())), noise()

    def terms(*samples):
        drawn = list(zip(groups, samples, strict=True))
        log_prior = sum(group.prior().log_density(z).sum(1) for group, z in drawn)
        return decompose_kl([group.log_density(z[:, None]) for group, z in drawn], log_prior, 4)

    draws = [torch.stack([group.sample(source) for _ in range(4000)]) for group in groups]
    estimated = [float(term.mean()) for term in torch.vmap(terms)(*draws)]
    assert min(exact) > 0.1
    np.testing.assert_allclose(estimated, exact, atol=0.02)


def test_shuffling_keeps_blocks_whole_and_parts_them_from_each_other():
    z = torch.arange(64.0)[:, None].expand(64, 5)
    shuffled = shuffle_blocks(z, [3, 1, 1], noise())
    assert torch.equal(shuffled.sort(0).values, z)
    same = [[torch.equal(a, b) for b in shuffled.T] for a in shuffled.T]
    assert np.array_equal(same, np.equal.outer(*[[0, 0, 0, 1, 2]] * 2))


@pytest.mark.parametrize("sizes", [[1, 1, 1], [2, 1]])
def test_a_trained_critic_recovers_the_tc_of_correlated_gaussians(sizes):
    covariance = torch.tensor([[1, 0.7, 0.5], [0.7, 1, 0.6], [0.5, 0.6, 1]])
    exact = (covariance[: sizes[0], : sizes[0]].logdet() - covariance.logdet()) / 2
    source, root = SeededNoise(0), torch.linalg.cholesky(covariance).T
    with torch.random.fork_rng():
        torch.manual_seed(0)
        critic = Critic(3, 32, 2)
    optimiser = torch.optim.Adam(critic.parameters())
    for rate in np.linspace(1e-2, 0, 500):
        optimiser.param_groups[0]["lr"] = rate
        z = source.normal(512, 3) @ root
        optimiser.zero_grad()
        critic.loss(z, shuffle_blocks(z, sizes, source)).backward()
        optimiser.step()
    estimate = critic(source.normal(50_000, 3) @ root).mean()
    assert estimate.item() == pytest.approx(exact.item(), abs=0.03)


def test_hfvaes_terms_give_the_discrete_logits_their_exact_gradient(build, batch_for):
    """Averaged over every draw of two Bernoulli variables, against that of the expectation."""
    model = build("hfvae", batch=2, latents=1, concrete=0, bernoulli=2).double()
    outputs = noise(3).normal(2, 4).requires_grad_()
    q, (bits,) = model._groups(outputs)
    z, names = q.sample(noise()), ["mutual_information", "tc_between", "tc_within", "dimension_kl"]
    bound = {"nll": z[:, 0], "kl": z[:, 0]}
    averaged = expectation = 0
    for classes in torch.cartesian_prod(*[torch.arange(2)] * 4).view(16, 2, 2):
        y = torch.nn.functional.one_hot(classes, 2).double()
        model._draw = lambda *_, y=y: (bound, [(q, z), (bits, y)])
        terms = model.loss(batch_for(model)).terms
        log_prior = q.prior().log_density(z).sum(1)
        plain = decompose_kl(
            [q.log_density(z[:, None]), bits.log_density(y[:, None])], log_prior, 100
        )
        chance = bits.log_density(y).sum().exp()
        averaged += chance.detach() * torch.stack([terms[name] for name in names])
        expectation += chance * torch.stack(plain)
    for ours, exact in zip(averaged, expectation, strict=True):
        found, wanted = (
            torch.autograd.grad(x, outputs, retain_graph=True)[0] for x in (ours, exact)
        )
        assert wanted[:, 2:].abs().max() > 1e-5
        torch.testing.assert_close(found, wanted)
