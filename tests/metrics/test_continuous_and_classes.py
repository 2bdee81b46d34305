"""Continuous factors, from files and in studies, and classes that each have a latent."""

import json

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from disbench import audit, score_codes
from disbench.datasets import REGIMES, GeneratedData, UserData, split
from disbench.metrics import InputError
from disbench.metrics.fairness import upper_half

rng = np.random.default_rng(0)
GAUSSIAN = rng.normal(size=(20_000, 2))
CLASSES = rng.integers(5, size=3000)
ONE_HOT = np.eye(5)[CLASSES]


def values(codes, factors, name, **settings):
    return score_codes(codes, factors, {"name": name, **settings}).values


def test_a_perfect_code_of_gaussian_factors_has_a_mig_near_one():
    for codes in (GAUSSIAN, -np.exp(GAUSSIAN)):
        assert values(codes, GAUSSIAN, "mig")["mig"] > 0.99
    assert values(GAUSSIAN, GAUSSIAN, "mig", continuous_bins="width")["mig"] < 0.75
    assert values(GAUSSIAN, GAUSSIAN, "minimality", bins=20)["minimality"] == pytest.approx(1)


def test_a_discrete_factor_keeps_its_information_and_its_settings():
    codes, mixed = GAUSSIAN[:3000] + CLASSES[:, None], np.c_[CLASSES, GAUSSIAN[:3000, 0]]
    (alone,), (beside,) = (score_codes(codes, v, "mig").metrics for v in (CLASSES, mixed))
    assert beside.evaluation.matrix[:, 0] == pytest.approx(alone.evaluation.matrix[:, 0])
    assert alone.metric.model_dump() == {"bins": 20}
    assert beside.metric.model_dump() == {"bins": 20, "continuous_bins": "count"}


def test_pearsons_mcc_of_a_cube():
    """For a standard normal, E v⁴ = 3 and E v⁶ = 15."""
    found = values(GAUSSIAN[:, ::-1] ** 3, GAUSSIAN, "mcc", correlation="pearson")
    assert found["mcc"] == pytest.approx(3 / 15**0.5, abs=0.02)
    assert values(GAUSSIAN**3, GAUSSIAN, "mcc")["mcc"] == pytest.approx(1)


def test_r2_linear_and_not():
    def r2(codes, factors):
        return list(values(codes, factors, "r2", kernel_rows=300).values())

    even = rng.uniform(-1, 1, (4000, 2))
    assert r2(even @ [[1, 2], [-1, 1]], even) == pytest.approx([1, 1], abs=0.01)
    assert r2(even, even**2) == pytest.approx([0, 1], abs=0.02)
    noisy = GAUSSIAN[:, 0] + GAUSSIAN[:, 1]
    assert r2(GAUSSIAN[:, :1], noisy) == pytest.approx([0.5, 0.5], abs=0.04)


def test_per_class_finds_a_latent_for_each_class():
    assert values(ONE_HOT, CLASSES, "mig")["mig"] < 0.02
    gaps = [
        1
        - max(mutual_info_score(own, other) for other in np.delete(ONE_HOT.T, k, 0))
        / entropy([own.mean(), 1 - own.mean()])
        for k, own in enumerate(ONE_HOT.T)
    ]
    assert values(ONE_HOT, CLASSES, "mig", per_class=True)["mig"] == pytest.approx(np.mean(gaps))
    assert values(ONE_HOT, CLASSES, "mcc", per_class=True)["mcc"] == pytest.approx(1)
    assert values(ONE_HOT, CLASSES, "dci", per_class=True, trees=2)["dci.completeness"] > 0.99


def test_per_class_reports_by_factor_and_passes_over_missing_labels():
    size = GAUSSIAN[:3000, 0]
    labels = np.c_[np.where(size > 1, np.nan, CLASSES), size, CLASSES]
    metric = {"name": "mcc", "per_class": True, "leave_out": ["factor_2"]}
    found = score_codes(np.c_[ONE_HOT, size], labels, metric)
    per_factor = found.metrics[0].evaluation.per_factor["mcc"]
    assert per_factor == pytest.approx([1, 1, np.nan], nan_ok=True)
    assert "variant" in str(found)
    for refused in ({"name": "higgins"}, {"name": "dci", "max_depth": [2]}):
        with pytest.raises(InputError, match="per_class"):
            score_codes(ONE_HOT, CLASSES, {**refused, "per_class": True})


