"""`tune` from end to end: trials, the choice of winners, and their final runs."""

import json
import pickle
import shutil
from collections import defaultdict

import numpy as np
import pytest

import disbench
from disbench.base.errors import UsageError
from disbench.execution.backlog import find_backlog
from disbench.execution.jobs import make_jobs
from disbench.execution.training import train_job
from disbench.execution.tuning import Awaited, settled, with_finals
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import ingest, open_database
from disbench.study.load import load_study

BETA = {"name": "beta_vae", "beta": {"log_uniform": [0.1, 10]}}
TRAIN = {"steps": 6, "batch_size": 16, "precision": "float64"}
MEMBERS = 'SELECT run_id, "current" FROM study_runs ORDER BY 1'


def write(project, *models, tune=(), **changes):
    tune = {"trials": 3, "seeds": 2, "metric": "mig"} | dict(tune)
    project.write(*models or [BETA], tune=tune, train=TRAIN, **changes)


@pytest.fixture(scope="module")
def _tuned(make_project, tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("tuned"))
    write(project)
    project.run()
    return project


@pytest.fixture
def tuned(_tuned, project):
    shutil.copytree(_tuned.path, project.path, dirs_exist_ok=True)
    return project


def scores(project, split, metric="mig"):
    """By beta, and then by seed."""
    found = defaultdict(dict)
    query = "SELECT params, seed, value FROM results WHERE split = '{}' AND metric = '{}'"
    for params, seed, value in project.sql(query.format(split, metric)):
        found[json.loads(params)["beta"]][seed] = value
    return found


def test_the_best_mean_on_validation_rows_trains_on_the_studys_seeds_as_an_ordinary_run(_tuned):
    trials, finals = scores(_tuned, "validation"), scores(_tuned, "test")
    best = max(trials, key=lambda beta: sum(trials[beta].values()))
    assert len(trials) == 3
    assert list(finals) == [best]
    assert set(finals[best]) == {0, 1}
    assert all(len(seeds) == 2 and not seeds.keys() & {0, 1} for seeds in trials.values())
    assert not _tuned.sql("SELECT 1 FROM results GROUP BY run_id HAVING count(DISTINCT split) > 1")
    typed = load_study(_tuned.path / "study.yaml", None, [f"models.0.beta={best}", "tune=null"])
    tested = {i for (i,) in _tuned.sql("SELECT run_id FROM results WHERE split = 'test'")}
    assert tested == {run.id for run in typed.runs}


def test_no_trial_sees_a_test_row(_tuned):
    rows = defaultdict(set)
    for path in _tuned.files("codes-*"):
        with np.load(path) as file:
            rows[path.stem.rpartition("-")[2]].add(frozenset(file["rows"]))
    [test], [validation] = rows["test"], rows["validation"]
    assert test == set(disbench.load_split(_tuned.path / "study.yaml", split="test").rows)
    assert len(validation) == 120
    assert not test & validation


def test_showing_a_trial_names_the_flag_that_it_needs(_tuned):
    [(trial,), *_] = _tuned.sql("SELECT run_id FROM runs WHERE validation NOT NULL")
    with pytest.raises(UsageError, match="Add --split validation"):
        disbench.show(trial, _tuned.db)


def test_a_lower_score_wins_where_lower_is_better_and_no_trial_trains_again(tuned):
    before = tuned.files("checkpoint-*")
    write(tuned, tune={"metric": "reconstruction"})
    tuned.run()
    assert before.items() <= tuned.files("checkpoint-*").items()
    trials = scores(tuned, "validation", "reconstruction")
    finals = [run for run in tuned.runs() if run["seed"] < 2]
    assert min(trials, key=lambda b: sum(trials[b].values())) in [
        r["params"]["beta"] for r in finals
    ]


def test_a_finished_study_is_left_alone_and_more_trials_keep_the_earlier_ones(tuned):
    before, files = tuned.files("*.json"), sorted(tuned.folder.glob("studies/*"))
    assert "0 to train, 8 done" in tuned.run()
    assert (tuned.files("*.json"), sorted(tuned.folder.glob("studies/*"))) == (before, files)
    assert "4 to train, 6 done" in tuned.run("--set", "tune.trials=4", "--dry-run")


