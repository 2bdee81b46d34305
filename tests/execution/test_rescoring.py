"""Every model gets the scores that can be defined for it, also where release 1 skipped them."""

import json
import shutil

import numpy as np
import pytest

import disbench
from disbench.store.codes import CachedCodes

STUDY = """
dataset: {name: dsprites, resolution: 8, train_size: 3000, test_size: 900}
regimes: [{name: correlated, factors: [shape, pos_x]}]
models:
  - {name: hfvae, architecture: mlp_small, latents: 1, bernoulli: 2}
  - {name: ffvae, architecture: mlp_small, latents: 3, critic_width: 8}
seeds: 1
train: {steps: 3, batch_size: 8}
metrics: [mig, {name: mig_sampling, draws: 100}, {name: fairness, max_epochs: 1}]
"""
BLOCKS = "is defined for single latents, and these come in blocks"
LOGVAR = "needs logvar: a Gaussian posterior for every latent"
SCORES = ["mig", "mig_sampling", "fairness.shape.parity_gap"]


def run(folder):
    options = {"device": "cpu", "workers": 1, "quiet": True}
    return disbench.run_study(folder / "mixed.yaml", folder / "results.db", **options)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh")
    (folder / "mixed.yaml").write_text(STUDY)
    return folder, run(folder)


@pytest.fixture
def old(fresh, tmp_path):
    """The same runs as release 1 left them, with a fairness.parity_gap of 0.5."""
    folder = shutil.copytree(fresh[0], tmp_path / "old")
    (folder / "results.db").unlink()
    for path in folder.rglob("codes-*"):
        cached = CachedCodes.read(path)
        del cached.arrays["partial_logvar"], cached.arrays["training_factors"]
        del cached.layout["discrete"]
        cached.publish(path)
    for path in list(folder.rglob("scores-*")):
        record = json.loads(path.read_text())
        mig, sampled, fairness = record["evaluations"]
        blocks = record["run"]["model"] == "hfvae"
        for found in [mig] * blocks + [sampled]:
            missing = {found["estimator"]["name"]: BLOCKS if blocks else LOGVAR}
            found |= {"values": {}, "missing": missing, "matrix": None, "per_factor": {}}
        fairness["estimator"]["version"] = "1"
        fairness["values"] = {"fairness.parity_gap": 0.5}
        fairness["directions"] = {"fairness.parity_gap": "lower"}
        path.unlink()
        path.with_name("scores-3-test-0.json").write_text(json.dumps(record))
    assert disbench.load_results(folder / "results.db").mig_sampling.isna().all()
    return folder


def test_every_model_is_scored_and_the_audit_sees_the_regimes_bias(fresh):
    folder, scores = fresh
    assert scores[SCORES].notna().all(axis=None)
    assert "uncorrelated" not in disbench.report(folder / "results.db").text()


def test_old_skips_are_scored_and_the_old_audit_stays_apart(fresh, old, tmp_path):
    db = old / "results.db"
    emailed = shutil.copy(db, tmp_path / "emailed.db")
    scores = run(old)
    np.testing.assert_allclose(scores[SCORES], fresh[1][SCORES], atol=1e-6)
    assert scores["fairness.parity_gap[version=1]"].tolist() == [0.5, 0.5]
    assert scores["fairness.parity_gap[version=2]"].equals(fresh[1]["fairness.parity_gap"])

    disbench.merge(emailed, db)
    disbench.merge(shutil.copy(db, tmp_path / "alone.db"), emailed)
    db.unlink()
    for path in db, emailed:
        assert disbench.load_results(path)[SCORES].equals(scores[SCORES])


def test_old_skips_stay_where_the_checkpoint_is_gone(old, bench):
    for path in old.rglob("checkpoint-*"):
        path.unlink()
    changes = ["--set", "metrics=[mig, {name: mig_sampling, draws: 100}]"]
    assert "2 done" in bench("run", old / "mixed.yaml", "--db", old / "results.db", *changes).out
