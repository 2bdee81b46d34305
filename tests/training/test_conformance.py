"""What the engine promises of every method."""

import pytest
import torch

from disbench.models import METHODS, SeededNoise
from disbench.training.checkpoint import Checkpoint
from disbench.training.weights import owner

VARIANTS = [
    ("beta_tcvae", {"estimator": "stratified"}),
    ("vae", {"architecture": "mlp_small"}),
]


@pytest.fixture(params=[(name, {}) for name in METHODS] + VARIANTS, ids=str)
def member(request, lab):
    name, settings = request.param
    return lambda *args, **changes: lab.member(name, *args, **(settings | changes))


def test_a_stacked_run_equals_the_same_run_alone(lab, member):
    model = member().model
    if model.unstackable:
        pytest.skip(model.unstackable)
    # The second run differs in all that may differ: seed, rows and every float setting.
    other = {name: 0.9 * float(value) for name, value in model.settings.named_buffers()}

    def members():
        return [member(3), member(1, rows=slice(100, 300), **other), member(2)]

    stack = lab.train(members())
    assert not stack.diverged
    for run, alone in enumerate(members()):
        solo, stacked = lab.train([alone]).checkpoint(0), stack.checkpoint(run)
        torch.testing.assert_close(stacked.state, solo.state, rtol=1e-7, atol=1e-9)
        torch.testing.assert_close(stacked.curves, solo.curves, rtol=1e-7, atol=1e-9)


def test_resuming_gives_the_same_weights_and_curves(lab, member, tmp_path):
    whole = lab.trainer([member()])
    whole.advance(3)
    (tmp_path / "saved").write_bytes(whole.checkpoint(0).to_bytes())
    whole.advance(8)
    resumed = lab.train([member(resume=Checkpoint.read(tmp_path / "saved"))]).checkpoint(0)
    torch.testing.assert_close(resumed.state, whole.checkpoint(0).state, rtol=0, atol=0)
    torch.testing.assert_close(resumed.curves, whole.checkpoint(0).curves, rtol=0, atol=0)


def test_each_phase_changes_its_own_modules_and_no_other(lab, member, monkeypatch):
    run = member()
    trainer = lab.trainer([run])
    trainer.advance(7)
    weights, states = trainer._weights, [trainer.checkpoint(0).weights()]
    update = weights.update

    def recorded(gradients):
        update(gradients)
        states.append(trainer.checkpoint(0).weights())

    monkeypatch.setattr(weights, "update", recorded)
    trainer.advance(8)
    phases = run.model.phases()
    for phase, before, after in zip(
        phases, states[-len(phases) - 1 : -1], states[-len(phases) :], strict=True
    ):
        changed = {owner(name) for name in before if not torch.equal(before[name], after[name])}
        assert changed == set(phase.trains)
    assert {name for phase in phases for name in phase.trains} == set(run.model.trainable())


def test_the_model_encodes_and_decodes(member):
    model = member().model.float().eval()
    codes = model.encode(torch.rand(5, 16, 16, 1)).mean
    assert model.decode(codes).shape == (5, 16, 16, 1)
    assert model.sample_prior(5, SeededNoise(0)).shape == codes.shape
    if blocks := model.blocks():
        assert sorted(j for block in blocks for j in block) == list(range(codes.shape[1]))
    assert all(
        t.shape == (5,) for t in model.bound(torch.rand(5, 16, 16, 1), SeededNoise(0)).values()
    )
