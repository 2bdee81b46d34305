"""Files that are gone, torn or moved: no score is lost, and exit 0 means that all exist."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kills import killed_after

import disbench
from disbench.execution import training
from disbench.execution.jobs import Job
from disbench.launch import workers
from disbench.store.folders import ResultsFolder
from disbench.study.options import Checkpoints

QUICK_TRANSLATION = {"name": "translation", "pairs": 2, "images": 4}


def tear(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_torn_files_are_named_and_their_work_is_redone(finished, capsys, caplog):
    scores = finished.scores()
    first, second = sorted(finished.folder.glob("runs/*"))
    for path in (
        first / "training.json",
        first / "checkpoint-20.safetensors",
        *second.glob("scores-*"),
    ):
        tear(path)
    assert not finished.run_here()  # the database still has it all
    assert finished.scores() == scores

    finished.db.unlink()
    assert not finished.run_here(workers=1)
    output = capsys.readouterr().out + caplog.text
    assert f"{first / 'training.json'} is damaged" in output
    assert f"{first / 'checkpoint-20.safetensors'} is damaged" in output
    assert finished.scores() == scores
    assert len(finished.files("*.damaged")) == 3
    assert finished.sql("SELECT count(*) FROM trainings") == [(2,)]


def test_torn_codes_are_made_again(finished):
    tear(next(iter(finished.files("codes-*"))))
    finished.write(metrics=["irs"])
    assert "codes-20-test.npz is damaged" in finished.run_here(workers=1)[0]
    assert not finished.run_here(workers=1)
    assert len(finished.scores()) == 6


@pytest.mark.parametrize(
    ("mishap", "metric", "words"),
    [
        (shutil.rmtree, "irs", "its files are not in {run}"),
        (lambda run: tear(run / "checkpoint-20.safetensors"), QUICK_TRANSLATION, "checkpoint-20"),
    ],
)
def test_a_score_that_lacks_its_files_fails_every_time(finished, mishap, metric, words):
    scores, run = finished.scores(), min(finished.folder.glob("runs/*"))
    mishap(run)
    finished.write(metrics=[metric])
    for _ in range(2):
        assert words.format(run=run) in finished.run(status=1)
    states = {found["run_id"]: found["state"] for found in finished.runs()}
    assert states.pop(run.name) == "failed"
    assert list(states.values()) == ["done"]
    assert f"unscorable  {run.name}" in finished.run("--dry-run")
    status = finished.here("status")
    assert "cannot be scored" in status
    assert "None" not in status and "takes up" not in status
    assert set(scores) < set(finished.scores())


def test_a_torn_training_record_does_not_stop_a_new_metric(finished):
    tear(min(finished.files("training.json")))
    finished.write(metrics=["irs"])
    finished.run()
    assert len(finished.scores()) == 6


def test_a_renamed_database_is_mended_as_the_message_says(finished):
    finished.db = finished.db.rename(finished.path / "new.db")
    finished.write(metrics=["irs"])
    assert "bench rebuild --merge OLD.db.runs" in finished.run("--db", "new.db", status=1)
    finished.here("rebuild", "--merge", "results.db.runs", "--db", "new.db")
    finished.run("--db", "new.db")
    assert len(finished.scores()) == 6


def test_a_link_to_a_database_finds_its_folder(finished):
    (finished.path / "link.db").symlink_to(finished.db)
    finished.write(metrics=["irs"])
    finished.run("--db", "link.db")
    assert len(finished.scores()) == 6
    assert not (finished.path / "link.db.runs").exists()


def test_a_database_that_is_deleted_during_a_run_comes_back(finished, monkeypatch):
    scores, train = finished.scores(), training.train_job
    monkeypatch.setattr(training, "train_job", lambda *args: finished.db.unlink() or train(*args))
    finished.write(seeds=3)
    finished.run()
    assert len(finished.scores()) == 6
    assert set(scores) < set(finished.scores())


def test_a_worker_that_is_killed_while_idle_is_replaced(project):
    worker = workers.Worker(None, 1, project.path / "stop")
    job = Job(ResultsFolder(project.folder), [], None, Checkpoints(), None)
    try:
        worker.submit(job, False).result()
        (pid,) = worker._pool._processes
        psutil.Process(pid).kill()
        project.wait_for(lambda: worker._pool._flags.broken)
        assert worker.submit(job, False).result().failed == {}
    finally:
        worker.close()


METRICS = ["mig", "reconstruction", "irs", QUICK_TRANSLATION]
EDITS = ["bin a run", "bin a study", "undo", "empty the bin", "rename a study"]
STEPS = st.one_of(
    st.tuples(st.sampled_from(["run", "kill"]), st.integers(0, 23)),
    st.tuples(st.sampled_from(["delete", "tear", "delete folder"]), st.integers(0, 23)),
    st.tuples(st.sampled_from(["rename", "merge", "merge alone", "rebuild"]), st.just(0)),
    st.tuples(st.sampled_from(EDITS), st.integers(0, 23)),
)


def stored(db):
    with closing(sqlite3.connect(db)) as connection:
        return set(connection.execute("SELECT run_id, seed, step, metric, value FROM results"))


@settings(max_examples=12)
@given(steps=st.lists(STEPS, min_size=4, max_size=8))
@example([("bin a run", 3), ("rename a study", 2), ("rebuild", 0), ("undo", 1), ("undo", 23)])
@example([("merge alone", 0), ("bin a study", 4), ("rebuild", 0), ("empty the bin", 1)])
def test_no_sequence_of_mishaps_loses_a_score_or_hides_a_gap(_finished, make_project, steps):
    with tempfile.TemporaryDirectory() as scratch:
        project = make_project(Path(scratch))
        shutil.copytree(_finished.path, project.path, dirs_exist_ok=True)
        db, before, binned = project.db, stored(project.db), set()
        for turn, (action, n) in enumerate([*steps, ("run", 23)]):
            folder = Path(f"{db}.runs")
            files = sorted(path for path in folder.rglob("*.*") if path.is_file())
            if action in ("run", "kill"):
                seeds, metrics = 2 + n % 2, METRICS[: 1 + n // 2 % 4]
                project.write(seeds=seeds, metrics=metrics, checkpoints={"at": [10]})
                project.db = db
                if ran_well(project, writes=n // 3 if action == "kill" else None):
                    names = [m if isinstance(m, str) else m["name"] for m in metrics]
                    wanted = {(seed, name) for seed in range(seeds) for name in names}
                    assert wanted <= {(row[1], row[3]) for row in stored(db)}
            elif action in ("delete", "tear") and files:
                (tear if action == "tear" else Path.unlink)(files[n * len(files) // 24])
            elif action == "delete folder" and (runs := sorted(folder.glob("runs/*"))):
                shutil.rmtree(runs[n % len(runs)])
            elif action == "rename":
                db = db.rename(db.with_name(f"renamed-{turn}.db"))
            elif action == "merge":
                disbench.merge(_finished.folder, db)
            elif action == "merge alone":
                disbench.merge(shutil.copy(_finished.db, project.path / "emailed.db"), db)
            elif action == "rebuild" and folder.exists():
                disbench.rebuild(db)
                assert not binned & {row[0] for row in stored(db)}
            elif action in EDITS:
                gone = edited(db, action, n)
                before, binned = {row for row in before if row[0] not in gone}, binned | gone
            if action in ("run", "kill", "merge", "merge alone", "undo", "rename"):
                binned = set()  # these may bring them back
            assert before <= stored(db)
            before = stored(db)


def ran_well(project, writes):
    """Whether a run ends without failure. It is killed once it has published `writes` files."""
    with killed_after(writes, [(Path, "replace")]):
        return not project.run_here(workers=1, quiet=True)
    return False


def edited(db, action, n):
    """Make an edit, which is killed after `n` changes. Gives the runs that it took, of its own."""
    runs = disbench.status(db)
    if runs.empty and action in ("bin a run", "bin a study", "rename a study"):
        return set()
    run = None if runs.empty else runs.iloc[n % len(runs)]
    named = set()
    with suppress(disbench.UsageError), killed_after(n):  # not every undo is possible
        if action == "bin a run":
            named = {run.run_id}
            disbench.delete(run.run_id, db)
        elif action == "bin a study":
            named = set(disbench.delete(db=db, study=run.study, dry_run=True).runs)
            disbench.delete(db=db, study=run.study)
        elif action == "rename a study":
            disbench.rename(run.study, f"{run.study} again", db)
        else:
            (disbench.undo_delete if action == "undo" else disbench.empty_bin)(db=db)
    left = named & set(disbench.status(db).run_id)
    assert left in (set(), named)
    return named - left
