"""What `score` accepts, and the contract between metrics and the harness."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from disbench.metrics import METRICS, Metric, Result, evaluate, make_sample, score

DSPRITES = ("shape", "scale", "orientation", "pos_x", "pos_y")


def test_importing_is_light_and_scoring_never_imports_torch():
    program = """
import sys
import numpy as np
import disbench.metrics
assert not {"torch", "sklearn", "scipy", "pandas"} & set(sys.modules)
factors = np.random.default_rng(0).integers(3, size=(1000, 2))
assert disbench.metrics.score(factors, factors, ["higgins", "mcc"])["higgins"] == 1
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_tensors(aligned):
    import torch

    codes, factors = aligned()
    tensor = torch.tensor(codes, requires_grad=True).bfloat16()
    expected = score(tensor.detach().float().numpy(), factors, "mig")
    assert score(tensor, torch.tensor(factors), "mig") == expected


def test_dataframes_bring_names_labels_and_orders(aligned, scored):
    codes, factors = aligned()
    sizes = ["small", "medium", "large", "huge"]
    frame = pd.DataFrame(
        {
            "shape": np.array(["box", "egg", "heart"])[factors[:, 0]],
            "size": pd.Categorical.from_codes(factors[:, 1], sizes, ordered=True),
            "x": pd.array(factors[:, 2], dtype="Int64"),
        }
    )
    sample = make_sample(pd.DataFrame(codes), frame)
    assert (sample.factor_names, sample.categorical) == (("shape", "size", "x"), (0,))
    metrics = ["mig", "sap", "sap_r2"]
    scores, text = scored(pd.DataFrame(codes), frame, metrics)
    assert scores == score(codes, factors, metrics, categorical=[0])
    assert text.startswith("sap_r2: the labels of shape were numbered in sorted order")


def test_continuous_factors(quick_metrics, scored):
    factors = np.random.default_rng(0).uniform(size=(1000, 2))
    scores, text = scored(4 * factors, factors, quick_metrics)
    assert np.isfinite(list(scores.values())).all()
    assert min(scores[name] for name in ("sap", "mcc", "kim_mnih", "irs")) > 0.9
    assert scores["mig"] > 0.9
    assert "continuous factors were cut into 20 classes" in text


def test_a_score_depends_on_the_seed_and_not_on_its_neighbours(aligned):
    codes, factors = aligned(noise=3)
    alone = score(codes, factors, ["kim_mnih"])
    assert score(codes, factors, ["higgins", "kim_mnih"])["kim_mnih"] == alone["kim_mnih"]
    assert score(codes, factors, ["kim_mnih"], seed=1) != alone


def test_the_callers_arrays_are_left_alone(aligned):
    codes, factors = aligned()
    codes[:, 3] = np.where(factors[:, 0], 0.1, np.nextafter(0.1, 1))
    before = codes.copy()
    score(codes, factors, "mig", train_rows=800)
    assert codes.flags.writeable and factors.flags.writeable
    np.testing.assert_array_equal(codes, before)


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_keeps_the_contract(name, aligned):
    metric = METRICS[name]().resolve("dsprites", DSPRITES)
    assert type(metric).model_validate_json(metric.model_dump_json(), strict=True) == metric
    assert metric.resolve("dsprites", DSPRITES) == metric
    assert "name" not in type(metric).model_fields
    bare = evaluate(name, metric, make_sample(aligned()[0], None), seed=0)
    assert not bare.values
    assert list(bare.missing) == [f"{name}.{part}".rstrip(".") for part in metric.all_outputs()]
    assert all(reason.startswith("needs") for reason in bare.missing.values())


def test_dci_resolves_to_the_depths_that_will_run():
    dci = METRICS["dci"]
    assert dci().resolve("dsprites", DSPRITES).max_depth == (4, 2, 4, 2, 2)
    assert dci().resolve("shapes3d", DSPRITES) == dci(cross_validate=True)
    assert dci(cross_validate=True).resolve("dsprites", DSPRITES).max_depth is None
    with pytest.raises(ValueError, match="not both"):
        dci(cross_validate=True, max_depth=(2,))


def test_mig_sampling_resolves_its_factors_to_names():
    metric = METRICS["mig_sampling"]
    assert metric(factors=("pos_x", 1)).resolve(None, DSPRITES).factors == ("scale", "pos_x")
    with pytest.raises(ValueError, match="Did you mean 'pos_x'"):
        metric(factors=("pos_xx",)).resolve(None, DSPRITES)


class ActiveUnits(Metric):
    """Latents whose mean varies."""

    threshold: float = 0.01

    def compute(self, sample, rng):
        return Result((sample.codes.var(axis=0) > self.threshold).sum())


def test_a_users_own_metric(aligned):
    assert score(*aligned(), [ActiveUnits(threshold=0.8)]) == {"ActiveUnits": 3}


def test_a_value_that_is_not_finite_is_missing_and_a_bug_is_raised(aligned):
    class Odd(Metric):
        part: str

        def compute(self, sample, rng):
            return Result({self.part: np.inf})

    sample = make_sample(*aligned())
    assert "no finite value" in evaluate("odd", Odd(part=""), sample, 0).missing["odd"]
    with pytest.raises(TypeError, match="outputs"):
        evaluate("odd", Odd(part="typo"), sample, 0)


def test_intervals_are_as_wide_as_the_spread_between_fresh_samples(aligned):
    metrics = ["mig", "mcc", "sap"]
    fresh = pd.DataFrame(score(*aligned(noise=1, seed=seed), metrics) for seed in range(60))
    scores = score(*aligned(noise=1), metrics, intervals=True)
    for name in metrics:
        assert scores[f"{name}:low"] < scores[name] < scores[f"{name}:high"]
        width = scores[f"{name}:high"] - scores[f"{name}:low"]
        assert width == pytest.approx(2 * 1.96 * fresh[name].std(), rel=0.5)


def test_no_interval_when_half_the_rows_are_too_few(aligned, scored):
    scores, text = scored(*aligned(rows=150), "mig", intervals=True)
    assert list(scores) == ["mig"]
    assert "no interval for mig" in text


def test_shuffled_codes_score_like_noise(aligned):
    codes, factors = aligned()
    scores = score(codes, factors, ["mig", "explicitness", "modularity"], shuffled=True)
    assert scores["mig:shuffled"] < 0.01 < 0.9 < scores["mig"]
    assert scores["explicitness:shuffled"] == pytest.approx(0.5, abs=0.03)
    assert scores["modularity:shuffled"] > 0.4


@pytest.mark.parametrize(
    "metric",
    [{"name": "dci", "trees": 8}, {"name": "downstream", "probe": "forest", "sizes": [1000]}],
)
def test_forests_use_all_cores_and_give_the_values_of_one(metric, monkeypatch):
    from sklearn.ensemble import _forest

    rng = np.random.default_rng(0)
    factors = rng.integers(5, size=(1500, 2))
    codes = factors @ rng.normal(size=(2, 6)) + rng.normal(size=(1500, 6))
    jobs, parallel = set(), _forest.Parallel
    monkeypatch.setattr(_forest, "Parallel", lambda **o: jobs.add(o["n_jobs"]) or parallel(**o))
    settings = {key: value for key, value in metric.items() if key != "name"}
    built = METRICS[metric["name"]](**settings).resolve(None, ())
    alone = evaluate(metric["name"], built, make_sample(codes, factors, train_rows=1000), 0).values
    assert jobs == {1}
    shared = score(codes, factors, [metric], train_rows=1000)
    assert -1 in jobs
    assert alone and {name: shared[name] for name in alone} == alone
