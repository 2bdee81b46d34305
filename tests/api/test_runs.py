"""`bench runs` and `disbench.runs`."""

import inspect
import io
import json
import pickle
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import disbench
from disbench.store.database import Database


@pytest.fixture
def listed(made_up):
    """Seed n has a mig of n / 10, a reconstruction of 30 + n and a beta of 2 ** n."""
    for n in (2, 0, 4, 1, 3):
        scores = {"mig": n / 10, "reconstruction": 30 + n}
        run = made_up.run(scores, model="beta_vae", seed=n, beta=2**n)
        made_up.score(run, {"irs": 1 - n / 10}, quantile=0.9)
    made_up.run(model="pca", seed=5, status="diverged")
    made_up.folder.run(made_up.run(seed=6, status="planned").id).report_failure("a bug")
    made_up.run(seed=7, status="planned")
    made_up.study()
    return made_up


@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ({"sort": "mig"}, [4, 3, 2, 1, 0, 5, 6, 7]),
        ({"sort": "reconstruction"}, [0, 1, 2, 3, 4, 5, 6, 7]),
        ({"sort": "beta", "reverse": True}, [4, 3, 2, 1, 0, 5, 6, 7]),
        ({"sort": ["status", "mig"]}, [5, 6, 7, 4, 3, 2, 1, 0]),
        ({"where": "mig>0.2"}, [3, 4]),
        ({"where": "mig >= 0.2", "sort": "mig"}, [4, 3, 2]),
        ({"where": "0.2>mig"}, [0, 1]),
        ({"where": "1<beta<=8"}, [1, 2, 3]),
        ({"where": ["beta!=2,4", "reconstruction<34"]}, [0, 3]),
        ({"where": "irs[quantile=0.9]>0.85"}, [0, 1]),
        ({"where": {"beta": [1, 16]}}, [0, 4]),
        ({"where": "status=failed,diverged"}, [5, 6]),
        ({"where": ["finished>2020-01-01", "seed>3"]}, [4, 5]),
        ({"where": ["mig>1", "beta=2", "irs>0"], "sort": "mig"}, []),
    ],
)
def test_runs_are_sorted_and_filtered(listed, options, seeds):
    found = disbench.runs(listed.db, **options)
    assert found.seed.tolist() == seeds
    assert found.mig.dropna().tolist() == [n / 10 for n in seeds if n < 5]


def test_a_run_has_its_state_date_time_and_size(trained, listed):
    states = disbench.runs(listed.db).status.tolist()
    assert states == ["trained"] * 5 + ["diverged", "failed", "pending"]
    db, _ = trained
    for run in disbench.runs(db).itertuples():
        folder = db.with_name("results.db.runs") / "runs" / run.run_id
        record = json.loads((folder / "training.json").read_bytes())
        assert run.bytes == sum(len(file.read_bytes()) for file in folder.iterdir())
        assert run.finished == pd.Timestamp(record["written_at"])
        assert run.seconds == pytest.approx(record["seconds"])


def test_the_command_prints_the_same_runs(listed, bench):
    header, first, second, _, summary, *_ = bench(
        "runs", "--sort", "mig", "--top", 2
    ).out.splitlines()
    cells = dict(zip(header.split(), first.replace("beta_vae ", "").split(), strict=False))
    assert (cells["run"], cells["mig"]) == (listed.runs[2].id, "0.400")
    assert second.startswith(listed.runs[4].id)
    assert summary.startswith("2 of 8 runs, dsprites, independent.")
    printed = pd.read_csv(io.StringIO(bench("runs", "--csv", "--where", "mig>0.25").out))
    assert printed.reconstruction.tolist() == [33, 34]
    assert bench("runs", "--where", "mig>1").out.startswith("0 of 8 runs")


def test_the_first_runs_are_listed_without_the_scores_that_only_others_have(made_up, bench):
    made_up.run({"mig": 0.5})
    made_up.run({"mig": 0.1, "sap": 0.2}, seed=1)
    made_up.study()
    assert "sap" in bench("runs", "--sort", "mig").words
    assert "sap" not in bench("runs", "--sort", "mig", "--top", "1").words


def test_trials_are_said_to_be_left_out_of_their_own_study(made_up, caplog):
    final = made_up.run({"mig": 0.25})
    made_up.study("plain")
    db = made_up.study("tuned", [final, replace(final, validation="balanced")])
    assert len(disbench.runs(db, study="plain")) == 1 and not caplog.text
    assert len(disbench.runs(db, study="tuned")) == 1
    assert "1 run of tuning trials" in caplog.text


def test_a_failed_run_is_shown_by_its_cause(listed):
    with pytest.raises(disbench.UsageError, match="failed: a bug"):
        disbench.show(listed.runs[6].id, listed.db)


def test_old_versions_and_our_variants_are_marked(made_up, bench, caplog):
    for version in 1, 2:
        made_up.run({"axis_translation": 1}, version=version, called="Mine")
    made_up.run({"mig": 0.2}, model="intervention", translator="pixels")
    labels = disbench.runs(made_up.study()).model_label.tolist()
    assert labels == ["Mine (old)", "Mine", "intervention (disbench variant)"]
    assert "axis_translation: a score of our own" in caplog.text
    printed = bench("runs").words
    assert all(
        text in printed for text in [*labels, "axis_translation (disbench variant)", "(old) marks"]
    )


def test_a_setting_keeps_apart_from_a_fact_of_its_name(made_up):
    made_up.run(seconds=3)
    found = disbench.runs(made_up.study(), where="model.seconds>2")
    assert found["model.seconds"].tolist() == [3]
    assert found.seconds.isna().all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["runs", "--where", "mig"], "needs quotes"),
        (["runs", "--where", "mig>"], "takes KEY=VALUE or a range"),
        (["runs", "--where", "mig=>0.3"], "takes a range"),
        (["runs", "--where", "mig>0,3"], "not with '0,3'"),
        (["runs", "--where", "mig>nan"], "not with 'nan'"),
        (["runs", "--where", "mgi>0.3"], "Did you mean 'mig'"),
        (["runs", "--where", "status>1"], "not a number"),
        (["runs", "--where", "finished>03/04/2026"], "a date such as"),
        (["runs", "--sort", "mgi"], "Did you mean 'mig'"),
        (["runs", "--metrics", "mgi"], "Did you mean 'mig'"),
        (["report", "--where", "mig>0.1"], "would be biased"),
    ],
)
def test_what_is_wrong_is_named(listed, bench, arguments, cause):
    assert cause in bench(*arguments, status=2).words


def test_other_commands_take_ranges(listed, bench):
    assert "2 of 2 runs finished" in bench("report", "--where", "beta>4").words
    assert disbench.load_results(listed.db, where="mig<0.15").seed.tolist() == [0, 1]
    assert "no run" in bench("report", "--where", "beta>99").words.lower()


def test_an_empty_database_lists_nothing(bench, tmp_path):
    Database(tmp_path / "results.db", create=True)
    assert "no such run" in bench("runs", "--sort", "mig").out
    assert disbench.runs(tmp_path / "results.db").empty


def test_the_name_is_both_the_function_and_the_package(listed):
    """Whichever is used first. Queued jobs and stored plugins import from the package."""
    script = (
        "import sys, disbench; assert len(disbench.runs(sys.argv[1])) == 8\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, listed.db], check=True)
    job = pickle.loads(b"cdisbench.runs.components\n_data_from\n.")
    assert job is disbench.runs.components._data_from
    assert len(pickle.loads(pickle.dumps(disbench.runs))(listed.db)) == 8
    assert "sort" in inspect.signature(disbench.runs).parameters
