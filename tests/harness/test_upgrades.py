"""What a release stored still opens. The fixtures are frozen: never regenerate them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import disbench
from disbench.models import ARCHITECTURES, METHODS
from disbench.spec import digest
from disbench.study.load import load_study
from disbench.training.setup import make_setup

ROOT = Path(__file__).parents[2]
FORMATS = sorted((ROOT / "tests/fixtures").glob("format-*"))
VIEW = (
    "SELECT study, run_id, dataset, dataset_params, regime, regime_params, model, params, seed,"
    " step, split, metric, metric_params, metric_version, value FROM results"
)


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def frozen(request):
    return request.param


@pytest.fixture
def old(frozen, project):
    shutil.copytree(frozen, project.path, dirs_exist_ok=True)
    return project


def identities(path, profile):
    """Each run's id with a hash of its weights' names and shapes, and each estimator's key."""
    study = load_study(path, profile)
    if profile == "metrics":
        (estimators,) = study.wanted.estimators.values()
        return {e.name: e.key if e.version == "1" else ANY for e in estimators}  # one may rise
    found = {}
    for run in study.runs:
        method, architecture = METHODS[run.model], run.params["architecture"]
        settings = method.Settings.model_validate_json(json.dumps(run.settings))
        setup = make_setup(ARCHITECTURES[architecture](), study.data[run.data_key], run.params)
        shapes = {name: list(t.shape) for name, t in method(settings, setup).state_dict().items()}
        found[f"{run.dataset} {run.regime} {run.model} {architecture}"] = [
            run.id if method.version == 1 else ANY,
            digest(shapes),
        ]
    return found


def test_built_ins_keep_their_ids_and_their_weights_names(frozen, tmp_path, monkeypatch):
    monkeypatch.setenv("DISBENCH_DATA", str(tmp_path))
    for profile, expected in json.loads((frozen / "ids.json").read_text()).items():
        assert identities(frozen / "builtins.yaml", profile) == expected


def test_the_database_opens_whole(frozen, old):
    with closing(
        sqlite3.connect(f"{(frozen / 'results.db').as_uri()}?immutable=1", uri=True)
    ) as db:
        stored = db.execute(VIEW).fetchall()
    assert len(stored) > 500
    frame = disbench.load_results(old.db).set_index(["run_id", "step", "split"])
    assert set(stored) <= set(old.sql(VIEW))
    for _, run_id, *_, step, split, metric, _, _, value in stored:
        assert frame.loc[(run_id, step, split), metric] == value


def test_the_run_folder_gives_its_scores_and_its_model(old):
    (run,) = old.folder.glob("runs/*")
    old.db.unlink()
    disbench.rebuild(old.db)
    assert {row[3] for row in old.scores()} == {"mig", "reconstruction"}
    (old.path / "linear.py").unlink()  # the folder has its own copy
    model = disbench.load_model(run.name, old.db, trust=True)
    with np.load(run / "codes-20-test.npz") as cached:
        images = disbench.load_dataset("dsprites", resolution=16).images(cached["rows"])
        codes = model.encode(torch.from_numpy(images / 255).to(next(model.parameters()))).mean
        np.testing.assert_allclose(codes.detach(), cached["codes"], atol=1e-5)


def test_running_its_study_again_retrains_and_rescores_nothing(old, bench):
    (run,) = old.folder.glob("runs/*")
    files = old.files("*")
    said = bench("run", old.path / "small.yaml", "--device", "cpu", "--db", old.db).words
    assert "1 done" in said
    assert old.files("*") == files
    assert set(disbench.load_results(old.db, study="small").run_id) == {run.name}


def test_a_checkpoint_resumes_to_the_same_weights(old, bench):
    (run,) = old.folder.glob("runs/*")
    expected = load_file(run / "checkpoint-20.safetensors")
    expected = {name: t.clone() for name, t in expected.items() if name.startswith("model.")}
    old.db.unlink()
    for path in run.iterdir():
        if path.name != "checkpoint-10.safetensors":
            path.unlink()
    assert "resume" in bench("run", old.path / "small.yaml", "--dry-run", "--db", old.db).out
    disbench.run_study(old.path / "small.yaml", old.db, device="cpu")
    found = load_file(run / "checkpoint-20.safetensors")
    torch.testing.assert_close(
        {name: found[name] for name in expected}, expected, atol=1e-5, rtol=0
    )


def test_reporting_on_the_example_leaves_it_unchanged(project, bench):
    example = Path(shutil.copy(ROOT / "results.db.example", project.path))
    before = set(project.path.iterdir())
    assert "translation" in bench("report", "--db", example, "--spearman").out
    assert example.read_bytes() == (ROOT / "results.db.example").read_bytes()
    assert set(project.path.iterdir()) == before
    assert example.stat().st_size < 10e6
