"""`bench run` from a study to the database."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import disbench

ODD = {"name": "odd.py:Odd"}


def test_only_missing_work_is_done(finished):
    trained, scored, before = (
        finished.files("checkpoint-*"),
        finished.files("scores-*"),
        finished.scores(),
    )
    assert len(before) == 4
    assert "(0 to train, 2 done)" in finished.run()

    finished.write(seeds=3, metrics=["irs", "mig", "reconstruction"], name="wider")
    plan = finished.run("--dry-run").splitlines()
    assert [line.split()[0] for line in plan[1:4]] == ["score", "score", "new"]
    finished.run()
    assert trained.items() < finished.files("checkpoint-*").items()
    assert scored.items() < finished.files("scores-*").items()
    assert set(before) < set(finished.scores())
    assert finished.sql("SELECT count(*) FROM evaluations") == [(9,)]
    per_study = "SELECT study, count(DISTINCT run_id) FROM results GROUP BY 1"
    assert finished.sql(per_study) == [("dots", 2), ("wider", 3)]
    assert len(disbench.load_results(finished.db)) == 3


def test_a_dry_run_writes_nothing(project):
    before = set(project.path.iterdir())
    assert "2 runs (2 to train)" in project.run("--dry-run")
    assert set(project.path.iterdir()) == before


def test_the_view_and_provenance(finished):
    columns = [row[1] for row in finished.sql("PRAGMA table_info(results)")]
    assert ", ".join(columns) == (
        "study, run_id, dataset, dataset_params, regime, regime_params, model, params, seed, step, "
        "split, metric, metric_params, metric_version, value"
    )
    assert finished.sql("SELECT DISTINCT params ->> 'beta', step FROM results") == [(4.0, 20)]
    query = "SELECT device, precision, seconds, versions FROM trainings"
    device, precision, seconds, versions = finished.sql(query)[0]
    assert (device, precision) == ("cpu", "float64")
    assert seconds > 0
    assert json.loads(versions)["torch"].partition("+")[0] == torch.__version__.partition("+")[0]
    curve = json.loads(finished.sql("SELECT points FROM curves WHERE term = 'loss'")[0][0])
    assert [step for step, _ in curve] == list(range(1, 21))
    assert curve[-1][1] < curve[0][1]


def test_a_stored_score_is_the_score_of_the_stored_model(finished):
    run_id, _, _, _, stored = finished.scores()[0]
    rows = np.load(finished.folder / "runs" / run_id / "codes-20-test.npz")["rows"]
    data = disbench.load_dataset(finished.path / "dots.npz")
    model = disbench.load_model(run_id[:8], finished.db)
    codes = model.encode(torch.from_numpy(data.images(rows)).double() / 255).mean
    with pytest.warns(UserWarning, match="rows"):
        assert disbench.score(codes, data.factors[rows], ["mig"]) == {"mig": pytest.approx(stored)}


def test_stacks_give_the_scores_of_single_runs(project, twin):
    models = [{"name": "beta_tcvae", "beta": [2, 6]}, {"name": "factor_vae", "critic_width": 8}]
    regimes = ["independent", {"name": "correlated", "factors": ["x", "y"]}]
    for each in project, twin:
        each.write(*models, regimes=regimes, seeds=[7])
    project.run("--stack-size", "8")
    twin.run()
    assert len(twin.scores()) == 12
    assert project.sql("SELECT DISTINCT stack_size FROM trainings ORDER BY 1") == [(2,), (4,)]
    assert twin.sql("SELECT DISTINCT stack_size FROM trainings") == [(1,)]
    assert project.scores() == [pytest.approx(row, abs=1e-9) for row in twin.scores()]


def test_the_number_of_workers_does_not_change_the_threads_of_a_run(project, monkeypatch):
    """torch rounds differently on another number of them."""
    threads = []
    monkeypatch.setattr("disbench.launch.devices.cores", lambda: 4)
    monkeypatch.setattr("disbench.launch.workers.Worker.__init__", lambda *a: threads.append(a[2]))
    monkeypatch.setattr("disbench.launch.local.LocalLauncher.run", lambda *_: None)
    for workers in "1", "2", "3":
        project.run("--workers", workers, status=1)
    assert threads == [2] * 6


def test_a_study_trains_and_encodes_on_the_kernels_or_says_why_not(project, twin, monkeypatch):
    from disbench.models.kernels.cpu import layers, library

    def missing(*_):
        raise library.KernelError("there is no C compiler")

    for each in project, twin:
        each.write({"name": "vae", "architecture": "conv"}, seeds=1, train={"steps": 2})
    batches, call = set(), layers.call
    monkeypatch.setattr(layers, "call", lambda *given: batches.add(given[:2]) or call(*given))
    assert "Note" not in project.run()
    assert project.sql("SELECT engine FROM trainings") == [(f"{library.target()} kernels",)]
    assert batches >= {("down", 64), ("down", 300), ("up", 300)}

    monkeypatch.setattr(layers, "call", missing)
    said = " ".join(twin.run().split())
    assert "training as eager, because" in said and "encoding with torch, because" in said
    assert twin.sql("SELECT engine FROM trainings") == [("eager",)]
    ours, torchs = (each.scores()[-1] for each in (project, twin))
    assert ours[3:] == ("reconstruction", pytest.approx(torchs[4], rel=1e-4))


def test_earlier_checkpoints_and_other_splits(finished):
    finished.write(score={"steps": [0, 5, 10], "splits": ["train"]}, metrics=["reconstruction"])
    assert "checkpoint-5.safetensors was never saved" in finished.run(status=1)
    query = "SELECT step, split, avg(value) FROM results WHERE metric != 'mig' GROUP BY 2, 1"
    rows = finished.sql(query)
    assert [row[:2] for row in rows] == [(n, s) for s in ("test", "train") for n in (0, 10, 20)]
    assert rows[0][2] == pytest.approx(64 * np.log(2), rel=0.02)  # untrained: every pixel a coin
    assert rows[0][2] > rows[1][2] > rows[2][2]


def test_withheld_combinations_are_scored_apart(project):
    regime = {"name": "held_out", "ranges": {"x": [0, 3], "y": [0, 3]}}
    project.write(
        regimes=[regime], seeds=1, metrics=["reconstruction"], checkpoints={"keep": "none"}
    )
    project.run()
    (held_out,) = project.files("codes-20-held_out.npz")
    assert np.load(held_out)["factors"].max() == 3
    assert [row[2] for row in project.scores()] == ["held_out", "test"]
    assert not project.files("checkpoint-*")


def test_failures_and_divergence_harm_no_other_run(project):
    troubles = ODD | {"trouble": ["none", "raise", "die"]}
    project.write(troubles, {"name": "vae", "lr": 1e30}, seeds=1)
    output = project.spawn_run(status=1)
    assert "1 done, 1 diverged, 2 failed" in output
    runs = {run["params"].get("trouble"): run for run in project.runs()}
    assert [runs[key]["state"] for key in ("none", None)] == ["done", "diverged"]
    assert runs["raise"]["cause"] == "RuntimeError: a bug in the loss"
    assert "SIGKILL" in runs["die"]["cause"]
    assert "odd.py" in (project.path / runs["raise"]["log"]).read_text()
    assert "a bug in the loss" in project.here("status")

    (project.path / "mended").touch()
    assert "(2 to train, 1 done, 1 diverged)" in project.run()
    assert len(project.scores()) == 6


PLUGINS = """
import numpy as np
from torch import nn
from disbench.metrics import Metric, NotApplicable, Result
from disbench.models import VAE, Architecture, MethodSettings
from helper import WEIGHT

