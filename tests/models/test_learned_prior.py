"""HFVAE's learned prior, against torch's distributions and a sum over every class."""

from itertools import product

import numpy as np
import pytest
import torch
from torch import distributions as d

from disbench.models import SeededNoise

SHAPE = {"latents": 3, "concrete": 2, "classes": 3, "bernoulli": 3, "prior": "learned"}


@pytest.fixture
def model(build):
    model, generator = build("hfvae", beta=3, gamma=5, **SHAPE).double(), torch.Generator()
    for weight in model.requires_grad_(False).prior.parameters():
        weight.normal_(generator=generator.manual_seed(1))
    return model


def chain_joint(chain):
    """The probability of each combination of classes, with an axis for each variable."""
    transitions = chain.log_transitions().exp()
    joint = transitions[0] / len(transitions[0])
    for transition in transitions[1:]:
        joint = joint[..., None] * transition
    return joint


def chain_kl(chain, probabilities):
    joint = chain_joint(chain)
    combinations = list(product(*map(range, joint.shape)))
    q = torch.stack([probabilities[:, range(joint.ndim), c].prod(1) for c in combinations], 1)
    return d.kl_divergence(d.Categorical(q), d.Categorical(joint.flatten()))


def divergences(model, images):
    """[3, B]: from the prior of the Concrete variables, of the Bernoullis and of the Gaussians."""
    mean, logvar, classes, bits = model.encoder(images).split([3, 3, 6, 3], 1)
    q = d.MultivariateNormal(mean, logvar.exp().diag_embed())
    p = d.MultivariateNormal(0 * mean, scale_tril=model.prior.gaussians.root())
    chains, bits = model.prior.chains, torch.stack([bits.sigmoid(), (-bits).sigmoid()], 2)
    concrete = chain_kl(chains.concrete, classes.unflatten(1, (2, 3)).softmax(2))
    return torch.stack([concrete, chain_kl(chains.bernoulli, bits), d.kl_divergence(q, p)])


def test_the_bound_has_the_kl_from_the_learned_prior(model, batch_for):
    images = batch_for(model).images
    found = model.bound(images, SeededNoise(0, dtype=torch.float64))["kl"]
    torch.testing.assert_close(found, divergences(model, images).sum(0))


def test_beta_weighs_the_prior_between_groups_and_gamma_that_within(model, build, batch_for):
    plain, batch = build("hfvae", beta=3, gamma=5, **SHAPE).double(), batch_for(model)
    change = (divergences(model, batch.images) - divergences(plain, batch.images)).mean(1)
    found = model.loss(batch).value - plain.loss(batch_for(model)).value
    torch.testing.assert_close(found, 3 * change[0] + 5 * change[1:].sum())
    fixed = build("hfvae", beta=3, gamma=5, **SHAPE | {"prior": "factorial"}).double()
    torch.testing.assert_close(*(each.loss(batch_for(model)).value for each in (plain, fixed)))


def test_samples_follow_the_prior_and_keep_the_fixed_marginals(model):
    z, classes, bits = model.sample_prior(40_000, SeededNoise(0, dtype=torch.float64)).split(
        [3, 6, 3], 1
    )
    root, chains = model.prior.gaussians.root(), model.prior.chains
    np.testing.assert_allclose(z.T.cov(), root @ root.T, atol=0.03)
    pairs = classes[:, :3].T @ classes[:, 3:] / len(z)
    np.testing.assert_allclose(pairs, chain_joint(chains.concrete), atol=0.01)
    assert abs(bits.prod(1).mean() - chain_joint(chains.bernoulli)[0, 0, 0]) < 0.01
    marginals = torch.cat([z.var(0), 3 * classes.mean(0), 2 * bits.mean(0)])
    np.testing.assert_allclose(marginals, 1, atol=0.04)


def test_a_stack_learns_its_priors(world):
    bars = world(lambda x, y: np.add.outer(np.arange(4) == y, np.arange(4) == x) > 0, x=4, y=4)
    for model in bars.train("hfvae", [{"seed": 0}, {"seed": 1}], steps=3, batch=8, **SHAPE):
        assert all(weight.abs().max() > 0 for weight in model.prior.parameters())


def test_a_relaxed_density_is_refused(build):
    with pytest.raises(ValueError, match="density: categorical"):
        build("hfvae", density="concrete", **SHAPE)
