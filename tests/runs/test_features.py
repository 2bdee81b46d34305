"""`train.input`: models that train on a frozen encoder's features."""

import json
import shutil

import numpy as np
import pytest

import disbench
from disbench.base.errors import UsageError
from disbench.store.codes import CachedCodes
from disbench.study.load import load_study

ENCODER = """
import os, pathlib, torch

def profile(images, power=1.0):
    if not (images % 1).any():  # real dots, and not made-up rows
        with (pathlib.Path(os.environ["TEST_FOLDER"]) / "rows.log").open("a") as log:
            log.write(f"{len(images)}\\n")
    return torch.cat([images[..., 0].sum(2), images[..., 0].sum(1) + 2], 1) ** power
"""
MINE = {"name": "mine.py:profile", "batch_size": 100}
SAE = {"name": "sae", "latents": 6, "k": 2, "lr": 1e-2}
VAE = {"name": "vae", "latents": 3, "likelihood": "gaussian"}


def on(source, model=SAE):
    return model | {"train": {"input": source}}


@pytest.fixture
def write(project, monkeypatch):
    monkeypatch.setenv("TEST_FOLDER", str(project.path))
    (project.path / "mine.py").write_text(ENCODER)
    return lambda *models, **changes: project.write(models=list(models), **changes)


def rows_encoded(project):
    return sum(map(int, (project.path / "rows.log").read_text().split()))


def cached(project, run_id):
    return CachedCodes.read(project.folder / "runs" / run_id / "codes-20-test.npz").arrays


def test_it_equals_training_on_a_file_of_the_features(project, twin, write):
    """On the same rows, scaled by each regime's own, with each row encoded once for all runs."""
    pairs = {"name": "contrastive", "latents": 2}
    shared = {"regimes": ["independent", "correlated"], "metrics": ["mig"]}
    write(*(on(MINE, model) for model in (SAE, VAE, pairs)), **shared)
    assert not project.run_here(stack_size=4)
    assert rows_encoded(project) == 900

    dots = dict(np.load(project.path / "dots.npz"))
    pixels = dots.pop("images") / 255
    np.savez(twin.path / "dots.npz", images=np.hstack([pixels.sum(2), pixels.sum(1) + 2]), **dots)
    twin.write(models=[SAE, VAE, pairs], **shared)
    assert not twin.run_here()
    query = "SELECT run_id FROM runs ORDER BY model, regime, seed"
    assert len(project.sql(query)) == 12
    for (ours,), (theirs,) in zip(project.sql(query), twin.sql(query), strict=True):
        for name in "rows", "codes":
            expected = cached(twin, theirs)[name]
            np.testing.assert_allclose(cached(project, ours)[name], expected, atol=1e-6)


def test_features_stand_beside_pixels_and_an_edit_makes_new_runs(project, write):
    pixels = {"name": "vae", "architecture": "mlp_small"}
    write(on(MINE, VAE), pixels, seeds=1)
    project.run()
    said = " ".join(project.here("report").split())
    assert "train.input=mine.py:profile" in said and "frozen encoder's features" in said
    assert "version.input" not in said
    scores = disbench.load_results(project.db).set_index("train.input")
    assert scores.mig.notna().all()
    assert scores.reconstruction.isna().to_dict() == scores.index.to_series().notna().to_dict()

    (project.path / "mine.py").write_text(ENCODER.replace("+ 2", "+ 3"))
    before = rows_encoded(project)
    project.run()
    assert rows_encoded(project) > before
    labels = disbench.load_results(project.db).model_label
    assert (len(labels), labels.str.contains("(old)", regex=False).sum()) == (3, 1)


@pytest.mark.parametrize("source", [MINE, {"name": "ica", "latents": 4}], ids=["own", "fitted"])
def test_a_loaded_model_takes_images_even_if_the_cache_is_gone(project, write, source):
    write(on(source), seeds=1, regimes=["independent", "correlated"])
    assert not project.run_here()
    assert len(list((project.folder / "features").iterdir())) == (1 if source is MINE else 2)
    shutil.rmtree(project.folder / "features")
    images, _ = disbench.load_split(project.path / "study.yaml", "independent", "test")[:]
    for (run_id,) in project.sql("SELECT run_id FROM runs"):
        codes = disbench.load_model(run_id, project.db).encode(images).mean
        np.testing.assert_allclose(codes, cached(project, run_id)["codes"], atol=1e-4)


def test_a_bundle_holds_the_encoder_and_asks_for_trust(project, twin, write):
    write(on(MINE), seeds=1)
    assert not project.run_here()
    project.here("bundle", "dots", "--out", str(twin.path / "dots.zip"))
    assert "--trust" in twin.here("run", "dots.zip", "--device", "cpu", status=2)
    twin.here("run", "dots.zip", "--device", "cpu", "--trust")
    assert twin.scores() == project.scores()


def test_inputs_form_a_grid_and_a_model_may_opt_out(project, write):
    train = {"input": [{"name": "pca", "latents": [3, 5]}, MINE | {"power": 2}]}
    write(SAE, on(None, SAE | {"k": 1}), train=train, seeds=1)
    runs = load_study(project.path / "study.yaml").runs
    found = [run.input and (run.input.model, run.params["version.input"]["width"]) for run in runs]
    assert found == [("pca", 3), ("pca", 5), ("mine.py:profile", 16), None]
    assert runs[2].input.settings["power"] == 2
    assert "input" not in json.dumps(runs[3].params)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (on("vae"), "vae is a method"),
        (on("pac"), "Did you mean 'pca'"),
        (on({"name": "pca", "latent": 3}), "unknown key 'latent'"),
        (on({"name": "pca", "latents": {"choice": [3, 4]}}), "cannot be tuned"),
        (on("pca", {"name": "vae"}), "train.input is standardised. Set `likelihood: gaussian`"),
        (on("pca", VAE | {"architecture": "conv"}), "train.input gives vectors"),
        (on("pca", {"name": "intervention"}), "needs images, and train.input gives vectors"),
        (SAE | {"input": "pca"}, "'input' goes under `train`"),
    ],
)
def test_a_mistake_is_named_before_any_work(project, write, model, words):
    write(model)
    with pytest.raises(UsageError, match=words):
        load_study(project.path / "study.yaml")


@pytest.mark.slow
def test_the_methods_pass_the_checks_on_features(project, write):
    source = (
        "from disbench import models\nclass A(models.SAE): ...\nclass B(models.Contrastive): ..."
    )
    (project.path / "heirs.py").write_text(source)
    sae = SAE | {"name": "heirs.py:A", "dead_after": 32}
    write(on(MINE, sae), on("pca", {"name": "heirs.py:B", "space": "box"}))
    found = disbench.check(project.path / "study.yaml")
    assert {f.subject for f in found} == {"heirs.py:A", "heirs.py:B", "mine.py:profile"}
    assert [f for f in found if f.verdict != "ok"] == []


def test_features_that_are_not_finite_fail_the_run_and_are_not_kept(project, write):
    write(on(MINE | {"power": -1}), seeds=1)
    (cause,) = project.run_here()
    assert "mine.py:profile, the `train.input`, gave features that are NaN or infinite" in cause
    assert not list(project.folder.glob("features/*/*.npy"))