class Mine(VAE):
    class Settings(MethodSettings):
        weight: float = 1.0

    def regulariser(self, kl, q, z, batch):
        return WEIGHT * self.settings.weight * kl

class Linear(Architecture):
    def encoder(self, image, outputs):
        return nn.Sequential(nn.Flatten(), nn.Linear(64, outputs))

    def decoder(self, inputs, image):
        return nn.Sequential(nn.Linear(inputs, 64), nn.Unflatten(1, image))

class Spread(Metric):
    def compute(self, sample, rng):
        return Result(sample.codes.std())

class Never(Metric):
    def compute(self, sample, rng):
        raise NotApplicable("it is Tuesday")
"""


def test_plugins_train_stacked_and_an_edit_makes_new_runs(project):
    (project.path / "mine.py").write_text(PLUGINS)
    (project.path / "helper.py").write_text("WEIGHT = 1")
    model = {"name": "mine.py:Mine", "weight": [1, 2], "architecture": "mine.py:Linear"}
    project.write(model, seeds=1, metrics=["mine.py:Spread", "mine.py:Never"])
    assert "Skipped: mine.py:Never for 2 runs: it is Tuesday" in project.run("--stack-size", "2")
    assert project.sql("SELECT stack_size FROM trainings") == [(2,), (2,)]
    assert project.sql("SELECT reason FROM scores WHERE value IS NULL") == [("it is Tuesday",)] * 2

    (project.path / "helper.py").write_text("WEIGHT = 2")
    assert "(2 to train)" in project.run()
    values = project.sql("SELECT round(value, 9), params, metric_version FROM results")
    # Weight 2 before the edit is weight 1 after it: the same number from a run kept apart.
    assert [len(set(column)) for column in zip(*values, strict=True)] == [3, 4, 2]


@pytest.mark.parametrize("args", [["--help"], ["status"], ["report"], ["report", "--spearman"]])
def test_light_commands_do_not_import_torch(finished, args):
    command = [sys.executable, "-X", "importtime", "-m", "disbench", *args]
    done = subprocess.run(command, cwd=finished.path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert "torch" not in imported


def test_bad_input_exits_with_2_before_any_work(project):
    project.write({"name": "beta_vea"})
    output = project.run(status=2)
    assert "study.yaml:" in output
    assert "Did you mean 'beta_vae'?" in output
    assert not project.db.exists()


def test_list_names_everything(project):
    from disbench.datasets import DATASETS, REGIMES
    from disbench.metrics import METRICS
    from disbench.models import ARCHITECTURES, METHODS

    listed = {line.strip() for line in project.here("list").splitlines()}
    assert {
        *DATASETS,
        *REGIMES,
        *METRICS,
        *ARCHITECTURES,
        *METHODS,
        "correlated_dsprites",
    } <= listed


def test_odd_paths_work_or_get_a_message(project):
    latin = os.fsdecode(b"caf\xe9")
    shutil.copy(project.path / "dots.npz", project.path / f"{latin}.npz")
    said = project.run("--set", f"dataset.path={latin}.npz", status=2)
    assert "caf" in said and "Traceback" not in said
    moved = type(project)(project.path / latin)
    assert "is not valid UTF-8" in moved.run(status=2)
    np.savez(project.path / "c.npz", codes=np.eye(200, 2), factors=np.arange(200) % 2)
    said = project.here("score", "c.npz", "--metrics", "mig", "--save", latin, status=2)
    assert "is not valid UTF-8" in said

    (project.path / "~data").mkdir()
    (project.path / "dots.npz").rename(project.path / "~data/dots.npz")
    project.write(dataset={"path": "~data/dots.npz"}, seeds=1)
    project.run("--db", f"~data/{latin}.db")
    assert "mig" in project.here("report", "--db", f"~data/{latin}.db")


def test_a_score_is_the_same_beside_a_metric_that_fits_on_the_training_rows(project, twin):
    reduced = {"name": "mig", "reduce": "pca", "reduce_to": 2}
    probe = {"name": "downstream", "sizes": [100], "probe": "logistic", "fit_on": "train"}
    for each, metrics in (project, [reduced]), (twin, [reduced, probe]):
        each.write(models=["pca"], regimes=["correlated"], metrics=metrics)
        each.run()
    (alone,) = project.scores()
    assert alone in twin.scores()


def test_a_study_may_be_named_in_three_ways_and_its_table_filtered(finished):
    file = finished.path / "study.yaml"
    for given in {"study": file}, {"path": file}:
        assert len(disbench.run_study(db=finished.db, quiet=True, **given)) == 2
    with pytest.raises(disbench.UsageError, match="one study"):
        disbench.run_study(file, study=file)
    asked = [{"step": 20, "split": "test"}, {"step": 10}, {"split": "train"}]
    assert [len(disbench.load_results(finished.db, **each)) for each in asked] == [2, 0, 0]
