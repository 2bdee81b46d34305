"""Which rows a report reads, and what it keeps apart."""

import shutil
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

import disbench
from disbench.base.errors import UsageError
from disbench.metrics import METRICS, Evaluation
from disbench.store.external import store_external


def test_load_results_has_a_row_for_each_scored_checkpoint(made_up):
    regime = {"regime": "correlated", "regime_params": {"sigma": 0.2, "factors": ["a", "b"]}}
    run = made_up.run({"mig": 0.5, "dci.completeness": 0.1}, beta=4.0, seed=3, mig=7, **regime)
    made_up.score(run, {"mig": 0.01}, step=0)
    made_up.score(run, {"mig": 0.7}, split="train")
    made_up.run(status="planned")
    made_up.study("one")
    frame = disbench.load_results(made_up.study("two"))
    assert frame[["step", "split", "mig"]].to_numpy().tolist() == [
        [0, "test", 0.01],
        [100, "test", 0.5],
        [100, "train", 0.7],
    ]
    assert frame.iloc[1].to_dict() == {
        **{"study": "one, two", "run_id": run.id, "dataset": "dsprites", "regime": "correlated"},
        **{"model": "vae", "seed": 3, "step": 100, "split": "test", "beta": 4, "model.mig": 7},
        **{"steps": 100, "regime.sigma": 0.2, "regime.factors": '["a", "b"]'},
        **{"dataset.fingerprint": "made-up", "mig": 0.5, "dci.completeness": 0.1},
        **{"dataset_label": "dsprites", "regime_label": "correlated", "model_label": "vae"},
        "current_code": True,
    }
    assert disbench.load_results(made_up.db, study="two").study.tolist() == ["two"] * 3
    with pytest.raises(UsageError, match="Did you mean 'two'"):
        disbench.load_results(made_up.db, study="twoo")


def test_a_run_in_two_studies_counts_once(made_up, table):
    for seed in range(3):
        made_up.run({"mig": seed}, seed=seed)
    made_up.study("one", made_up.runs[:2])
    db = made_up.study("two", made_up.runs[1:])
    assert table(db)[["n", "mean"]].to_numpy().tolist() == [[3, 1]]
    assert table(db, "--study", "two")[["n", "mean"]].to_numpy().tolist() == [[2, 1.5]]


@pytest.mark.parametrize(
    ("change", "column", "label"),
    [
        ({"steps": 200}, "model", "vae steps=200"),
        ({"version": 2}, "model", "vae version=2"),
        ({"plugins": {"vae": "ab12"}}, "model", "vae #2"),
        ({"dataset_params": {"fingerprint": "new"}}, "dataset", "dsprites fingerprint=new"),
        ({"regime_params": {"sigma": 0.4}}, "regime", "independent sigma=0.4"),
    ],
)
def test_unlike_settings_are_never_pooled(made_up, table, change, column, label):
    made_up.run({"mig": 0.1}, lr=0.001)
    made_up.run({"mig": 0.9}, lr=0.001, seed=1, **change)
    found = table(made_up.study())
    assert found.n.tolist() == [1, 1]
    assert found.set_index(column)["mean"][label] == 0.9


def test_models_of_unlike_steps_or_likelihoods_are_marked_in_the_table(made_up, table):
    made_up.run({"mig": 0.1}, model="short")
    made_up.run({"mig": 0.1}, model="gaussian", likelihood="gaussian")
    made_up.run({"mig": 0.1}, model="untrained", steps=0)
    assert table(made_up.study()).model.tolist() == [
        *("short", "gaussian likelihood=gaussian", "untrained steps=0")
    ]
    made_up.run({"mig": 0.1}, model="long", steps=900)
    found = table(made_up.study(), "--model", "short", "--model", "long")
    assert found.model.tolist() == ["short steps=100", "long steps=900"]


