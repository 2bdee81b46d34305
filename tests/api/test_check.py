"""`bench check` passes sound classes, and names the fault of each unsound one."""

import pytest

import disbench

SOURCE = """
import copy, numpy as np, torch
from disbench.datasets import GeneratedData, Regime
from disbench.metrics import Metric, Result
from disbench.models import VAE, BetaVAE, Codes, Phase

class Sound(BetaVAE):
    def regulariser(self, kl, q, z, batch):
        return self.settings.beta * kl + z.square().mean()

class Taught(VAE):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.teacher = copy.deepcopy(self.encoder).requires_grad_(False)

    def regulariser(self, kl, q, z, batch):
        for slow, fast in zip(self.teacher.parameters(), self.encoder.parameters()):
            slow.add_(0.1 * (fast.detach() - slow))
        return kl + (self.teacher(batch.images)[:, :3] - z).square().mean()

class Counting(VAE):
    calls = 0
    def regulariser(self, kl, q, z, batch):
        self.calls += 1
        return kl * self.calls

class Unseeded(VAE):
    def regulariser(self, kl, q, z, batch):
        return kl * np.random.default_rng().random()

class Branching(BetaVAE):
    def regulariser(self, kl, q, z, batch):
        return kl if self.settings.beta > 1 else 2 * kl

class Forgetful(VAE):
    def phases(self):
        return [Phase("loss", ("encoder",))]

def centred(images):
    return images.flatten(1) - images.flatten(1).mean(0)

class Noise(GeneratedData):
    def generate(self):
        rng = np.random.default_rng(0)
        return rng.random((900, 8, 8)), {"x": rng.integers(6, size=900)}

class Careless(Regime):
    def draw(self, factors, info, size, rng):
        return np.random.default_rng().integers(len(factors), size=size)

class Backwards(Metric):
    def compute(self, sample, rng):
        return Result(-abs(np.corrcoef(sample.codes[:, 0], sample.labels[:, 0])[0, 1]))
"""


@pytest.mark.parametrize(
    "name, status, line",
    [
        ("Sound", 0, "ok     mine.py:Sound: compiles"),
        ("Taught", 0, "ok     mine.py:Taught: equals a plain torch loop"),
        ("Counting", 1, "failed mine.py:Counting: resumes exactly"),
        ("Unseeded", 1, "failed mine.py:Unseeded: a seed gives one result"),
        ("Branching", 0, "slow   mine.py:Branching: stacked equals alone"),
        ("Forgetful", 1, "no phase trains decoder"),
    ],
)
def test_a_studys_own_method_is_checked(project, name, status, line):
    (project.path / "mine.py").write_text(SOURCE)
    project.write({"name": f"mine.py:{name}"})
    assert line in project.here("check", "study.yaml", status=status)


@pytest.mark.parametrize(
    "name, message",
    [
        ("centred", "depends on the other rows"),
        ("Careless", "Draw them with `rng`"),
        ("Backwards", "says that higher is better"),
    ],
)
def test_one_name_is_checked_as_what_it_is(project, monkeypatch, name, message):
    (project.path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(project.path)
    with pytest.raises(AssertionError, match=message):
        disbench.check(f"mine.py:{name}", overrides=["dataset={path: dots.npz}"])


def test_an_object_that_cannot_be_hashed_and_a_second_data_set_are_checked(project, monkeypatch):
    scope = {"__name__": "__main__"}
    exec("class First:\n  __hash__ = None\n  def __call__(s, x): return x.flatten(1)[:, :3]", scope)
    (project.path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(project.path)
    data = [{"path": "dots.npz"}, "mine.py:Noise"]
    found = disbench.check({"dataset": data, "models": [scope["First"]()], "metrics": ["mig"]})
    assert {finding.subject for finding in found} == {"First", "mine.py:Noise"}
