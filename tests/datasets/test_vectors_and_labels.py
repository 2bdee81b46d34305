"""Vector data, and labels that are missing."""

from dataclasses import replace

import numpy as np
import pytest

import disbench
from disbench.metrics import METRICS, evaluate, make_sample
from disbench.metrics.supervised import SupervisedMetric

GAUSSIAN = {"name": "vae", "likelihood": "gaussian", "latents": 3, "lr": 1e-3}


@pytest.fixture
def mixed(project):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(3000, 3))
    vectors = 1e6 + 50 * sources @ rng.normal(size=(3, 7))
    np.savez(project.path / "mixed.npz", images=vectors, factors=sources)

    def write(*models, data=(), **changes):
        dataset = {"path": "mixed.npz", **dict(data)}
        project.write(models=list(models), dataset=dataset, seeds=1, **changes)
        return project

    return write


def test_ica_recovers_mixed_sources_and_pca_does_not(mixed):
    project = mixed("ica", "pca", GAUSSIAN, metrics=["mcc", "translation", "reconstruction"])
    assert "needs images, and the data is vectors" in project.run()
    rows = disbench.load_results(project.db).set_index("model")
    assert rows.mcc["ica"] > 0.99 and rows.mcc["pca"] < 0.9
    assert rows.architecture["vae"] == "mlp_small"
    assert 7 * 0.91 < rows.reconstruction["vae"] < 7 * 1.5  # between a perfect guess and the mean
    assert "vectors, so there are no images" in project.here("show", rows.run_id["vae"])


def test_scaling_is_fitted_on_each_regimes_training_rows(mixed):
    box = {"name": "held_out", "ranges": {"factor_0": [10, 19], "factor_1": [0, 15]}}
    project = mixed(GAUSSIAN, regimes=["independent", box], metrics=["mcc"])
    project.run("--stack-size", "2")
    assert project.sql("select distinct stack_size from trainings") == [(1,)]
    study = project.path / "study.yaml"
    train, test = (disbench.load_split(study, "held_out", part)[:][0] for part in ("train", "test"))
    np.testing.assert_allclose(train.mean(0), 0, atol=1e-5)
    np.testing.assert_allclose(train.std(0, correction=0), 1, atol=1e-5)
    assert test.mean(0).abs().max() > 0.1
    run_id = disbench.load_results(project.db).query("regime == 'held_out'").run_id.iloc[0]
    cached = np.load(project.folder / "runs" / run_id / "codes-20-test.npz")["codes"]
    codes = disbench.load_model(run_id, project.db).encode(test.double()).mean
    np.testing.assert_allclose(codes, cached, atol=1e-9)


@pytest.mark.parametrize(
    "model, data, message",
    [
        ("vae", {}, "Set `likelihood: gaussian` or `laplace`"),
        ("qlae", {"scaling": "none"}, "needs data from 0 to 1, and this runs from"),
        (GAUSSIAN | {"architecture": "conv"}, {}, "the architecture conv needs images"),
        ("infogan", {}, "infogan needs images"),
        ({"name": "pretrained", "source": "x"}, {}, "pretrained needs images"),
        ("pca", {"resolution": 8}, "resolution does not apply"),
    ],
)
def test_what_does_not_suit_vectors_is_refused(mixed, model, data, message):
    assert message in mixed(model, data=data).run(status=2)


def test_binary_vectors_suit_a_bernoulli_loss_without_labels(project):
    vectors = np.random.default_rng(0).random((600, 12)) < 0.5
    np.savez(project.path / "bits.npz", images=vectors)
    project.write(models=["vae"], dataset="bits.npz", seeds=1, metrics=["elbo", "mig"])
    assert "needs factors" in project.run()
    assert disbench.load_results(project.db).elbo.abs().item() == pytest.approx(8.3, rel=0.1)


@pytest.mark.parametrize("blank, setting", [(np.nan, {}), (-1, {"missing": -1}), ("", {})])
def test_no_row_needs_to_have_every_label(project, blank, setting):
    with np.load(project.path / "dots.npz") as file:
        arrays = dict(file)
    hidden = np.arange(900)[:, None] % 2 == [0, 1]
    arrays["factors"] = np.where(hidden, blank, arrays["factors"].astype(type(blank)))
    np.savez(project.path / "dots.npz", **arrays)
    (project.path / "mine.py").write_text(
        "import torch\ndef f(x): return torch.cat([x.sum(1).argmax(1), x.sum(2).argmax(1)], 1)"
    )
    scores = ["mig", "dci_lasso", "kim_mnih", "reconstruction"]
    dataset = {"path": "dots.npz", "test_size": 300, **setting}
    vae = {"name": "vae", "architecture": "mlp_small"}
    project.write(models=["mine.py:f", vae], dataset=dataset, seeds=1, metrics=scores)
    project.run()
    rows = disbench.load_results(project.db).set_index("model")
    assert rows.loc["mine.py:f", ["mig", "dci_lasso.disentanglement", "kim_mnih"]].min() > 0.9
    assert len(disbench.load_split(project.path / "study.yaml")) == 600
    project.here("show", rows.run_id["vae"], "--out", "shown")
    project.write(dataset=dataset, regimes=["correlated"])
    assert "No training row has all the labels" in project.run(status=2)


SUPERVISED = [n for n, kind in METRICS.items() if issubclass(kind, SupervisedMetric)]


@pytest.mark.parametrize("name", sorted(set(SUPERVISED) - {"class_recovery", "tad"}))
def test_hiding_labels_at_random_hardly_moves_a_score(name):
    rng = np.random.default_rng(0)
    factors = rng.integers(3, size=(3000, 3))
    codes = factors @ (np.eye(3, 4) + 0.2) + 0.2 * rng.normal(size=(3000, 4))
    whole = make_sample(codes, factors, train_rows=2000, logvar=np.full(codes.shape, -4.0))
    known = rng.integers(3, size=(3000, 1)) != np.arange(3)  # no row is complete
    partly = replace(whole, factors=np.where(known, factors, -1), known=known)
    quick = {"trees": 10, "stages": 10, "train_groups": 500, "test_groups": 500, "sizes": (100,)}
    quick["kernel_rows"] = 200
    kind = METRICS[name]
    metric = kind(**{k: v for k, v in quick.items() if k in kind.model_fields})
    metric = metric.resolve(None, whole.factor_names)
    expected, found = (evaluate(name, metric, sample, 0) for sample in (whole, partly))
    assert expected.values and found.values == pytest.approx(expected.values, abs=0.06)
    assert "labels are missing" in found.warnings[0]
