import copy
import gc
import threading
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from disbench.models import VAE, BetaVAE, MethodSettings
from disbench.training.checkpoint import Checkpoint, DamagedCheckpoint
from disbench.training.feed import Feed, ImagePool
from disbench.training.modes import Mode
from disbench.training.trainer import CannotStack, Trainer
from disbench.training.weights import StackedWeights


def test_the_engine_equals_a_textbook_factor_vae_loop(lab):
    """Written out with torch.optim and torch.distributions, on the engine's batches and noise."""
    run = lab.member("factor_vae", 5, gamma=3.0, lr=1e-3, latents=4, steps=55)
    model = copy.deepcopy(run.model).double()
    pool = ImagePool(lab.dataset, [run.train_rows], torch.device("cpu"))
    feed = Feed(pool, [run.train_rows], [5], 8, {"normal": 32, "uniform": 32}, torch.float64)
    main = torch.optim.Adam([*model.encoder.parameters(), *model.decoder.parameters()], 1e-3)
    critic = model.critic.network
    rival = torch.optim.Adam(critic.parameters(), 1e-4, betas=(0.5, 0.9))
    normal = torch.distributions.Normal
    for step in range(55):
        feed.load(step)
        x = feed.images[0].double() / 255
        mean, logvar = model.encoder(x).chunk(2, 1)
        z = mean + feed.noise["normal"].view(8, 4) * (logvar / 2).exp()
        nll = F.binary_cross_entropy_with_logits(model.decoder(z), x, reduction="sum") / 8
        kl = torch.distributions.kl_divergence(normal(mean, (logvar / 2).exp()), normal(0, 1))
        logits = critic(z)
        main.zero_grad()
        (nll + kl.sum() / 8 + 3 * (logits[:, 0] - logits[:, 1]).mean()).backward()
        main.step()
        z = z.detach()
        fake = z.gather(0, feed.noise["uniform"].view(8, 4).argsort(0))
        rival.zero_grad()
        F.cross_entropy(critic(torch.cat([z, fake])), torch.arange(16) // 8).backward()
        rival.step()
    trained = lab.train([lab.member("factor_vae", 9, lr=1e-3, latents=4, steps=55), run])
    torch.testing.assert_close(
        trained.checkpoint(1).weights(), dict(model.state_dict()), rtol=1e-5, atol=1e-7
    )


def test_a_diverged_run_is_named_and_harms_no_other(lab):
    stack = lab.train([lab.member("vae", 0, lr=1e30), lab.member("vae", 1)])
    assert stack.diverged == {0: 2}
    assert [step for step, _ in stack.curves[0].points()["loss"]] == [1]
    alone = lab.train([lab.member("vae", 1)])
    torch.testing.assert_close(stack.checkpoint(1).state, alone.checkpoint(0).state)


def test_streamed_images_train_like_resident_ones(lab):
    resident, streamed = (lab.train([lab.member("vae")], budget=size) for size in (None, 0))
    torch.testing.assert_close(
        resident.checkpoint(0).state, streamed.checkpoint(0).state, rtol=0, atol=0
    )


def test_batches_come_from_each_runs_own_rows(lab):
    rows = [np.array([3, 7]), np.array([250])]
    pool = ImagePool(lab.dataset, rows, torch.device("cpu"))
    feed = Feed(pool, rows, [0, 0], 32, {}, torch.float32)
    feed.load(123)
    for own, images, factors in zip(rows, feed.images.numpy(), feed.factors.numpy(), strict=True):
        seen = {(a.tobytes(), tuple(b)) for a, b in zip(images, factors, strict=True)}
        assert seen == {
            (lab.dataset.images(r).tobytes(), tuple(lab.dataset.factors[r])) for r in own
        }


def test_stopping_leaves_the_trainer_between_steps(lab):
    trainer = lab.trainer([lab.member("vae")])
    trainer.advance(8, stop=lambda: trainer.step >= 5)
    assert trainer.step == 5


class Branching(BetaVAE):
    def regulariser(self, kl, q, z, batch):
        return 2 * kl if self.settings.beta > 1 else kl


class Hoarding(BetaVAE):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.weight = settings.beta


class Dropping(VAE):
    Settings = MethodSettings

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.decoder = nn.Sequential(nn.Dropout(0.5), self.decoder)


@pytest.mark.parametrize(("method", "why"), [(Branching, "vmap"), (Hoarding, "`weight` differs")])
def test_what_cannot_be_stacked_says_why_and_trains_alone(lab, method, why):
    with pytest.raises(CannotStack, match=why):
        lab.train([lab.member(method, beta=0.5), lab.member(method, beta=2.0)])
    assert lab.train([lab.member(method)]).step == 8


def test_a_method_that_uses_torchs_generator_is_reproducible(lab):
    first = lab.train([lab.member(Dropping)]).checkpoint(0)
    torch.manual_seed(99)
    second = lab.train([lab.member(Dropping)]).checkpoint(0)
    torch.testing.assert_close(first.state, second.state, rtol=0, atol=0)


def test_a_mode_that_fails_falls_back_says_so_and_changes_nothing(lab, monkeypatch):
    def no_compiler(*args, **kwargs):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(torch, "compile", no_compiler)
    fallen = lab.train([lab.member("vae", s) for s in (0, 1)], mode=Mode(compiled=True))
    plain = lab.train([lab.member("vae", s) for s in (0, 1)])
    assert fallen.notes == [
        "training as eager, because torch.compile failed (RuntimeError: no C compiler)"
    ]
    torch.testing.assert_close(
        fallen.checkpoint(1).state, plain.checkpoint(1).state, rtol=0, atol=0
    )


def test_bfloat16_follows_float32(lab):
    low, full = (
        lab.train(
            [lab.member("beta_tcvae", s, architecture="mlp_small") for s in (0, 1)], precision=p
        )
        .curves[1]
        .points()["reconstruction"]
        for p in ("bfloat16", "float32")
    )
    assert low != full
    np.testing.assert_allclose(low, full, rtol=0.01)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:], lambda b: b""],
)
def test_a_damaged_checkpoint_is_recognised(lab, tmp_path, damage):
    (tmp_path / "c").write_bytes(damage(lab.train([lab.member("vae")]).checkpoint(0).to_bytes()))
    with pytest.raises(DamagedCheckpoint):
        Checkpoint.read(tmp_path / "c")