def test_unlike_estimators_are_never_pooled(made_up, table, bench):
    run = made_up.run()
    made_up.score(run, {"irs": 0.1}, quantile=0.9, bins=20)
    made_up.score(run, {"irs": 0.2}, quantile=0.99, bins=20)
    made_up.score(run, {"mig": 0.3})
    made_up.score(made_up.run(seed=1), {"mig": 0.4}, version="2")
    db = made_up.study()
    expected = {"irs[quantile=0.9]": 0.1, "irs[quantile=0.99]": 0.2}
    expected |= {"mig[version=1]": 0.3, "mig[version=2]": 0.4}
    shown = {name.replace("=1]", "=1] (old)"): value for name, value in expected.items()}
    assert table(db).set_index("metric")["mean"].to_dict() == shown
    assert disbench.load_results(db)[list(expected)].max().to_dict() == expected
    assert table(db, "--metrics", "irs[bins=20,quantile=0.9]")["mean"].tolist() == [0.1]
    assert (
        "several settings or versions" in bench("report", "--tradeoff", "irs", "mig", status=2).err
    )


def test_each_data_set_ranks_its_own_estimator_and_the_pool_only_shared_ones(made_up, table):
    for depth, dataset in enumerate(["a", "b"]):
        for seed in range(4):
            run = made_up.run({"mig": seed, "sap": -seed}, seed=seed, dataset=dataset)
            made_up.score(run, {"dci": seed}, depth=depth)
    found = table(made_up.study(), "--spearman").groupby("dataset")
    assert {*found.get_group("a").metric_a, *found.get_group("a").metric_b} == {"mig", "sap", "dci"}
    assert found.get_group("pooled")[["n", "spearman"]].to_numpy().tolist() == [[8, -1]]


def test_steps_and_splits_are_never_pooled(made_up, table, bench):
    for seed in range(4):
        run = made_up.run({"mig": 0.5}, seed=seed)
        made_up.score(run, {"mig": 0.0}, step=0)
        made_up.score(run, {"mig": 0.9}, split="train")
    made_up.score(made_up.run(seed=4), {"mig": 0.0}, step=0)  # its last step is not scored yet
    db = made_up.study()
    for options, expected in [
        ([], [4, 0.5]),
        (["--step", 0], [5, 0]),
        (["--split", "train"], [4, 0.9]),
    ]:
        assert table(db, *options)[["n", "mean"]].to_numpy().tolist() == [expected]
    assert "not scored at this step and split: 1 run" in bench("report").words
    assert "test at step 0, 100; train at step 100" in bench("report", "--step", 7, status=2).err


def test_spearman_keeps_short_and_long_training_apart(made_up, table):
    for steps in (100, 900):
        for seed in range(4):
            made_up.run({"mig": steps + seed, "sap": steps - seed}, seed=seed, steps=steps)
    found = table(made_up.study(), "--spearman")
    assert found[["step", "n", "spearman"]].to_numpy().tolist() == [[100, 4, -1], [900, 4, -1]]


def _store(db, value, factors="ab", model="theirs", **options):
    outcome = "mig", METRICS["mig"](), Evaluation(values={"mig": value}, missing={})
    store_external(
        db, [outcome], model=model, fingerprint=str(value), factor_names=factors, **options
    )


def test_external_runs_are_repeats_and_stand_beside_ours(made_up, table, bench):
    made_up.score(
        made_up.run(regime="correlated", regime_params={"sigma": 1}), {"mig": 0.1}, bins=20
    )
    db = made_up.study()
    for seed, value in [
        (0, 0.3),
        (0, 0.5),
        (1, 0.6),
    ]:  # two trainings, of which one is scored twice
        _store(db, value, dataset="dsprites", regime="correlated", seed=seed)
    assert table(db)[["dataset", "regime", "model", "n", "mean"]].to_numpy().tolist() == [
        ["dsprites", "correlated", "vae", 1, 0.1],
        ["dsprites", "correlated", "theirs", 2, 0.5],
    ]
    words = bench("report").words
    assert "Trained elsewhere" in words
    assert "of theirs were saved under one seed, and are averaged as one run" in words
    theirs = disbench.load_results(db, model="theirs")
    assert not {"codes", "dataset.fingerprint", "regime.sigma"} & set(theirs)


