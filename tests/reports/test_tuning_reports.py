"""Reports of tuned models, on made-up scores."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import disbench
from disbench.execution.tuning import choose
from disbench.reports.statistics import expected_best, one_sample
from disbench.spec import Estimator, RunSpec, Search, Wanted
from disbench.store.ingest import open_database
from disbench.store.records import StudyRecord, TrainingRecord

MIG = Estimator("mig", {}, "1")


def test_with_no_true_difference_only_choosing_on_the_reported_seeds_gives_a_lead():
    """All 16 settings and the baseline score N(0, 1) on every seed. A lead has p < 0.05."""
    rng, leads, repeats = np.random.default_rng(0), {"reported": [], "tuning": []}, 400
    for _ in range(repeats):
        baseline, scores = rng.normal(size=5), rng.normal(size=(16, 7))
        for way, seeds in ("reported", range(5)), ("tuning", range(5, 7)):
            trials = [[f"{n} {seed}" for seed in seeds] for n in range(16)]
            ended = {f"{n} {seed}": scores[n, seed] for n in range(16) for seed in seeds}
            best = choose(Search({}, [], trials, MIG, "mig", 1, False, []), ended)
            leads[way].append(one_sample(scores[best, :5] - baseline))
    mean = {way: np.mean([d.mean for d in found]) for way, found in leads.items()}
    rate = {
        way: np.mean([d.mean > 0 and d.p < 0.05 for d in found]) for way, found in leads.items()
    }
    # The largest of 16 standard normals has the mean 1.766.
    assert mean["reported"] == pytest.approx(1.766 / np.sqrt(5), abs=0.1)
    assert mean["tuning"] == pytest.approx(0, abs=0.1)
    assert rate["reported"] > 3 * 0.025
    assert rate["tuning"] == pytest.approx(0.025, abs=0.02)


def test_the_expected_best_is_the_mean_over_all_draws():
    values = np.array([0.3, -1, 0.3, 2])
    direct = [np.mean([max(drawn) for drawn in product(values, repeat=n)]) for n in range(1, 5)]
    assert expected_best(values) == pytest.approx(direct)


def search(made_up, scores, regime="independent", validation="balanced", final=0.5, finish=True):
    """`scores` are by beta, and None diverges. Returns the search and its trials."""
    trials = []
    for beta, score in scores.items():
        data, params = {"fingerprint": "made-up"}, {"steps": 100, "beta": beta}
        run = RunSpec(
            "dsprites", data, regime, {}, "beta_vae", params, 9, "method", True, validation
        )
        status = "diverged" if score is None else "trained"
        record = TrainingRecord(run=run, status=status, step=100, factor_names=["a", "b"])
        made_up.folder.run(run.id).publish(record)
        if score is not None:
            made_up.score(run, {"mig": score}, split="validation")
        trials.append(run)
    space, draws = {"beta": {"log_uniform": [1, 100]}}, [{"beta": beta} for beta in scores]
    found = Search(space, draws, [[run.id] for run in trials], MIG, "mig", 1, False, [0, 1, 2])
    if finish:
        best = trials[found.winner({r.id: s for r, s in zip(trials, scores.values(), strict=True)})]
        made_up.folder.publish_choice(found.id, best)
        for seed in found.seeds:
            mig = {"mig": final + seed / 100}
            made_up.run(mig, model="beta_vae", seed=seed, regime=regime, beta=best.params["beta"])
    return found, trials


def publish(made_up, *searches, others=(), name="tuned"):
    runs = [*(run for _, trials in searches for run in trials), *others]
    wanted = Wanted({runs[0].data_key: [MIG]}, [], ["test"], [], [], {runs[0].data_key: MIG})
    record = StudyRecord(name=name, runs=runs, wanted=wanted, searches=[s for s, _ in searches])
    made_up.folder.publish_study(record)
    open_database(made_up.db, create=True)
    return made_up.db


@pytest.fixture
def db(made_up):
    first = search(made_up, {10: 0.9, 3: 0.7, 30: 0.6, 50: None})
    second = search(made_up, {10: 0.2, 3: 0.1, 30: 0.3, 90: 0.4}, "correlated", final=0.3)
    plain = [made_up.run({"mig": 0.4 + seed / 50}, seed=seed) for seed in range(3)]
    return publish(made_up, first, second, others=plain)


def test_a_report_has_the_winners_alone_as_one_model_with_their_settings_and_budget(db, table):
    scores = table(db).set_index(["model", "regime"])
    assert scores["mean"].to_dict() == pytest.approx(
        {
            ("beta_vae (tuned)", "independent"): 0.51,
            ("beta_vae (tuned)", "correlated"): 0.31,
            ("vae", "independent"): 0.42,
        }
    )
    assert scores["drop"].max() == pytest.approx(0.2)
    report = disbench.report(db)
    assert report.tables["winners"].settings.tolist() == ["beta=10", "beta=90"]
    said = " ".join(report.notes())
    assert "the best of 4 trials of 1 seed by mig on balanced validation rows" in said
    assert "Not tuned: vae." in said
    assert "correlated: beta_vae (tuned): beta=90 is at the upper edge of [1,100]" in said
    assert "beta=10 is at" not in said


def test_trials_reach_a_table_only_when_asked_for(db):
    assert set(disbench.load_results(db).split) == {"test"}
    assert len(disbench.load_results(db, split="validation")) == 7


def test_tuning_gives_the_trials_and_counts_a_diverged_one_as_the_worst(db, table, bench):
    found = table(db, "--tuning", "--regime", "independent")
    assert found.beta.tolist() == [10, 3, 30, 50]
    assert found.state.tolist() == ["scored"] * 3 + ["diverged"]
    assert found.winner.tolist() == [True, False, False, False]
    assert found.expected_best[:2].tolist() == pytest.approx(
        [0.7, (7 * 0.9 + 5 * 0.7 + 4 * 0.6) / 16]
    )
    assert "1 diverged" in bench("report", "--db", db, "--tuning").words
    figures = disbench.report(db, tuning=True, regime="independent").figures
    assert [len(figure.axes) for figure in figures.values()] == [1, 1]


def test_against_remarks_on_a_baseline_that_was_not_tuned(db):
    remark = "beta_vae (tuned) was tuned and vae was not, which favours the first."
    for baseline in "vae", "beta_vae":
        assert remark in disbench.report(db, against=baseline).notes()


def test_an_earlier_winner_is_named_and_left_out(made_up, table):
    publish(made_up, search(made_up, {10: 0.2, 3: 0.1}, final=0.8))
    db = publish(made_up, search(made_up, {10: 0.2, 3: 0.1, 30: 0.3}))
    assert table(db)["mean"].tolist() == pytest.approx([0.51])
    assert "other winners, which are left out: beta_vae beta=10" in str(disbench.report(db).notes())


def test_the_two_kinds_of_validation_are_never_pooled(made_up, table):
    publish(made_up, search(made_up, {10: 0.2, 3: 0.1}), name="one")
    db = publish(made_up, search(made_up, {10: 0.4, 3: 0.6}, validation="biased", final=0.1))
    assert table(db).set_index("model")["mean"].to_dict() == pytest.approx(
        {
            "beta_vae (tuned) tune.validation=balanced": 0.51,
            "beta_vae (tuned) tune.validation=biased": 0.11,
        }
    )
    assert sorted(table(db, "--split", "validation")["mean"]) == [0.1, 0.2, 0.4, 0.6]
    baseline = "beta_vae tune.validation=biased"
    assert "were not tuned alike" in str(disbench.report(db, against=baseline).notes())


def test_trials_can_be_seen_before_there_is_a_winner(made_up, table):
    found, trials = search(made_up, {10: 0.2}, finish=False)
    late = replace(trials[0], params={"steps": 100, "beta": 3})
    found = replace(found, draws=[*found.draws, {"beta": 3}], trials=[*found.trials, [late.id]])
    db = publish(made_up, (found, [*trials, late]))
    assert table(db, "--tuning").state.tolist() == ["scored", "unfinished"]
    assert "have no winner yet" in str(disbench.report(db))


def test_a_summary_has_one_row_for_a_tuned_model_with_each_columns_winner(db):
    report = disbench.report(db, summary=True)
    found = report.tables["summary"].query("model == 'beta_vae (tuned)'")
    assert found.winner.tolist() == ["beta=10", "beta=90"]
    assert found["mean"].tolist() == pytest.approx([0.51, 0.31])
    (caption,) = (line for line in report.text("latex").splitlines() if "caption{" in line)
    assert "best of 4 trials of 1 seed by mig" in caption and "were not tuned" in caption