def test_the_host_holds_only_a_few_members_at_a_time(lab):
    saved = lab.train([lab.member("vae", steps=1)]).checkpoint(0)
    seen, alive = [], []

    def members():
        for seed in range(6):
            gc.collect()
            alive.append(sum(ref() is not None for ref in seen))
            member = lab.member("vae", seed, resume=copy.deepcopy(saved))
            seen.extend([weakref.ref(member.model), weakref.ref(member.resume)])
            yield member

    pool = ImagePool(lab.dataset, [np.arange(200)], torch.device("cpu"))
    trainer = Trainer(members(), pool, "float64", count=6)
    assert max(alive) <= 5  # the first model, and the last two members with their checkpoints
    torch.testing.assert_close(trainer.checkpoint(5).state, saved.state, rtol=0, atol=0)


def test_training_goes_on_while_an_earlier_step_is_saved(lab):
    trainer = lab.trainer([lab.member("vae", seed) for seed in range(6)])
    trainer.advance(3)
    expected, written, go = trainer.checkpoint(5), {}, threading.Event()

    def write(run, checkpoint):
        go.wait()
        written[run] = checkpoint

    trainer.save(write)  # the last runs wait for a thread, so they are read only after step 8
    trainer.advance(8)
    assert not written
    go.set()
    trainer.finish_saving()
    assert {checkpoint.step for checkpoint in written.values()} == {3}
    torch.testing.assert_close(written[5].state, expected.state, rtol=0, atol=0)
    torch.testing.assert_close(written[5].curves, expected.curves, rtol=0, atol=0)


def test_a_failure_to_save_is_raised(lab):
    def write(run, checkpoint):
        raise OSError("the disk is full")

    trainer = lab.train([lab.member("vae")])
    trainer.save(write)
    with pytest.raises(OSError, match="full"):
        trainer.finish_saving()


def test_qlae_decays_and_clips_its_weights_but_not_its_biases(lab):
    """Against torch's AdamW, on gradients that are far beyond the limit at every other step."""
    model = lab.member("qlae", architecture="mlp_small").model.double()
    stack = StackedWeights(model, 1, torch.device("cpu"), torch.float64)
    stack.add(0, model)
    named = dict(model.named_parameters())
    weights = [p for name, p in named.items() if name.endswith("weight")]
    rest = [p for name, p in named.items() if not name.endswith("weight")]
    groups = [{"params": weights, "weight_decay": 0.1}, {"params": rest, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, 1e-3)
    for step, size in enumerate([1e5, -1, 1e5, -1]):
        gradients = {name: torch.full_like(p, size)[None] for name, p in named.items()}
        stack.update(gradients, torch.tensor(step))
        for p in named.values():
            p.grad = torch.full_like(p, size)
        nn.utils.clip_grad_value_(weights, 16 * 16)
        optimiser.step()
    torch.testing.assert_close(stack.state_dict(0), dict(model.state_dict()), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["beta_tcvae", "isa_tcvae", "factor_vae"])
def test_the_total_correlation_is_a_training_curve(lab, name):
    """A new encoder says next to nothing, so that is near 0, whatever an estimator's offset."""
    members = [lab.member(name, seed, steps=2, architecture="mlp_small") for seed in range(2)]
    points = lab.train(members).curves[1].points()["tc"]
    assert [step for step, _ in points] == [1, 2]
    assert all(0 < abs(value) < 2 for _, value in points)