def test_a_worker_chooses_from_files_as_the_launcher_does_and_a_rebuild_finds_it(tuned, twin):
    study = load_study(tuned.path / "study.yaml")
    results = ResultsFolder.beside(twin.db)
    shutil.copytree(tuned.folder / "studies", results.path / "studies")
    waiting = [run for run in with_finals(study, None).runs if isinstance(run, Awaited)]
    work = find_backlog(None, waiting, study.wanted).work.values()
    [job] = pickle.loads(pickle.dumps(make_jobs(with_finals(study, None), results, work, 8)))
    for run in study.runs:
        assert "no winner yet" in settled(job)
        shutil.copytree(tuned.folder / "runs" / run.id, results.run(run.id).path)
    assert [state.state for state in twin.states()] == ["done"] * 6 + ["pending"] * 2
    tested = {i for (i,) in tuned.sql("SELECT run_id FROM results WHERE split = 'test'")}
    assert set(settled(job).run_ids) == tested
    ingest(open_database(twin.db))
    assert twin.sql(MEMBERS) == tuned.sql(MEMBERS)
    tuned.db.unlink()
    disbench.rebuild(tuned.db)
    assert twin.sql(MEMBERS) == tuned.sql(MEMBERS)


def test_trials_that_differ_in_floats_stack(project):
    write(project, BETA | {"lr": {"log_uniform": [1e-4, 1e-2]}})
    study = load_study(project.path / "study.yaml")
    work = find_backlog(None, study.runs, study.wanted).work.values()
    [job] = make_jobs(study, ResultsFolder.beside(project.db), work, 32)
    assert not train_job(job, "cpu", lambda: False).failed
    open_database(project.db)
    assert project.sql("SELECT stack_size FROM trainings") == [(6,)] * 6


def test_the_other_kind_of_validation_trains_no_trial_again(tuned):
    write(tuned, tune={"validation": "biased"})
    assert "reuse the weights of the same trials with balanced" in tuned.run()
    query = (
        "SELECT params, seed, seconds FROM runs JOIN trainings USING (run_id) WHERE validation ="
    )
    assert sorted(tuned.sql(f"{query} 'biased'")) == sorted(tuned.sql(f"{query} 'balanced'"))


def test_a_diverged_trial_loses_and_is_not_replaced(project):
    write(project, {"name": "vae", "lr": {"choice": [1e200, 1e-3]}}, tune={"trials": 2, "seeds": 1})
    assert "3 done, 1 diverged" in project.run()
    [(params,)] = project.sql("SELECT DISTINCT params FROM results WHERE split = 'test'")
    assert json.loads(params)["lr"] == 1e-3


def test_a_search_whose_trials_all_diverge_fails_with_the_cause(project):
    write(project, {"name": "vae", "lr": {"choice": [1e200]}}, tune={"trials": 1, "seeds": 1})
    assert "no trial has a mig on all its seeds" in project.run(status=1)


def test_a_failed_trial_holds_the_choice_back_until_it_is_mended(project):
    odd = {"name": "odd.py:Odd", "trouble": {"choice": ["raise", "none"]}}
    write(project, odd, tune={"trials": 2, "seeds": 1}, seeds=1)
    assert "no winner yet, since it still needs 1 run" in project.run(status=1)
    assert not project.sql("SELECT * FROM choices")
    (project.path / "mended").touch()
    assert "3 done" in project.run()


def test_deleting_brings_nothing_back_and_never_leaves_a_winner_without_its_trials(tuned):
    whole = tuned.sql(MEMBERS)
    [(trial,), *_] = tuned.sql("SELECT run_id FROM runs WHERE validation NOT NULL")
    [(final,), _] = tuned.sql("SELECT run_id FROM runs WHERE validation IS NULL")
    with pytest.raises(UsageError, match="while its search's winner stays"):
        disbench.delete(trial, tuned.db)
    disbench.delete(final, tuned.db)
    tuned.db.unlink()
    disbench.rebuild(tuned.db)
    assert tuned.sql(MEMBERS) == [row for row in whole if row[0] != final]
    disbench.delete(db=tuned.db, model="beta_vae")
    assert not tuned.sql("SELECT search_id FROM choices UNION SELECT search_id FROM searches")
    disbench.undo_delete(db=tuned.db)
    disbench.undo_delete(db=tuned.db)
    disbench.rename("dots", "spots", tuned.db)
    assert tuned.sql(MEMBERS) == whole
    assert [state.state for state in tuned.states()] == ["done"] * 8


@pytest.mark.parametrize("given", ["folder", "database alone"])
def test_a_search_survives_a_merge_and_the_bin(tuned, tmp_path, given):
    def told(db):
        return str(disbench.report(db, tuning=True))

    source = tuned.folder if given == "folder" else shutil.copy(tuned.db, tmp_path / "sent.db")
    disbench.merge(source, db := tmp_path / "merged.db")
    assert told(db) == told(tuned.db)
    disbench.delete(db=db, study="dots")
    db.unlink()
    assert disbench.status(db).empty
    disbench.undo_delete(db=db)
    db.unlink()
    assert told(db) == told(tuned.db)
