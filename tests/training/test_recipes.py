"""Optimisers, schedules, clipping, likelihoods, hooks and the cause of a divergence."""

import numpy as np
import pytest
import torch
from torch import distributions

from disbench.models import VAE, Likelihood, Loss
from disbench.training.checkpoint import Checkpoint
from disbench.training.curves import Curves
from disbench.training.feed import ImagePool
from disbench.training.plain import train_plainly
from disbench.training.recipe import Recipe
from disbench.training.trainer import CannotStack

SMALL = {"architecture": "mlp_small", "latents": 3, "lr": 1e-3}
RECIPES = [
    {"optimizer": "adamw"},
    {"optimizer": "adamw", "weight_decay": 0.5, "lr_schedule": "linear", "warmup_steps": 2},
    {"optimizer": "sgd"},
    {"optimizer": "sgd", "momentum": 0.9, "lr_schedule": "cosine", "grad_clip": 20},
    {"lr_schedule": "cosine", "warmup_steps": 3},
    {"warmup_steps": 5},
    {"grad_clip": 1e-3},
]


def plainly(lab, member, **recipe):
    pool = ImagePool(lab.dataset, [member.train_rows], torch.device("cpu"))
    return train_plainly(member, pool, 8, torch.float64, recipe=Recipe(**recipe)).weights()


def same(first, second):
    return all(torch.allclose(first[k], second[k], rtol=1e-8, atol=1e-10) for k in first)


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
@pytest.mark.parametrize("method", ["factor_vae", "qlae"])
def test_a_recipe_equals_torchs_own_optimisers_and_schedulers(lab, method, recipe):
    def members():
        return [lab.member(method, seed, **SMALL | {"lr": 1e-3 / (seed + 1)}) for seed in (0, 1)]

    stack, solo = lab.train(members(), **recipe), lab.train(members()[1:], **recipe)
    first, second = (plainly(lab, member, **recipe) for member in members())
    assert same(stack.weights(0), first) and same(stack.weights(1), second)
    assert same(solo.weights(0), second)
    assert not same(second, plainly(lab, members()[1]))


def test_a_recipe_resumes_exactly(lab, tmp_path):
    whole = lab.trainer([lab.member("vae", **SMALL)], **RECIPES[3])
    whole.advance(3)
    (tmp_path / "saved").write_bytes(whole.checkpoint(0).to_bytes())
    whole.advance(8)
    member = lab.member("vae", resume=Checkpoint.read(tmp_path / "saved"), **SMALL)
    assert same(lab.train([member], **RECIPES[3]).weights(0), whole.weights(0))


@pytest.mark.parametrize("shape", [(4, 7), (4, 3, 3, 2)])
@pytest.mark.parametrize("kind", [distributions.Normal, distributions.Laplace])
def test_likelihoods_equal_torchs_densities(kind, shape):
    output, data = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    mean = output.sigmoid() if len(shape) == 4 else output
    ours = Likelihood("gaussian" if kind is distributions.Normal else "laplace", 0.3)
    expected = -kind(mean, 0.3).log_prob(data).flatten(1).sum(1)
    torch.testing.assert_close(ours.nll(output, data), expected)


@pytest.mark.parametrize("method", ["vae", "hfvae", "ffvae", "qlae", "intervention"])
def test_each_autoencoder_trains_with_its_likelihood(lab, method):
    member = lab.member(method, steps=1, likelihood="laplace", likelihood_scale=50.0)
    [(_, first)] = lab.train([member]).curves[0].points()["reconstruction"]
    assert first == pytest.approx(256 * (np.log(100) + 0.45 / 50), rel=1e-3)


class Hooked(VAE):
    class Settings(VAE.Settings):
        place: str

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        weight = next(self.encoder.parameters())
        if settings.place == "weight":
            weight.register_hook(lambda gradient: gradient + 1000 * weight.detach())
        if settings.place == "module":
            self.decoder.register_full_backward_hook(lambda _, into, out: (-into[0],))
        if settings.place == "late":
            weight.register_post_accumulate_grad_hook(lambda weight: None)

    def regulariser(self, kl, q, z, batch):
        if self.settings.place == "tensor" and z.requires_grad:
            z.register_hook(torch.neg)
        return kl


@pytest.mark.parametrize("place", ["weight", "module", "tensor"])
def test_gradient_hooks_are_honoured(lab, place):
    def member(seed=0, place=place):
        return lab.member(Hooked, seed, place=place, **SMALL)

    with pytest.raises(CannotStack, match="gradient hooks"):
        lab.train([member(0), member(1)])
    trained = lab.train([member()]).weights(0)
    assert same(trained, plainly(lab, member()))
    assert not same(trained, plainly(lab, member(place="none")))


def test_a_hook_that_cannot_be_honoured_is_refused(lab):
    with pytest.raises(ValueError, match="register_post_accumulate_grad_hook"):
        lab.train([lab.member(Hooked, place="late", **SMALL)])


class Breaking(VAE):
    class Settings(VAE.Settings):
        part: str
        at: float

    def loss(self, batch):
        loss, left = super().loss(batch), (self.settings.at - 1 - batch.step).abs()
        weight = next(self.decoder.parameters()).square().sum()
        extra = (weight * left).sqrt() if self.settings.part == "gradient" else 1 / left
        terms = {} if self.settings.part == "unnamed" else {"extra": extra}
        return Loss(loss.value + extra, loss.terms | terms)


@pytest.mark.parametrize(
    "part, step, cause",
    [
        ("term", 4, "the term `extra` was inf"),
        ("unnamed", 4, "`loss` was inf, while each of its recorded terms was finite"),
        ("gradient", 5, "the gradient of `decoder` was not finite, while the loss still was"),
    ],
)
def test_a_divergence_names_what_went_first(lab, part, step, cause):
    members = [lab.member(Breaking, part=part, at=at, **SMALL) for at in (99.0, 4.0)]
    trainer = lab.train(members, grad_clip=5)
    assert (trainer.diverged, trainer.causes) == ({1: step}, {1: f"at step 4, {cause}"})
    assert not any("gradient" in term for term in trainer.curves[0].points())


@pytest.mark.parametrize("longer", [1200, 1000])
def test_curves_move_to_a_longer_runs_windows(longer):
    values, short, long = np.linspace(9, 1, 400), Curves(400), Curves(longer)
    for curves in short, long:
        curves.add("loss", 0, values)
    moved = short.stretched(longer, 400).points()["loss"]
    np.testing.assert_allclose(moved, long.points()["loss"], atol=0.005 * (longer == 1000))
