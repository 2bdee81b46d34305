"""The CPU kernels against torch in float64, and what the engine promises when it uses them."""

from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from disbench.models import (
    ARCHITECTURES,
    METHODS,
    ConvChain,
    Gaussian,
    Network,
    perceptron,
    pixel_nll,
    total_correlation,
)
from disbench.models.kernels import cpu
from disbench.models.kernels.cpu import chain, layers, losses
from disbench.models.kernels.cpu.layers import DENSE, DOWN, UP
from disbench.models.kernels.cpu.library import random
from disbench.training.modes import Mode


def error(found, exact):
    pairs = zip(found, exact, strict=True)
    return max(((a - b).norm() / b.norm().clamp(min=1e-6)).item() for a, b in pairs)


@contextmanager
def kernels():
    """Turns them on, and gives the names of those that are called meanwhile."""
    names = set()
    with pytest.MonkeyPatch.context() as patch, cpu.turned(True):
        for module in layers, losses:
            call = module.call
            patch.setattr(module, "call", lambda n, *a, call=call: names.add(n) or call(n, *a))
        yield names


def against_torch(network, x, compute, tolerance=2e-5):
    """`compute(network, x)` gives tensors. Returns the kernels that it called."""
    exact = compute(deepcopy(network).double(), x.double().requires_grad_())
    with kernels() as used:
        found = compute(network, x.clone().requires_grad_())
    assert error(found, exact) < tolerance
    return used


def gradients(network, x):
    y = network(x)
    return [y, *torch.autograd.grad(y, [x, *network.parameters()], random(y.shape)[0].to(y))]


def layer_error(kind, x_shape, w_shape, relu):
    y_shape = kind.output(x_shape, w_shape)
    x, w, bias, g = random(x_shape, w_shape, y_shape[-1:], y_shape)
    doubles = [t.double().requires_grad_() for t in (x, w, bias)]
    y = kind.in_torch(*doubles)
    dx, dw, db = torch.autograd.grad(y, doubles, g.double())
    found = kind.forward(x, w, bias, relu), kind.input_gradient(g, w, x if relu else None)
    exact = (y.relu(), dx * (x > 0)) if relu else (y, dx)
    return error([*found, *kind.weight_gradient(x, g, w)], [*exact, dw, db])


SIDES = st.integers(1, 19)


@given(
    st.integers(1, 9),
    SIDES,
    SIDES,
    st.sampled_from([1, 2, 3, 4, 16, 32, 48, 128]),
    st.sampled_from([16, 32, 48, 64, 144]),
    st.booleans(),
)
def test_a_convolution_of_any_shape_matches_torch(batch, height, width, cb, cs, relu):
    assert layer_error(DOWN, (batch, 2 * height, 2 * width, cb), (cs, cb, 4, 4), relu) < 2e-5
    assert layer_error(UP, (batch, height, width, cs), (cs, cb, 4, 4), relu) < 2e-5


@given(st.integers(1, 256), st.integers(1, 300), st.integers(1, 300), st.booleans())
def test_a_dense_layer_of_any_shape_matches_torch(batch, inputs, outputs, relu):
    assert layer_error(DENSE, (batch, inputs), (outputs, inputs), relu) < 2e-5


@given(st.integers(32, 70), st.sampled_from([128, 272]), st.sampled_from([144, 256]))
def test_leaving_out_zeros_changes_no_bit(batch, inputs, outputs):
    """A width that is no whole number of vectors takes a layer the usual way."""

    def products(x, w, g):
        x, w, g = (t.contiguous() for t in (x, w, g))
        found = DENSE.forward(x, w, g[0], True)[:, :outputs], DENSE.input_gradient(g, w, -x + 1)
        return found[0], found[1][:, :inputs], DENSE.weight_gradient(x, g, w)[0][:outputs, :inputs]

    x, w, g = random((batch, inputs), (outputs, inputs), (batch, outputs))
    sparse = x * (x > 1.5), w, g * (g > 1)
    wider = F.pad(sparse[0], (0, 1)), F.pad(w, (0, 1, 0, 1)), F.pad(sparse[2], (0, 1))
    torch.testing.assert_close(products(*sparse), products(*wider), rtol=0, atol=0)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("image", [(64, 64, 3), (28, 28, 1)])
def test_every_chain_of_our_networks_is_covered(name, image, monkeypatch):
    left, networks = [], ARCHITECTURES[name]()
    both = nn.Sequential(networks.encoder(image, 4), networks.decoder(4, image))
    monkeypatch.setattr(chain, "_check", lambda *_: None)
    monkeypatch.setattr(chain, "in_torch", lambda *given: left.append(given[1].shape))
    with cpu.turned(True), torch.no_grad():
        assert both(torch.zeros(2, *image)).shape == (2, *image)
    assert not left


