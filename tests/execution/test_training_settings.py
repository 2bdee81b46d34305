"""Recipes, continuing, and the aids to debugging, as a user meets them."""

import json
import subprocess

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import disbench
from disbench.study.load import load_study

PLUGINS = """
from disbench.models import VAE, Loss, pixel_nll

class Annealed(VAE):
    def regulariser(self, kl, q, z, batch):
        return kl * batch.step / self.setup.steps

class Stopping(VAE):
    def regulariser(self, kl, q, z, batch):
        if batch.step == 2:
            breakpoint()
            return kl + missing_name
        return kl

class Own(VAE):
    class Settings(VAE.Settings):
        likelihood: str = "poisson"
        optimizer: str = "mine"

class Deaf(VAE):
    def loss(self, batch):
        return Loss(pixel_nll(self.decoder(self.encode(batch.images).mean), batch.images).mean())
"""


def study(project, steps, name="beta_vae", checkpoints=None, **recipe):
    (project.path / "mine.py").write_text(PLUGINS)
    train = {"steps": steps, "batch_size": 16, "precision": "float64", **recipe}
    project.write({"name": name}, seeds=1, train=train, checkpoints=checkpoints or {})


def weights(project, steps, step=None):
    [run_id] = set(disbench.load_results(project.db).query(f"steps == {steps}").run_id)
    return disbench.load_model(run_id, project.db, step=step).state_dict()


@pytest.mark.parametrize(
    "options, continues",
    [
        ({"warmup_steps": 25, "optimizer": "adamw"}, True),
        ({"checkpoints": {"at": [10]}}, True),
        ({"lr_schedule": "cosine"}, False),
        ({"name": "mine.py:Annealed"}, False),
    ],
)
def test_more_steps_continue_where_that_equals_training_afresh(project, options, continues):
    study(project, 20, **options)
    project.run()
    afresh = type(project)(project.path / "afresh")
    for each in project, afresh:
        study(each, 30, **options)
    assert ("goes on from step 20" in project.run()) == continues
    afresh.run()
    for step in [30, *options.get("checkpoints", {}).get("at", [])]:
        torch.testing.assert_close(
            weights(project, 30, step), weights(afresh, 30, step), rtol=0, atol=0
        )


def test_a_checkpoint_that_the_shorter_run_lacks_is_trained_for(project):
    study(project, 20)
    project.run()
    study(project, 30, checkpoints={"at": [10]})
    assert "goes on" not in project.run()
    assert weights(project, 30, 10)


def test_a_recipe_is_stored_only_where_it_differs_from_the_default(project):
    study(project, 2, optimizer=["adam", "adamw"], weight_decay=[0.1, 0.2], warmup_steps=0)
    project.run()
    stored = [json.loads(text) for (text,) in project.sql("select params from runs")]
    recipes = sorted(sorted((k, v) for k, v in p.items() if "train." in k) for p in stored)
    assert recipes == [[]] + [
        [("train.optimizer", "adamw"), ("train.weight_decay", decay)] for decay in (0.1, 0.2)
    ]
    assert "adamw" in project.here("report")


@pytest.mark.parametrize(
    "model, train, message",
    [
        ({"name": "vae", "optimizer": "sgd"}, {}, "'optimizer' goes under `train`"),
        ({"name": "vae"}, {"momentum": 0.9}, "train.momentum needs `optimizer: sgd`"),
        ({"name": "vae"}, {"optimizer": "adamm"}, "adamw"),
        ({"name": "infogan", "likelihood": "gaussian"}, {}, "infogan does not use `likelihood`"),
        ({"name": "mine.py:Deaf", "likelihood": "laplace"}, {}, "self.setup.likelihood.nll"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(project, model, train, message):
    study(project, 2)
    project.write(model, train=train)
    assert message in project.run(status=2)


def test_a_plugins_own_settings_keep_their_meaning(project):
    study(project, 5)
    own = {"name": "mine.py:Own", "likelihood": "gaussian", "optimizer": "other"}
    project.write(own, {"name": "vae"}, seeds=1, train={"steps": 5, "optimizer": "sgd"})
    project.run()
    rows = disbench.load_results(project.db)
    assert len(rows) == 2 and rows.reconstruction.nunique() == 1


def test_debug_stops_at_a_breakpoint_and_shows_the_traceback(project):
    study(project, 5, "mine.py:Stopping")
    process = project.start("run", "study.yaml", "--debug", stdin=subprocess.PIPE)
    output = process.communicate("p ('shape', *z.shape, int(batch.step))\nc\n", timeout=300)[0]
    assert "('shape', 16, 3, 2)" in output
    assert "return kl + missing_name" in output and "NameError" in output
    assert process.returncode == 1 and not project.db.exists()


def test_debug_takes_the_run_that_diverged_and_status_says_why(project):
    project.write({"name": "vae", "lr": [1e-3, 1e30]}, seeds=1, train={"steps": 5})
    assert "diverged: at step 2, the term" in project.run()
    assert "at step 2, the term" in project.here("status")
    assert "diverged: at step 2" in project.run("--debug", status=1)
    project.write({"name": "vae"})
    assert "mig (test, step 20): 0." in project.run("--debug")


def test_tensorboard_holds_the_stored_curves(project):
    study(project, 20)
    project.run("--tensorboard", "boards")
    [folder] = project.path.glob("boards/*/independent/beta_vae/seed0-*")
    events = EventAccumulator(str(folder)).Reload().Scalars("kl")
    stored = json.loads(next(project.folder.glob("runs/*/training.json")).read_text())["curves"]
    assert [event.step for event in events] == list(range(1, 21))
    assert [event.value for event in events] == pytest.approx([y for _, y in stored["kl"]])


def test_a_methods_own_decay_is_never_passed_over_in_silence(project):
    train = {"optimizer": ["adam", "adamw"], "weight_decay": 0.5}
    project.write({"name": "qlae"}, {"name": "bioae"}, seeds=1, train=train)
    said = project.run("--dry-run")
    assert "qlae's own weight_decay overrides" in said and "bioae's own" not in said
    runs = load_study(project.path / "study.yaml").runs
    decays = {r.params.get("train.optimizer"): r.params.get("weight_decay") for r in runs[2:]}
    assert decays == {None: 1e-4, "adamw": None}
    project.write({"name": "qlae", "weight_decay": 0}, seeds=1, train=train)
    assert "overrides" not in project.run("--dry-run")
