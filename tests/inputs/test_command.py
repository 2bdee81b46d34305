"""`bench score`, from the file to the database."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from disbench import save_codes, score
from disbench.cli import main
from disbench.metrics import METRICS as BUILT_IN

with np.load(Path(__file__).parents[1] / "metrics/cases/trained_tcvae.npz") as trained:
    CODES, FACTORS = trained["codes"], trained["factors"]
METRICS = ("--metrics", "mig,sap,kim_mnih", "--json")


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """Run `bench score` beside a trained model's codes in each format: (status, out, err)."""
    monkeypatch.chdir(tmp_path)
    codes, factors = CODES, FACTORS
    np.savez("a.npz", codes=codes, factors=factors, logvar=np.full(codes.shape, -2.0))
    np.save("codes.npy", codes)
    np.save("factors.npy", factors)
    frame = pd.DataFrame(codes).add_prefix("z").join(pd.DataFrame(factors).add_prefix("f"))
    frame.sample(frac=1, random_state=0).to_csv("a.csv", sep=";", decimal=",")
    frame.to_parquet("a.parquet")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bench", "score", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        "a.npz --categorical 0",
        "a.npz --dataset dsprites",
        "codes.npy factors.npy --categorical 0",
        "codes.npy --factors factors.npy --categorical factor_0",
        "a.csv --factors f0,f1,f2,f3,f4 --categorical F0",
        "a.parquet --factors f* --categorical f0",
    ],
)
def test_every_format_gives_the_scores_of_the_arrays(arguments, bench):
    expected = score(CODES, FACTORS, METRICS[1].split(","), categorical=[0])
    status, out, err = bench(*arguments.split(), *METRICS)
    assert status == 0
    assert json.loads(out) == pytest.approx(expected, abs=1e-6)
    assert err.startswith("3,000 rows; 10 latents")


QUICK = {
    "downstream": {"sizes": [10, 100], "probe": "logistic"},
    "dci": {"trees": 2},
    "dci_boosted": {"stages": 1},
    "higgins": {"train_groups": 200, "test_groups": 100},
    "kim_mnih": {"train_groups": 200, "test_groups": 100},
    "mig_sampling": {"draws": 100},
    "fairness": {"target": "pos_y", "attributes": ["shape"]},
}


@pytest.mark.filterwarnings("ignore::disbench.metrics.MetricWarning")
@pytest.mark.parametrize("form", ["arrays", "table"])
def test_python_and_the_command_agree_on_every_metric(form, bench):
    codes, factors = CODES[:300, :6], FACTORS[:300] % 4
    logvar = np.random.default_rng(0).normal(-3, 0.3, codes.shape)
    specs = [{"name": name, **QUICK.get(name, {})} for name in BUILT_IN]
    flags = [f"--set={name}.{k}={v}" for name in QUICK for k, v in QUICK[name].items()]
    flags += ["--metrics", ",".join(BUILT_IN), "--json", "--dataset", "dSprites", "--seed", "2"]
    if form == "arrays":
        np.savez("b.npz", codes=codes, factors=factors, logvar=logvar)
        expected = score(codes, factors, specs, logvar=logvar, dataset="dsprites", seed=2)
        out = bench("b.npz", *flags)[1]
    else:
        labels = pd.DataFrame(factors, columns=["shape", "scale", "orientation", "pos_x", "pos_y"])
        labels["shape"] = np.array(["Square", "ellipse", "heart", "Heart"])[factors[:, 0]]
        latents = (
            pd.DataFrame(codes).add_prefix("z").join(pd.DataFrame(logvar).add_prefix("logvar"))
        )
        latents.astype(float).round(6).join(labels).to_csv("b.csv")
        frame = pd.read_csv("b.csv")
        latents, labels = frame.drop(columns=labels.columns), frame[labels.columns]
        expected = score(latents, labels, specs, dataset="dsprites", seed=2)
        out = bench("b.csv", "--factors", ",".join(labels), *flags)[1]
    assert json.loads(out) == {k: None if np.isnan(v) else v for k, v in expected.items()}
    unscored = {key.split(".")[0] for key, value in expected.items() if np.isnan(value)}
    need_a_model = {"reconstruction", "elbo", "translation", "fairness", "class_recovery"}
    assert unscored <= need_a_model | {"axis_translation", "tad", "pairwise_entanglement"}


