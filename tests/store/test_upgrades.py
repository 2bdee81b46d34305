"""What a release stored still opens. The fixtures are frozen: never regenerate them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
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
RISEN = {
    "95e5f1721aedb4c2": "cd42d4d8e63b41d4",  # hfvae
    "f3c9eae7c2f16b59": "77aa9a2f47634aeb",  # infogan
    "8d0a5d63e7b32856": "6024b8ddbe78878b",  # infogan_cr
    "356b74e299c63000": "fabcd3b91de96686",  # qlae
    "e8bb379e8523951c": "e92cfc6397edc276",  # intervention
    "1954dbfaf466e4d6": "5935c11346649b2e",  # with mlp
    "ace2b6ff0438671b": "70643bae4368360b",  # with mlp_small
    "e76ccdcf9cb0c5dd": "17adee3d19e76d04",  # with hfvae_mnist
    "5e274f2aeaf758ce": "249491ccd742680e",  # with hfvae_dsprites
    "fea7b581bc364778": "2e87db6c57674e9c",  # with hfvae_celeba
    "d9eaccf85fc0ff9b": "d045851730d84a0c",  # with intervention_mnist
    "82ed094ea624fcb0": "5cbdce51e5cc9a7e",  # with intervention_flowers
    "ae5c525fbc89fe94": "56d0ff0c97bf5b85",  # with infogan
    "8326bfe049f528fe": "10f6fc7ad7eedee2",  # vae with the network infogan
    "85d83373ea146fed": "deac5d7039125225",  # total_correlation
    "5a4cd3ae0dac3111": "721dc97f7f9114e5",  # translation
    "721dc97f7f9114e5": "f76652cfa82e1f90",  # and again
    "a18262798c88410f": "1f7f86481166ca45",  # fairness
    "9eb30917d48693a9": "74d7f0671e25ac4d",  # tripod with the network tripod
    "9efbc38668f22bf5": "ec64cf22128ba0c5",  # and its weights
    "f21c0e8a8d01d3f7": "645d83d199886a9d",  # vae with the network tripod
    "53c5469533d5e5b7": "f2be069be23bb664",  # and its weights
}
"""A released id, and the id that the same settings have had since their version rose."""
ONCE_DEFAULT = {
    "intervention": {"translator": "pixels"},
    "hfvae": {"head_start": 500, "logit_gain": 4},
    "bioae": {"weight_decay": 0},
}
"""Variants of ours that release 2 ran unasked. Asking for them gives its ids."""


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
        return {e.name: e.key for e in estimators}
    found = {}
    for run in study.runs:
        if not run.trains:
            found[f"{run.dataset} {run.regime} {run.model}"] = [run.id]
            continue
        method, architecture = METHODS[run.model], run.params["architecture"]
        settings = method.stored_settings(run.params)
        setup = make_setup(ARCHITECTURES[architecture](), study.data[run.data_key], run.params)
        shapes = {name: list(t.shape) for name, t in method(settings, setup).state_dict().items()}
        found[f"{run.dataset} {run.regime} {run.model} {architecture}"] = [run.id, digest(shapes)]
    return found


def test_built_ins_keep_their_ids_and_their_weights_names(frozen, tmp_path, monkeypatch):
    monkeypatch.setenv("DISBENCH_DATA", str(tmp_path))
    released = (frozen / "ids.json").read_text()
    for then, now in RISEN.items():
        released = released.replace(then, now)
    study = yaml.safe_load((frozen / "builtins.yaml").read_text())
    for part in study, *study["profiles"].values():
        entries = (m if isinstance(m, dict) else {"name": m} for m in part.get("models", ()))
        part |= (
            {"models": [m | ONCE_DEFAULT.get(m["name"], {}) for m in entries]}
            if "models" in part
            else {}
        )
    (tmp_path / "builtins.yaml").write_text(yaml.safe_dump(study))
    for profile, expected in json.loads(released).items():
        assert identities(tmp_path / "builtins.yaml", profile) == expected


def test_a_stored_run_has_the_settings_of_its_release_and_not_todays_defaults():
    intervention, hfvae = METHODS["intervention"], METHODS["hfvae"]
    assert intervention.stored_settings({"version": 1}).translator == "logits"
    assert intervention.stored_settings({"version": 2}).translator == "pixels"
    for name in "network", "logits", "pixels":
        params = intervention.Settings(translator=name).model_dump() | {"version": 2}
        assert intervention.stored_settings(params).translator == name
    today = hfvae.Settings().resolve(())
    assert (today.head_start, today.logit_gain) == (0, 1)


def test_the_database_opens_whole(frozen, old):
    with closing(
        sqlite3.connect(f"{(frozen / 'results.db').as_uri()}?immutable=1", uri=True)
    ) as db:
        stored = db.execute(VIEW).fetchall()
    assert len(stored) >= {"format-1": 500, "format-2": 8}[frozen.name]
    frame = disbench.load_results(old.db).set_index(["run_id", "step", "split"])
    assert set(stored) <= set(old.sql(VIEW))
    for _, run_id, *_, step, split, metric, _, _, value in stored:
        assert frame.loc[(run_id, step, split), metric] == value


def loadable(old):
    """The run folders, less those of a live class if this Python cannot load its pickle."""
    for run in sorted(old.folder.glob("runs/*")):
        model = json.loads((run / "training.json").read_text())["run"]["model"]
        if model != "Shrunk" or sys.version_info[:2] == (3, 11):
            yield run


def test_the_run_folders_give_their_scores_and_their_models(old):
    for note in old.folder.glob("plugins/*.home"):  # where an outside encoder's weights are
        note.write_text(json.dumps(str(old.path)))
    disbench.load_results(old.db)  # format 1's run is in its folder alone
    stored = {row for row in old.scores() if (old.folder / "runs" / row[0]).exists()}
    old.db.unlink()
    disbench.rebuild(old.db)
    assert set(old.scores()) == stored
    assert {row[3] for row in stored} == {"mig", "reconstruction"}
    (old.path / "linear.py").unlink()  # the folder has its own copy
    for run in loadable(old):
        model = disbench.load_model(run.name, old.db, trust=True)
        with np.load(next(run.glob("codes-*-test.npz"))) as cached:
            images = disbench.load_dataset("dsprites", resolution=16).images(cached["rows"])
            codes = model.encode(torch.from_numpy(images / 255).to(next(model.parameters()))).mean
            np.testing.assert_allclose(codes.detach(), cached["codes"], atol=1e-4)


def test_running_its_studies_again_retrains_and_rescores_nothing(old, bench):
    files = old.files("*")
    assert "done" in bench("run", old.path / "small.yaml", "--device", "cpu", "--db", old.db).words
    if (old.path / "live.py").exists() and sys.version_info[:2] == (3, 11):
        subprocess.run([sys.executable, "live.py"], cwd=old.path, check=True)
    assert old.files("*") == files


def test_a_checkpoint_resumes_to_the_same_weights(old, bench):
    def weights(run):
        state = load_file(run / "checkpoint-20.safetensors")
        return {name: t.clone() for name, t in state.items() if name.startswith("model.")}

    runs = [path.parent for path in old.folder.glob("runs/*/checkpoint-10.safetensors")]
    expected = list(map(weights, runs))
    old.db.unlink()
    for path in [path for run in runs for path in run.iterdir()]:
        if path.name != "checkpoint-10.safetensors":
            path.unlink()
    assert "resume" in bench("run", old.path / "small.yaml", "--dry-run", "--db", old.db).out
    assert "done" in old.here("run", "small.yaml", "--device", "cpu")
    torch.testing.assert_close(list(map(weights, runs)), expected, atol=1e-5, rtol=0)


def test_reporting_on_the_example_leaves_it_unchanged(project, bench):
    example = Path(shutil.copy(ROOT / "results.db.example", project.path))
    before = set(project.path.iterdir())
    assert "translation" in bench("report", "--db", example, "--spearman").out
    assert example.read_bytes() == (ROOT / "results.db.example").read_bytes()
    assert set(project.path.iterdir()) == before
    assert example.stat().st_size < 10e6