def test_the_first_gradient_on_a_black_background_is_torchs(lab):
    """Biases start at zero, so any rounding in an output of zero would open its ReLU."""
    torch.manual_seed(0)
    x = F.pad(torch.from_numpy(lab.dataset.images(np.arange(4))) / 255, (0, 0, 7, 9, 10, 6))
    assert against_torch(ConvChain([1, 32, 32, 64]), x, gradients) >= {"down", "weight_gradient"}
    against_torch(ConvChain([16, 32, 16, 1], up=True), x[:, 8:, 8:].repeat(1, 1, 1, 16), gradients)


def small_network():
    torch.manual_seed(0)
    network = Network(ConvChain([3, 16, 16]), nn.Flatten(), *perceptron([96, 20, 48], nn.ReLU))
    network.extend([nn.Unflatten(1, (1, 3, 16)), ConvChain([16, 16, 3], up=True)])
    for weight in network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return network, torch.rand(3, 8, 12, 3)


def penalty(network, x):
    y = network(x)
    loss = pixel_nll(y, torch.full_like(y, 0.25)).sum()
    slope = torch.autograd.grad(loss, x, create_graph=True)[0]
    return torch.autograd.grad(slope.square().sum() + loss, list(network.parameters()))


def forward_mode(network, x):
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, x)
        return torch.autograd.forward_ad.unpack_dual(network(dual))


def frozen_front(network, x):
    network[0].layers[0].requires_grad_(False)
    return torch.autograd.grad(network(x.detach()).sum(), network[0].layers[1].weight)


USES = {
    "backward": (gradients, True),
    "double backward": (penalty, True),
    "frozen layer": (frozen_front, True),
    "zeros without memory": (lambda n, x: torch.autograd.grad(n(x).sgn().sum(), x), True),
    "vmap": (lambda n, x: torch.autograd.grad(torch.vmap(n)(x[:, None]).sum(), x), True),
    "vmap of others": (lambda n, x: [torch.vmap(lambda t: t * n(x).sum())(x)], False),
    "vmap twice": (lambda n, x: [torch.vmap(torch.vmap(n))(x[:, None, None])], True),
    "jacobian": (lambda n, x: [torch.autograd.functional.jacobian(n, x, vectorize=True)], True),
    "func.grad": (lambda n, x: [torch.func.grad(lambda x: n(x).sum())(x)], False),
    "func.jvp": (lambda n, x: torch.func.jvp(n, (x,), (x,)), False),
    "forward mode": (forward_mode, False),
}


@pytest.mark.parametrize("use", USES)
def test_every_kind_of_derivative_is_right(use):
    compute, served = USES[use]
    assert bool(against_torch(*small_network(), compute)) == served


@pytest.mark.parametrize(
    ("channels", "shape"),
    [([1, 24], (2, 8, 8, 1)), ([5, 16], (2, 8, 8, 5)), ([1, 16, 16], (2, 6, 8, 1))],
)
def test_other_shapes_go_to_torch(channels, shape):
    assert not against_torch(ConvChain(channels), torch.rand(shape), gradients)


def test_input_of_the_wrong_width_is_an_error_and_is_not_read():
    with cpu.turned(True), pytest.raises(RuntimeError, match="channels"):
        ConvChain([16, 16])(torch.zeros(2, 8, 8, 3))
    with cpu.turned(True), pytest.raises(RuntimeError, match="shapes"):
        Network(*perceptron([8, 4], nn.ReLU))(torch.zeros(2, 5))


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_layer_with_a_hook_is_still_called(at):
    network = Network(*perceptron([4, 8, 8, 2], nn.ReLU))
    network[at].register_forward_hook(lambda layer, inputs, output: output + 1)
    assert "dense" in against_torch(network, torch.rand(5, 4), gradients)


@pytest.mark.parametrize(
    ("kind", "x_shape", "w_shape"),
    [
        (DOWN, (2, 8, 8, 3), (16, 3, 4, 4)),
        (DOWN, (2, 8, 8, 16), (16, 16, 4, 4)),
        (UP, (2, 4, 4, 16), (16, 3, 4, 4)),
        (UP, (2, 4, 4, 16), (16, 16, 4, 4)),
        (DENSE, (2, 21), (19, 21)),
    ],
)
def test_a_nan_gets_through_a_relu_and_its_gate(kind, x_shape, w_shape):
    y_shape = kind.output(x_shape, w_shape)
    x, w, g = random(x_shape, w_shape, y_shape)
    x[0].view(-1)[5], bias = torch.nan, torch.zeros(y_shape[-1])
    found = kind.forward(x, w, bias, True).isnan()
    assert found[kind.in_torch(x, w, bias).isnan()].all() and found[0].any()
    assert not found[1].any()
    assert kind.forward(x * 0, w * torch.nan, bias, True).isnan().all()
    gated = kind.input_gradient(g, w, torch.full(x_shape, torch.nan))
    assert torch.equal(gated, kind.input_gradient(g, w, None))