def test_external_runs_on_other_factors_get_a_table_of_their_own(made_up, table, bench):
    made_up.score(made_up.run(), {"mig": 0.1}, bins=20)
    db = made_up.study()
    for seed, (dataset, factors) in enumerate(product(["dsprites", "mine"], ["BA", "a"])):
        _store(db, seed, factors, dataset=dataset, regime="independent", seed=seed)
    assert sorted(table(db)[["dataset", "model", "mean"]].to_numpy().tolist()) == [
        ["dsprites", "theirs", 0],
        ["dsprites", "vae", 0.1],
        ["dsprites (factors: a)", "theirs", 1],
        ["mine (factors: A, B)", "theirs", 2],
        ["mine (factors: a)", "theirs", 3],
    ]
    assert "scored on different factors" in " ".join(bench("report", "--db", db).out.split())


def test_an_external_namesake_is_not_pooled_with_our_model(made_up, table):
    made_up.score(made_up.run(), {"mig": 0.1}, bins=20)
    _store(made_up.study(), 0.9, model="vae", dataset="dsprites", regime="independent")
    best = table(made_up.db, "--selection").query("rule == 'oracle'").set_index("model").value
    assert best.to_dict() == {"vae": 0.1, "vae (external)": 0.9, "all models": 0.9}


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        (["--model", "ffvae"], 24),
        (["--regime", "correlated", "--where", "beta=1,1.6e1"], 16),
        (["--where", "sigma=0.2", "--where", "seed=0"], 6),
        (["--dataset", "dsprites", "--where", "beta = 4.0"], 16),
    ],
)
def test_filters(planted, table, options, runs):
    assert table(planted, "--metrics", "mig", *options).n.sum() == runs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "betavae"], "Did you mean 'beta_vae'"),
        (["--study", "x'; DROP TABLE runs; --"], "Choose from: planted"),
        (["--where", "bta=4"], "Did you mean 'beta'"),
        (["--where", "beta=5"], "Choose from: 1, 4, 16"),
        (["--where", "beta"], "KEY=VALUE"),
        (["--metrics", "mig,irz"], "Did you mean 'irs'"),
        (["--tradeoff", "mig", "recon struction"], "Did you mean 'reconstruction'"),
        (["--tradeoff", "mig", "fingerprint"], "not a number"),
        (["--sweep", "betta"], "Did you mean 'beta'"),
        (["--split", "valid"], "Scored: test at step 0, 100"),
        (["--step", 10**30], "--step"),
        (["--format", "latx"], "Did you mean 'latex'"),
        (["--out", "table.xlsx"], "cannot tell the format"),
        (["--spearman", "--variance", "--format", "csv"], "one analysis"),
    ],
)
def test_bad_input_is_refused_with_the_cause(planted, bench, options, message):
    assert message in bench("report", "--db", planted, *options, status=2).words


def test_a_lone_read_only_file_is_reported_on_and_left_as_it_is(planted, bench, tmp_path):
    lone = tmp_path / "example" / "results.db.example"
    lone.parent.mkdir()
    shutil.copy(planted, lone)
    lone.chmod(0o444)
    assert "These scores are made up." in bench("report", "--all", "--db", lone).out
    assert (
        "is a database"
        in bench("export", "--db", lone, "--format", "csv", "--out", lone, status=2).err
    )
    assert list(lone.parent.iterdir()) == [lone]
    assert lone.read_bytes() == planted.read_bytes()


def test_a_report_imports_only_what_it_needs(planted):
    program = (
        "import sys, disbench.cli\n"
        "for options in ['--all'], ['--variance', '--regime', 'correlated', '--format', 'html']:\n"
        "    disbench.cli.app(['report', '--db', sys.argv[1], *options], standalone_mode=False)\n"
        "    print(sorted({'pandas', 'matplotlib', 'torch'} & set(sys.modules)), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", program, planted], capture_output=True, text=True)
    assert done.stderr.splitlines() == ["['pandas']", "['matplotlib', 'pandas']"]


def test_export_gives_what_load_results_gives(planted, bench, tmp_path):
    expected = disbench.load_results(planted, model="ffvae")
    for name in ("all.csv", "all.parquet"):
        bench("export", "--db", planted, "--model", "ffvae", "--out", name)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "all.parquet"), expected)
    text = pd.read_csv(tmp_path / "all.csv")
    assert list(text) == list(expected)
    np.testing.assert_allclose(text.mig, expected.mig, rtol=1e-12)
