"""What the engine promises of every method."""

from functools import partial

import numpy as np
import pytest
import torch
from lab import METHOD_CASES

from disbench.models import SAE, Contrastive, SeededNoise
from disbench.models.networks import Conv
from disbench.training.checkpoint import Checkpoint
from disbench.training.modes import Mode
from disbench.training.weights import owner


@pytest.fixture(params=METHOD_CASES, ids=str)
def member(request, lab, monkeypatch):
    monkeypatch.setattr(Conv, "channels", (8, 8, 16, 16))  # the same layers, at a part of the cost
    name, settings = request.param
    return lambda *args, **changes: lab.member(name, *args, **(settings | changes))


def test_a_stacked_run_equals_the_same_run_alone(lab, member):
    model = member().model
    if model.unstackable:
        pytest.skip(model.unstackable)
    # The second run differs in all that may differ: seed, rows and every float setting.
    other = {name: 0.9 * float(value) for name, value in model.settings.named_buffers()}
    if getattr(model.settings, "translator", None) == "pixels":
        del other["translator_lr"]  # it would choose the other translator

    def members():
        return [member(3), member(1, rows=slice(100, 300), **other), member(2)]

    stack = lab.train(members())
    assert not stack.diverged
    for run, alone in enumerate(members()):
        solo, stacked = lab.train([alone]).checkpoint(0), stack.checkpoint(run)
        # A bias before a batch norm has only rounding for a gradient, which Adam magnifies.
        torch.testing.assert_close(stacked.state, solo.state, rtol=1e-7, atol=1e-7)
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
    run = member(steps=3)
    trainer = lab.trainer([run])
    trainer.advance(3)  # past every switch between phases, where the engine takes trial steps
    weights, states = trainer._weights, [trainer.checkpoint(0).weights()]
    update = weights.update

    def recorded(*arguments):
        sums = update(*arguments)
        states.append(trainer.checkpoint(0).weights())
        return sums

    monkeypatch.setattr(weights, "update", recorded)
    trainer.advance(4)
    phases = [phase for phase in run.model.phases() if phase.runs_at(3)]
    for phase, before, after in zip(phases, states[:-1], states[1:], strict=True):
        changed = {owner(name) for name in before if not torch.equal(before[name], after[name])}
        assert changed == set(phase.trains)
    assert {name for phase in phases for name in phase.trains} == set(run.model.trainable())


@pytest.mark.slow
def test_a_stack_traces_as_one_graph(lab, member, monkeypatch):
    """Dynamo and AOTAutograd trace as on a GPU; only the generation of code is left out."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    traced, eager = (
        lab.train([member(seed, steps=2) for seed in (0, 1)], mode=Mode(compiled=compiled))
        for compiled in (True, False)
    )
    assert (traced.mode, traced.notes) == (Mode(compiled=True), [])
    torch.testing.assert_close(traced.checkpoint(1).state, eager.checkpoint(1).state)


def test_a_rows_code_and_image_depend_on_that_row_and_no_other(lab, member):
    """Scoring encodes in chunks, so a model in eval mode must not mix the rows of a batch."""
    weights = lab.train([member(steps=2)]).checkpoint(0).weights()
    model = member().model.double().eval()
    model.load_state_dict(weights)
    images = torch.from_numpy(lab.dataset.images(np.arange(5))).double() / 255
    codes = model.encode(images).mean
    torch.testing.assert_close(model.encode(images[3:]).mean, codes[3:])
    if isinstance(model, SAE | Contrastive):  # which draw no images
        return
    decoded = model.decode(codes)
    assert decoded.shape == images.shape and decoded.isfinite().all()
    torch.testing.assert_close(model.decode(codes[3:]), decoded[3:])
    drawn = model.sample_prior(5, SeededNoise(0, dtype=torch.float64))
    assert drawn.shape == codes.shape
    assert len(model.decode(drawn).unique(dim=0)) == 5
    if blocks := model.blocks():
        assert sorted(j for block in blocks for j in block) == list(range(codes.shape[1]))
    if bound := model.bound(images, SeededNoise(0, dtype=torch.float64)):
        assert all(term.shape == (5,) for term in bound.values())
        # Hardly trained, a model gives each of the 256 pixels about even odds.
        np.testing.assert_allclose(bound["nll"].detach(), 256 * np.log(2), rtol=0.3)
