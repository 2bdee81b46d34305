"""One id gives one number: afresh, continued or resumed, alone or after other runs."""

import pytest

LOSS = """
import itertools, numpy as np, torch
from disbench.models import VAE
def counter():
    ticks = itertools.count(1)
    return lambda: next(ticks)
tick, SEEN = counter(), []
class Warm(VAE):
    t = 0
    def regulariser(self, kl, q, z, batch):
        {}
"""
IN_PYTHON = {
    "attribute": "self.t += 1; return kl * self.t",
    "global": "SEEN.append(1); return kl * len(SEEN)",
    "closure": "return kl * tick()",
}
SOUND = {"step": "return kl * batch.step", "NumPy": "return kl * np.random.uniform(0, 9)"}


@pytest.mark.parametrize("how", IN_PYTHON | SOUND)
def test_a_longer_run_equals_a_fresh_one(project, twin, how):
    for each in project, twin:
        (each.path / "mine.py").write_text(LOSS.format((IN_PYTHON | SOUND)[how]))
        each.write({"name": "mine.py:Warm"}, metrics=["reconstruction"])
    project.run("--set", "train.steps=12")
    said = project.run()
    assert ("trains afresh" in said, "goes on from step 12" in said) == (
        how in IN_PYTHON,
        how in SOUND,
    )
    twin.run("--set", "seeds=[1]")
    assert set(twin.scores()) < set(project.scores())


def test_a_resumed_run_with_a_counter_equals_an_undisturbed_one(project):
    (project.path / "mine.py").write_text(LOSS.format(IN_PYTHON["attribute"]))
    project.write({"name": "mine.py:Warm"}, seeds=1, checkpoints={"at": [10]})
    project.run()
    undisturbed = project.scores()
    project.db.unlink()
    for path in project.files("*"):
        if path.name != "checkpoint-10.safetensors":
            path.unlink()
    assert "each step changes `self.t` in Python" in project.run()
    assert project.scores() == undisturbed
