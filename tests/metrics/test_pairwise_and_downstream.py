"""downstream, pairwise_entanglement, minimality, sufficiency, med, tad, and wide codes."""

import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score

import disbench
from disbench.datasets.factors import grid_factors
from disbench.metrics import METRICS, Metric, Result, evaluate, make_sample
from disbench.metrics.pairwise import entanglements
from disbench.metrics.progress import Watcher, counted, watched_by

GRID = np.tile(grid_factors((4, 4, 2)), (60, 1))
A, B, C = GRID.T


def scores(name, codes, factors=GRID, **options):
    codes = np.column_stack(codes) if isinstance(codes, list) else codes
    sample = make_sample(codes, factors, factor_names=list("abc")[: factors.shape[1]])
    metric = METRICS[name](**options).resolve(None, sample.factor_names)
    return evaluate(name, metric, sample, 0).values


def test_minimality_and_sufficiency_tell_merging_from_splitting():
    merged, halved = [4 * A + B, C], [A // 2, A % 2, B, C]
    assert scores("minimality", merged, bins=16)["minimality"] == pytest.approx((1 / 2 + 1) / 2)
    assert scores("sufficiency", merged, bins=16)["sufficiency"] == pytest.approx(1)
    assert scores("minimality", halved)["minimality"] == pytest.approx(1)
    assert scores("sufficiency", halved)["sufficiency"] == pytest.approx((1 / 2 + 2) / 3)
    assert scores("minimality", [A, 0 * A])["minimality"] == pytest.approx(1 / 2)


def test_a_perfect_code_of_correlated_factors_is_minimal_and_sufficient():
    tied = GRID[abs(A - B) <= 1]
    assert scores("mig", tied, tied)["mig"] < 0.85
    for name in "minimality", "sufficiency":
        assert scores(name, tied, tied)[name] == pytest.approx(1)


def test_med_equals_its_closed_form():
    # The columns scale to [[1/2, 0, 0], [1/2, 1/2, 0], [0, 1/2, 0], [0, 0, 1]].
    found = scores("med", [A, 4 * A + B, B, C])
    assert found["med"] == pytest.approx((2 + 1 - np.log(2) / np.log(3)) / 3)
    assert found["med.top"] == pytest.approx(1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 5))
def test_entanglement_is_the_edge_that_first_connects_two_factors(seed, latents, factors):
    importance = np.random.default_rng(seed).random((latents, factors))
    found = entanglements(importance)
    for weight in importance.ravel():
        graph = np.pad(importance >= weight, [(factors, 0), (0, latents)])
        parts = connected_components(graph, directed=False)[1][:factors]
        apart = ~np.eye(factors, dtype=bool)
        assert ((parts[:, None] == parts) == (found >= weight))[apart].all()


def test_the_entangled_pair_stands_out():
    name = "pairwise_entanglement"
    found = scores(name, [4 * A + B, C])
    assert found == {f"{name}.largest": pytest.approx(np.log(4)), f"{name}.others": 0}
    sample = replace(make_sample(np.c_[4 * A + B, C], GRID), tied_pairs=(("factor_1", "factor_0"),))
    for importance, value in ("information", np.log(4)), ("boosted", 1):
        found = evaluate(name, METRICS[name](importance=importance), sample, 0).values
        assert (found[name], found[f"{name}.others"]) == pytest.approx((value, 0), abs=0.01)


def test_tad_sums_scikit_learns_aurocs_over_the_attributes_that_count():
    rng = np.random.default_rng(0)
    shown, hidden, twin = rng.integers(2, size=(3, 2000))
    codes = np.c_[-3 * shown, shown, 4 * twin] + rng.normal(size=(2000, 3))
    best, second = (roc_auc_score(shown, z) for z in (-codes[:, 0], codes[:, 1]))
    sample = make_sample(
        np.c_[codes, shown / 10], np.c_[shown, hidden, twin, twin, rng.integers(5, size=2000)]
    )
    found = evaluate("tad", METRICS["tad"](), sample, 0).values
    assert found == pytest.approx({"tad": best - second, "tad.attributes": 1})


@pytest.mark.parametrize("probe", ["forest", "logistic", "boosted"])
def test_downstream_reaches_the_bayes_accuracy(probe):
    factors = np.random.default_rng(0).integers(2, size=(3000, 2))
    flipped = factors ^ (np.random.default_rng(1).random((3000, 2)) < [0, 0.2])
    found = scores("downstream", flipped, factors, probe=probe, sizes=(1, 100, 1000, 5000))
    assert (found["downstream"], found["downstream.worst"]) == pytest.approx((0.9, 0.8), abs=0.02)
    assert found["downstream.at_1"] == pytest.approx(0.5, abs=0.03)
    assert found["downstream.efficiency"] == pytest.approx(1, abs=0.02)
    assert "downstream.at_5000" not in found


def test_a_probe_that_is_fitted_on_biased_rows_takes_the_shortcut():
    balanced, biased = GRID[:, :2], GRID[A == B, :2]
    training, sample = (make_sample(rows[:, 0], rows) for rows in (biased, balanced))
    metric = METRICS["downstream"](fit_on="train", sizes=(400,))
    found = evaluate("downstream", metric, replace(sample, training=training), 0)
    assert found.per_factor["downstream"] == pytest.approx([1, 1 / 4])
    assert "needs a study's run" in evaluate("downstream", metric, sample, 0).missing["downstream"]


@pytest.mark.parametrize("source", ["array", "file"])
def test_blocks_of_vectors_are_scored_by_their_first_components(tmp_path, source):
    rng = np.random.default_rng(0)
    codes = GRID[:, :, None] * rng.normal(size=(3, 16)) + 0.01 * rng.normal(size=(len(GRID), 3, 16))
    np.savez(tmp_path / "wide.npz", codes=codes, factors=GRID)
    given = (codes, GRID) if source == "array" else (tmp_path / "wide.npz", None)
    scored = disbench.score_codes(*given, ["mig", {"name": "mig", "reduce": "pca"}])
    plain, reduced = (item.evaluation for item in scored.metrics)
    assert "unless you set `reduce: pca`" in plain.missing["mig"]
    assert reduced.values["mig"] == pytest.approx(1, abs=0.01)
    assert reduced.warnings == ["reduce: pca kept 1 of the components of each of 3 blocks"]


def test_a_flat_code_is_reduced_as_a_whole():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 3))).Q.T
    codes = GRID * [3, 1, 0.5] @ turn
    assert scores("mig", codes)["mig"] < 0.3
    assert scores("mig", codes, reduce="pca", reduce_to=3)["mig"] == pytest.approx(1)


def test_a_slow_metric_says_what_to_expect_and_then_how_far_it_is():
    said = []

    class Slow(Metric):
        quicker = "Try less."

        def expected_seconds(self, sample):
            return 600

        def compute(self, sample, rng):
            for _ in counted("ab"):
                count = len(said)
                while len(said) < count + 2:
                    time.sleep(0.001)
            return Result(0.0)

    with watched_by(Watcher(said.append, said.append, seconds=0.001)):
        evaluate("slow", Slow(), make_sample(GRID, GRID), 0)
    assert said[0] == "slow expects to take about 10 min on one core. Try less."
    assert said[-1].endswith("of about 10 min, at factor 2 of 2")
