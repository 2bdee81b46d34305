"""The priors' densities and samplers, against quadrature and against each other."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from disbench.models import SeededNoise
from disbench.models.priors import FactorialFlow, LpNested


def noise(seed=0):
    return SeededNoise(seed, dtype=torch.float64)


def nested(p0, p1, s=2.0, size=2):
    prior = LpNested(len(p1), size, p0, 1.0, s, learned=True).double().requires_grad_(False)
    prior.log_ratio.copy_(torch.tensor(p1, dtype=torch.float64).log())
    return prior


def orthant(prior, reach):
    """Gauss–Legendre points in four dimensions, and the probability that each stands for."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    axis, weights = torch.tensor((nodes + 1) * reach / 2), torch.tensor(weights * reach / 2)
    points = torch.cartesian_prod(*[axis] * 4)
    return points, 16 * torch.cartesian_prod(*[weights] * 4).prod(1) * prior.log_density(
        points
    ).exp()


EXPONENTS = [(2.1, (2.2, 2.2), 2.0, 7), (1.3, (3.0, 0.9), 0.7, 9), (4.0, (1.5, 2.5), 5.0, 4)]


@pytest.mark.parametrize(("p0", "p1", "s", "reach"), EXPONENTS)
def test_the_isa_density_integrates_to_one(p0, p1, s, reach):
    assert orthant(nested(p0, p1, s), reach)[1].sum() == pytest.approx(1, abs=1e-3)


@given(st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_the_isa_density_is_the_standard_normal_at_two(subspaces, size, learned):
    z = 3 * noise().normal(20, subspaces * size)
    log_density = LpNested(subspaces, size, 2.0, 2.0, 2.0, learned).double().log_density(z)
    np.testing.assert_allclose(log_density.detach(), stats.norm.logpdf(z).sum(1))


@given(st.floats(0.5, 6), st.floats(0.2, 5))
def test_with_one_exponent_the_isa_latents_are_generalised_normals(p, s):
    z = noise().normal(20, 6)
    expected = stats.gennorm(p, scale=s ** (1 / p)).logpdf(z).sum(1)
    np.testing.assert_allclose(LpNested(2, 3, p, p, s, False).log_density(z), expected)


@pytest.mark.parametrize(("p0", "p1", "s", "reach"), EXPONENTS)
def test_the_isa_sampler_has_the_densitys_moments(p0, p1, s, reach):
    prior = nested(p0, p1, s)
    points, mass = orthant(prior, reach)
    z = prior.sample(40_000, noise())

    def moments(x):
        return torch.cat([x, (x[:, :, None] * x[:, None]).flatten(1)], dim=1)

    drawn = moments(z.abs())
    errors = (drawn.mean(0) - mass @ moments(points)) / drawn.std(0) * len(z) ** 0.5
    assert errors.abs().max() < 4
    signs = np.unique(z > 0, axis=0, return_counts=True)[1]
    assert len(signs) == 16
    assert stats.chisquare(signs).pvalue > 0.001


@pytest.mark.parametrize("p", [0.7, 2.2])
def test_the_isa_gradients_are_finite_at_zero(p):
    prior = LpNested(2, 2, 2.1, p, 2.0, learned=True).float()
    z = torch.tensor([[0.0, 0, 0, 0], [0, 1, 0, 0]], requires_grad=True)
    gradients = torch.autograd.grad(prior.log_density(z).sum(), [z, prior.log_ratio])
    assert all(gradient.isfinite().all() for gradient in gradients)


def bent_flow(latents, seed):
    flow, source = FactorialFlow(latents, 32).double().requires_grad_(False), noise(seed)
    for parameter in flow.parameters():
        parameter.copy_(0.5 * source.normal(*parameter.shape))
    return flow


def test_a_new_flow_is_the_standard_normal():
    z = noise().normal(20, 3)
    log_density = FactorialFlow(3, 32).double().log_density(z).detach()
    np.testing.assert_allclose(log_density, stats.norm.logpdf(z).sum(1))


@pytest.mark.parametrize("seed", range(3))
def test_the_flows_density_integrates_to_one_and_matches_its_sampler(seed):
    flow, grid = bent_flow(1, seed), torch.linspace(-25, 25, 50_001, dtype=torch.float64)
    cumulative = (flow.log_density(grid[:, None]).exp() * 0.001).cumsum(0)
    assert cumulative[-1] == pytest.approx(1, abs=1e-6)
    z = flow.sample(3000, noise(9))[:, 0]
    assert stats.kstest(z, lambda x: np.interp(x, grid, cumulative)).pvalue > 0.01
    assert stats.kstest(z, "norm").pvalue < 1e-6


def test_the_flows_latents_are_independent():
    (a, b), (c, d) = noise().normal(2, 2)
    log_density = bent_flow(2, 0).log_density(torch.tensor([[a, b], [c, d], [a, d], [c, b]]))
    assert log_density[:2].sum() == pytest.approx(log_density[2:].sum())