@given(st.integers(1, 5), st.integers(1, 3000), st.sampled_from([1e-3, 1, 30, 1000]))
def test_the_pixel_loss_matches_torchs_cross_entropy(rows, length, scale):
    logits, images, g = random((rows, length), (rows, length), (rows,))
    logits, images = (logits * scale).requires_grad_(), (images + 0.5).clamp(0, 1)
    exact = F.binary_cross_entropy_with_logits(logits.double(), images.double(), reduction="none")
    with kernels() as used:
        found = pixel_nll(logits, images)
    assert used == {"pixel_nll"}
    torch.testing.assert_close(found, exact.sum(1).float(), rtol=2e-6, atol=1e-6)
    slopes = (torch.autograd.grad(each, logits, g.to(each))[0] for each in (found, exact.sum(1)))
    torch.testing.assert_close(*slopes, rtol=2e-6, atol=2e-7)


def test_the_kl_divergence_matches_torchs_distributions():
    x = torch.stack(random((7, 5), (7, 5))).mul(3).requires_grad_()
    normal, g = torch.distributions.Normal, random((7, 5))[0]
    exact = torch.distributions.kl_divergence(normal(x[0], (x[1] / 2).exp()), normal(0, 1))
    with kernels() as used:
        found = Gaussian(*x).kl()
    assert used == {"gaussian_kl"}
    assert error(*([kl, *torch.autograd.grad(kl, x, g)] for kl in (found, exact))) < 1e-6


def test_soft_targets_keep_their_gradient():
    against_torch(nn.Identity(), torch.rand(3, 20), lambda _, x: gradients(Soft(), x))


class Soft(nn.Module):
    def forward(self, x):
        return pixel_nll(x, x.sigmoid())


@given(
    st.integers(2, 70),
    st.integers(2, 12),
    st.sampled_from([0, -8]),
    st.sampled_from(["weighted", "stratified"]),
)
def test_the_total_correlation_matches_torchs(rows, latents, sharpness, estimator):
    mean, logvar, noise = random(*[(rows, latents)] * 3)

    def compute(_, x):
        q = Gaussian(x[0], x[1] + sharpness)
        tc = total_correlation(q, x[2], 5000, estimator)
        slope = torch.autograd.grad(tc, x, retain_graph=True)[0]
        curved = torch.autograd.grad(tc, x, create_graph=True)[0].square().sum()
        return tc, slope, torch.autograd.grad(curved, x)[0]

    x = torch.stack([mean, logvar, mean + noise * ((logvar + sharpness) / 2).exp()])
    assert against_torch(nn.Identity(), x, compute, 1e-3) == {"total_correlation"}


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_a_loss_of_what_is_not_finite_is_not_finite(bad):
    x = torch.zeros(3, 20)
    x[1, 17] = x[1, 2] = bad
    with cpu.turned(True):
        assert pixel_nll(x, torch.zeros(3, 20)).isfinite().tolist() == [True, False, True]
        assert not total_correlation(Gaussian(x, x * 0), x, 100, "weighted").isfinite()


def both_ways(lab, members, **recipe):
    return (lab.train(members(), precision="float32", mode=m, **recipe) for m in (None, Mode()))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_on_the_kernels_as_on_torch(lab, method):
    fast, plain = both_ways(lab, lambda: [lab.member(method, steps=2)])
    assert (fast.mode, fast.notes) == (Mode(cpu_kernels=True), [])
    for term, totals in plain.curves[0].totals.items():
        np.testing.assert_allclose(fast.curves[0].totals[term], totals, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize(
    "recipe",
    [{}, {"optimizer": "adamw", "weight_decay": 50, "warmup_steps": 2}, {"grad_clip": 0.1}],
)
@pytest.mark.parametrize("seeds", [(0,), (0, 1)])
def test_weights_and_adams_state_follow_torchs(lab, recipe, seeds):
    def members():
        return [lab.member("beta_tcvae", s, steps=3, architecture="mlp_small") for s in seeds]

    trainers = both_ways(lab, members, **recipe)
    fast, plain = (trainer.checkpoint(len(seeds) - 1).state for trainer in trainers)
    assert error(fast.values(), plain.values()) < 1e-4


def test_the_bits_are_the_same_on_more_threads_and_after_a_resume(lab):
    def train(threads, until, resume=None):
        member = lab.member("factor_vae", steps=4, resume=resume, critic_width=1000)
        trainer, before = lab.trainer([member], "float32"), torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            trainer.advance(until)
        finally:
            torch.set_num_threads(before)
        return trainer.checkpoint(0)

    torch.testing.assert_close(train(3, 4, train(2, 2)).state, train(1, 4).state, rtol=0, atol=0)


def test_a_nan_in_a_first_layer_is_reported_as_divergence(lab):
    member = lab.member("vae")
    member.model.encoder[1].layers[0].weight.data[0, 0, 0, 0] = torch.nan
    trainer = lab.train([member], precision="float32")
    assert (trainer.mode, trainer.diverged) == (Mode(cpu_kernels=True), {0: 1})


def test_a_gradient_that_breaks_first_is_named(lab):
    def regulariser(self, kl, q, z, batch):
        return kl + (q.mean * 0).sum().sqrt()

    member = lab.member(type("Root", (METHODS["vae"],), {"regulariser": regulariser}))
    trainer = lab.train([member], precision="float32")
    assert trainer.causes[0].startswith("at step 1, the gradient of `encoder` was not finite")
