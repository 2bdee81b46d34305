"""The benchmark runs, and its baseline does the engine's work. No test judges a time."""

import pytest
import torch

from disbench.models import ARCHITECTURES, METHODS, Setup
from disbench.speed.plain import BATCH, plain_step


def test_the_command_prints_each_rate_and_its_ratio_to_the_baseline(project):
    options = ["--work", "beta_tcvae", "--stacks", "2", "--steps", "2", "--no-study"]
    output = project.bench("speed", *options, "--device", "cpu", "--disent-python", "no-python")
    rows = {line[:28].strip(): line[28:].split() for line in output.splitlines()}
    plain, ours = (
        [float(cell) for cell in rows[way][:3]]
        for way in ("plain PyTorch, eager", "disbench, stack of 2")
    )
    assert plain[1] == 1
    assert ours[1] == pytest.approx(ours[0] / plain[0], rel=0.2)  # the rates are rounded
    assert min(plain[2], ours[2]) > 0.1
    assert rows["disent"][0] == "failed:"
    assert not project.db.exists()


@pytest.mark.parametrize(
    ("option", "words"), [("--work=color", "colour"), ("--stacks=0", "sizes such as")]
)
def test_a_wrong_option_is_refused(project, option, words):
    assert words in project.bench("speed", option, status=2)


@pytest.mark.parametrize(("name", "channels"), [("beta_tcvae", 3), ("factor_vae", 1)])
def test_the_baseline_trains_as_many_weights_as_our_model(name, channels, monkeypatch):
    stepped, adam_step = [], torch.optim.Adam.step

    def counted(adam):
        stepped.extend(w.numel() for w in adam.param_groups[0]["params"] if w.grad is not None)
        adam_step(adam)

    monkeypatch.setattr(torch.optim.Adam, "step", counted)
    plain_step(torch.zeros(BATCH, channels, 64, 64, dtype=torch.uint8), name == "factor_vae")()
    setup = Setup(ARCHITECTURES["conv"](), (64, 64, channels), (), (), 1000, BATCH, 1)
    ours = METHODS[name](METHODS[name].Settings().resolve(()), setup)
    assert sum(stepped) == pytest.approx(sum(w.numel() for w in ours.parameters()), rel=1e-3)