def test_a_study_scores_the_values_and_keeps_its_runs_when_they_are_bent(project):
    sources = GAUSSIAN[:4000]
    (project.path / "same.py").write_text("def encode(x): return x\n")
    metrics = ["mig", {"name": "mcc", "correlation": "pearson"}]
    data = {"path": "a.npz", "test_size": 3000}
    project.write(models=["same.py:encode"], dataset=data, metrics=metrics, seeds=1)
    for factors in (sources, np.exp(sources)):
        np.savez(project.path / "a.npz", images=sources, factors=factors)
        project.run()
    rows = project.sql("select run_id, metric, metric_params, value from results")
    assert len({run_id for run_id, *_ in rows}) == 1
    assert len({json.loads(params)["factor_values"] for _, _, params, _ in rows}) == 2
    assert min(value for _, metric, _, value in rows if metric == "mig") > 0.97
    found = sorted(value for _, metric, _, value in rows if metric == "mcc")
    assert found == pytest.approx([(np.e - 1) ** -0.5, 1], abs=0.05)  # of a lognormal


def test_which_factors_of_a_data_set_keep_their_values(tmp_path):
    days = rng.permutation(3000) ** 2
    np.savez(path := tmp_path / "a.npz", images=ONE_HOT, factors=np.c_[days, GAUSSIAN[:3000, 0]])
    data = UserData(path=path, continuous=("factor_0",))
    assert np.array_equal(data.continuous_values()["factor_0"], days[data.source_rows()])
    assert len(data.continuous_values()) == 2 and data.info().factor_sizes == (20, 20)
    assert not UserData(path=path, bins=8).continuous_values()

    class Made(GeneratedData):
        def generate(self):
            return ONE_HOT, {"kind": CLASSES, "size": GAUSSIAN[:3000, 0]}

    ((name, found),) = Made().continuous_values().items()
    assert name == "size" and np.array_equal(found, GAUSSIAN[:3000, 0])


TOP = """
from disbench.metrics import ContinuousMetric, Metric, Result

class Index(Metric):
    def compute(self, sample, rng):
        return Result(sample.factors.max())

class Value(Index, ContinuousMetric):
    pass
"""


def test_a_plugin_gets_the_values_if_it_asks_and_is_told_otherwise(project):
    doses = np.linspace(100, 101, 1500)
    np.savez(project.path / "a.npz", images=GAUSSIAN[:1500], factors=doses, factor_names=["dose"])
    (project.path / "top.py").write_text(TOP)
    metrics = ["top.py:Index", "top.py:Value"]
    project.write(models=[{"name": "pca", "latents": 1}], dataset="a.npz", metrics=metrics)
    said = project.run()
    assert "Index gets dose as indices" in said and "Value gets" not in said
    found = dict(project.sql("select metric, value from results"))
    assert [found[name] for name in metrics] == pytest.approx([19, 101], abs=0.02)


def test_an_audit_of_a_data_set_has_its_values(tmp_path):
    doses = np.exp(2 * GAUSSIAN[:1500])
    np.savez(path := tmp_path / "a.npz", images=GAUSSIAN[:1500], factors=doses)
    data = UserData(path=path, test_size=1)
    trained_on = doses[data.source_rows()[split(data, REGIMES["independent"]()).train]]
    metrics = ["mig", {"name": "mcc", "correlation": "pearson"}]
    ours = audit(metrics, dataset={"path": path, "test_size": 1})
    assert np.allclose(ours["value"], audit(metrics, trained_on)["value"], equal_nan=True)


def test_fairness_halves_the_bins_of_a_factor_at_its_median(tmp_path):
    doses = np.exp(GAUSSIAN[:1000, 0])
    np.savez(path := tmp_path / "a.npz", images=ONE_HOT[:1000], factors=doses)
    data = UserData(path=path)
    above = doses[data.source_rows()] > np.median(doses)
    assert np.array_equal(upper_half(data.factor_indices()[:, 0]), above)