def test_a_built_in_set_brings_its_categorical_factors():
    with_shape, without = (score(CODES, FACTORS, "sap", categorical=c) for c in ([0], []))
    assert score(CODES, FACTORS, "sap", dataset="dsprites") == with_shape != without
    with pytest.warns(match="dsprites has no factor a, b, c, d, e"):
        score(CODES, FACTORS, "sap", dataset="dsprites", factor_names=list("abcde"))


def test_python_saves_the_run_that_the_command_saves(bench):
    run_id = save_codes(CODES, FACTORS, "mig", model="mine", dataset="dsprites", run_seed=3)
    assert run_id == "aa8078592d101b44"  # as the first release stored it
    flags = ("--save", "mine", "--dataset", "dsprites", "--run-seed", "3", "--metrics", "irs")
    assert run_id in bench("codes.npy", "factors.npy", *flags)[2]
    with closing(sqlite3.connect("results.db")) as connection:
        rows = connection.execute("SELECT run_id, metric FROM results").fetchall()
    assert sorted(rows) == [(run_id, "irs"), (run_id, "mig")]


def test_the_table_shows_intervals_baselines_and_missing_scores(bench):
    _, out, err = bench("a.npz", "--metrics", "mig,elbo", "--intervals", "--shuffled")
    header, mig, elbo = (line.split() for line in out.splitlines())
    assert header == ["metric", "score", "95%", "interval", "shuffled", "better"]
    assert mig[1] == "0.2065"
    assert float(mig[5]) < float(mig[2]) < 0.2065 < float(mig[4])
    assert elbo == ["elbo", "missing", "higher"]
    assert "elbo: no score: needs the model's likelihood" in err


def test_sweeps_and_details(bench, tmp_path):
    _, out, _ = bench(
        *("a.npz", "--dataset", "dsprites", "--metrics", "kim_mnih,mig_sampling,elbo", "--json"),
        *("--set", "kim_mnih.group_size=[4,16]", "--set", "mig_sampling.factors=[scale,pos_x]"),
        *("--set", "mig_sampling.draws=100", "--details", "details.json"),
    )
    scores = json.loads(out)
    assert list(scores)[:2] == ["kim_mnih[group_size=4]", "kim_mnih[group_size=16]"]
    assert scores["elbo"] is None
    mig = json.loads((tmp_path / "details.json").read_text())["metrics"][2]
    assert mig["settings"]["factors"] == ["scale", "pos_x"]
    assert np.shape(mig["matrix"]) == (10, 5)
    shape, scale, _, pos_x, _ = mig["per_factor"]["mig_sampling"]
    assert shape is None
    assert (scale + pos_x) / 2 == pytest.approx(scores["mig_sampling"])


def test_saving_again_adds_only_what_is_new(bench):
    store = ("--save", "mine", "--dataset", "dsprites", "--run-seed", "3", "--db", "my.db")
    assert bench("a.npz", "--metrics", "mig", *store)[0] == 0
    assert bench("a.npz", "--metrics", "mig,irs", *store)[0] == 0
    assert bench("a.npz", "--metrics", "irs", "--block-size", "2", *store)[0] == 0
    with closing(sqlite3.connect("my.db")) as connection:
        rows = pd.read_sql("SELECT * FROM results", connection)
    assert sorted(rows.groupby("run_id").metric.agg(sorted)) == [["irs"], ["irs", "mig"]]
    mig = rows.set_index("metric").loc["mig"]
    assert (mig.study, mig.dataset, mig.model, mig.seed) == ("external", "dsprites", "mine", 3)
    assert mig.value == pytest.approx(0.206533191)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv", "name the factor columns with --factors"),
        ("codes.npy", "add the factors' file"),
        ("a.npz --latents z0", "unknown array 'z0'"),
        ("a.npz --metrics mgi", "Did you mean 'mig'"),
        ("a.npz --set irs=1", "METRIC.KEY=VALUE"),
        ("a.npz --set mcc.x=1", "not among the --metrics"),
        ("a.npz --set dci.tree=1", "Did you mean 'trees'"),
        ("a.npz --set dci.trees=0", "trees must be greater"),
        ("a.npz --block-size 3", "does not divide the 10 latents"),
        ("a.npz --details a.npz", "a file of its own"),
        ("a.npz --db my.db", "need --save"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(arguments, message, bench):
    status, out, err = bench(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
