"""The losses of the paired, semi-supervised and Tripod methods, against independent forms."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal, norm
from torch import nn
from torch.distributions import Laplace, Normal, kl_divergence

from disbench.models import ARCHITECTURES, Batch, Gaussian, Rows, SeededNoise

SMALL = {"architecture": "mlp_small", "latents": 6}


@pytest.fixture
def posteriors():
    values = torch.randn(4, 8, 6, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    gaussians = [Gaussian(*pair) for pair in values.chunk(2)]
    return gaussians, [Normal(q.mean, (q.logvar / 2).exp()) for q in gaussians]


def batch_changing(*factors):
    own, other = torch.zeros(2, 8, 5, dtype=torch.int64)
    other[:, list(factors)] = 1
    return Batch(None, own, None, None, partners=Rows(None, other))


def test_merges_are_the_published_ones(lab, posteriors):
    gaussians, (p, q) = posteriors
    mean, product = (lab.member(n, **SMALL).model.merged(*gaussians) for n in ("gvae", "ada_mlvae"))
    precision = 1 / p.variance + 1 / q.variance
    torch.testing.assert_close(mean.mean, (p.mean + q.mean) / 2)
    torch.testing.assert_close(mean.logvar.exp(), (p.variance + q.variance) / 2)
    torch.testing.assert_close(
        product.mean, (p.mean / p.variance + q.mean / q.variance) / precision
    )
    torch.testing.assert_close(product.logvar.exp(), 2 / precision)


def test_which_latents_are_shared(lab, posteriors):
    gaussians, normals = posteriors
    divergence = kl_divergence(*normals)

    def shared(name, **settings):
        return lab.member(name, **SMALL, **settings).model.shared(*gaussians, batch_changing(1, 3))

    assert shared("mlvae")[0].tolist() == [True, False, True, False, True, True]
    middle = (divergence.amax(1) + divergence.amin(1))[:, None] / 2
    assert torch.equal(shared("ada_gvae"), divergence < middle)
    fourth = divergence.sort(1).values[:, 3:4]
    assert torch.equal(shared("ada_gvae", threshold="known"), divergence <= fourth)


def test_slow_vaes_cross_entropy_equals_an_integral(lab, posteriors):
    (first, second), (p, _) = posteriors
    z = p.icdf(((torch.arange(20_000.0) + 0.5) / 20_000).double()[:, None, None])
    expected = -Laplace(second.mean, 1 / 6).log_prob(z).mean(0)
    found = lab.member("slow_vae", **SMALL).model.cross_entropy(first, second.mean)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_s2_vae_sees_the_labels_of_its_few_rows_alone(lab):
    member = lab.member("s2_vae", steps=60, labelled_rows=7, **SMALL)
    trainer, seen = lab.trainer([member]), set()
    for step in range(60):
        trainer._feed.load(step)
        seen |= set(map(tuple, trainer._feed.factors[0, 8:].tolist()))
    assert seen == set(map(tuple, lab.dataset.factors[member.supervision.labelled].tolist()))
    assert len(member.supervision.labelled) == 7
    model, factors = member.model, trainer._feed.factors[0, 8:]
    images = trainer._feed.images[0, 8:] / 255
    batch = Batch(images, factors, None, None, labelled=Rows(images, factors))
    expected = nn.functional.binary_cross_entropy_with_logits(
        model.encode(images).mean[:, :5], factors / torch.tensor(lab.sizes), reduction="sum"
    )
    assert model.regulariser(0, None, images, batch).item() == pytest.approx(expected.item())


def test_tripods_multi_information_equals_scipys_kernel_densities(lab):
    z = np.random.default_rng(0).normal(size=(8, 3)) * [1, 2, 3]
    sd, width = z.std(0), (4 / (5 * 8)) ** (1 / 7)
    joint = np.mean([multivariate_normal(c, np.diag((width * sd) ** 2)).pdf(z) for c in z], 0)
    marginals = np.mean([norm(c, sd).pdf(z) for c in z], 0)
    found = lab.member("tripod", **SMALL).model.multi_information(*map(torch.tensor, (z, sd)))
    assert found.item() == pytest.approx(np.mean(np.log(joint) - np.log(marginals).sum(1)))


@pytest.mark.parametrize("mixes", [False, True])
def test_tripods_hessian_penalty_is_zero_only_for_a_decoder_that_does_not_mix(lab, mixes):
    model = lab.member("tripod", **SMALL).model
    model.decoder.activations = lambda z: [z * (z.roll(1, 1) if mixes else z)]
    z = torch.randn(64, 6, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    penalty = model.mixing(z, z.std(0), SeededNoise(0, dtype=torch.float64))
    assert penalty > 0.5 if mixes else penalty < 1e-12
    levels = model.snap(torch.linspace(-1, 1, 999)).round(decimals=4).unique()
    np.testing.assert_allclose(levels, np.linspace(-1, 1, 12), atol=1e-4)


@pytest.mark.parametrize("name", ["qlae", "tripod"])
def test_the_papers_networks_stack(lab, monkeypatch, name):
    monkeypatch.setattr(ARCHITECTURES[name], "widths", (2, 4, 8, 16))
    method = {"qlae": "bioae", "tripod": "tripod"}[name]
    stack = lab.train([lab.member(method, seed, steps=2, architecture=name) for seed in (0, 1)])
    alone = lab.train([lab.member(method, 1, steps=2, architecture=name)])
    torch.testing.assert_close(stack.checkpoint(1).curves, alone.checkpoint(0).curves)
