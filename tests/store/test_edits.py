"""Deleting, undoing and renaming take just what was named, last, and survive a kill anywhere."""

import io
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from kills import killed_after

import disbench
from disbench.launch.slurm import commands, ledger
from disbench.store import edits, ingest
from disbench.store.files import names_in
from disbench.store.ingest import open_database

RELEASE = Path(__file__).parents[1] / "fixtures" / "format-2"


def state(db):
    """All that the database says, once it is up to date."""
    tables = "results", "runs", "trainings", "curves", "studies", "study_runs", "estimators"
    with closing(sqlite3.connect(open_database(db).readable)) as connection:
        return {t: set(connection.execute(f"SELECT * FROM {t}")) for t in (*tables, "labels")}


def lasting(db):
    """`state`, which must be the same after a rebuild, and from the folders alone."""
    found = state(db)
    disbench.rebuild(db).unlink()
    assert state(db) == found
    db.unlink()
    assert state(db) == found
    return found


def places(db):
    runs = disbench.status(db)
    return sorted(zip(runs.study, runs.model, runs.seed, strict=True))


@pytest.fixture
def db(made_up, theirs):
    """`one` has vae and gan. `two` shares vae's seed 0, and has a run that came without files."""
    vae = [made_up.run({"mig": seed}, seed=seed, called="Mine", beta=1) for seed in (0, 1)]
    made_up.run({"mig": 0.5, "sap": 0.5}, model="gan", curves={"loss": [(100, 1)]})
    made_up.study("one")
    theirs.run({"mig": 0.7}, model="flow")
    shutil.rmtree(f"{theirs.study('two')}.runs")
    disbench.merge(theirs.db, made_up.db)
    return made_up.study("two", vae[:1])


ALL = [
    ("one", "gan", 0),
    ("one", "vae", 0),
    ("one", "vae", 1),
    ("two", "flow", 0),
    ("two", "vae", 0),
]


@pytest.mark.parametrize(
    ("named", "left"),
    [
        ({"study": "one"}, [3, 4]),
        ({"study": "two"}, [0, 1, 2]),
        ({"model": "Mine"}, [0, 3]),
        ({"model": ["flow", "gan"]}, [1, 2, 4]),
        ({"model": "vae beta=1", "study": "one"}, [0, 3, 4]),
    ],
)
def test_a_deletion_takes_what_is_named_for_good_and_can_be_undone(db, made_up, named, left):
    before, table, report = state(db), disbench.load_results(db), str(disbench.report(db))
    files = {path: path.read_bytes() for path in made_up.folder.path.glob("runs/*/*")}
    deletion = disbench.delete(db=db, **named)
    assert places(db) == [ALL[n] for n in left]
    assert set(deletion.runs) == set(table.run_id) - set(disbench.load_results(db).run_id)
    assert not set(deletion.runs) & set(made_up.folder.run_ids())
    assert disbench.undo_delete(db=db) == deletion
    assert disbench.load_results(db).equals(table)
    assert str(disbench.report(db)) == report
    assert {path: path.read_bytes() for path in files} == files
    assert lasting(db) == before
    disbench.delete(db=db, **named)
    lasting(db)
    assert places(db) == [ALL[n] for n in left]


SLOW = [pytest.param(edit, marks=pytest.mark.slow) for edit in ("study", "undo", "empty", "rename")]


@pytest.mark.parametrize("edit", ["model", *SLOW])
def test_a_kill_at_any_point_leaves_an_edit_whole_or_not_begun(db, tmp_path_factory, edit):
    if edit in ("undo", "empty", "rename"):
        disbench.delete(db=db, study="two", model="flow")
        disbench.delete(db=db, study="one")
    act = {
        "model": lambda db: disbench.delete(db=db, model=["vae", "flow"]),
        "study": lambda db: disbench.delete(db=db, study="one"),
        "undo": lambda db: disbench.undo_delete(db=db),
        "empty": disbench.empty_bin,
        "rename": lambda db: disbench.rename("two", "three", db),
    }[edit]
    outcomes, done = [], False
    for allowed in count():
        folder = shutil.copytree(db.parent, tmp_path_factory.mktemp("kill"), dirs_exist_ok=True)
        with killed_after(allowed):
            act(folder / db.name)
            done = True
        if allowed % 3 == 1:
            disbench.rebuild(folder / db.name)
        elif allowed % 3 == 2:
            (folder / db.name).unlink()
        outcomes.append((state(folder / db.name), names_in(folder / "results.db.runs/runs")))
        if edit != "empty" and outcomes[-1] != outcomes[0]:
            while disbench.list_bin(folder / db.name):
                disbench.undo_delete(db=folder / db.name)
            name = "three" if edit == "rename" else "two"
            assert places(folder / db.name) == [(s.replace("two", name), *r) for s, *r in ALL]
        if done:
            break
    assert allowed > 3
    assert outcomes[0][0] == state(db)
    assert (outcomes[0] == outcomes[-1]) == (edit == "empty")
    assert all(outcome in (outcomes[0], outcomes[-1]) for outcome in outcomes)


def test_the_command_says_what_would_go_and_asks(db, made_up, bench, monkeypatch):
    for answer, status in ("n\n", 0), ("", 2):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        words = bench("delete", "--study", "one", status=status).words
        assert "2 runs (0.0 MB) and the study one models: Mine (1), gan (1)" in words
        assert "kept for another study: 1 run" in words
    bench("delete", "--study", "one", "--dry-run", "--yes")
    assert places(db) == ALL
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "from: one (1), two (1)" in bench("delete", made_up.runs[0].id[:6]).words
    bench("delete", "--model", "gan", "--yes")
    assert "2. 20" in bench("delete", "--bin").out
    assert "Mine (1)" in bench("delete", "--undo", "1").out
    assert "Emptied the bin of 1 run" in bench("delete", "--empty-bin", "--yes").out
    assert "nothing to undo" in bench("delete", "--undo", status=2).err
    assert not list(made_up.folder.path.rglob(made_up.runs[2].id))
    assert places(db) == ALL[1:]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["delete", "--yes"], "name what to delete"),
        (["delete", "", "--yes"], "no run's id starts"),
        (["delete", "--study", "", "--yes"], "has no study ''"),
        (["delete", "--model", "flow", "--study", "one"], "no selected run has the model"),
        (["delete", "--study", "one", "--study", "two"], "one --study at a time"),
        (["delete", "--study", "one", "--empty-bin"], "each go alone"),
        (["rename", "on", "three"], "Did you mean 'one'"),
        (["rename", "one", "two"], "has a study 'two' already"),
        (["rename", "one", " "], "cannot name a study"),
    ],
)
def test_what_is_unclear_is_refused(db, bench, command, words):
    assert words in bench(*command, status=2).words
    assert places(db) == ALL


def test_running_runs_are_refused(db, made_up, monkeypatch):
    gan = made_up.runs[2].id
    lock = made_up.folder.run(gan).try_lock()
    with pytest.raises(disbench.UsageError, match=f"running: {gan}"):
        disbench.delete(db=db, study="one")
    lock.release()
    with edits.launching(open_database(db), "one"):
        for edit in (lambda: disbench.delete(gan, db), lambda: disbench.rename("one", "new", db)):
            with pytest.raises(disbench.UsageError, match="the study one is running"):
                edit()
        disbench.delete(db=db, study="two")
    ledger.record(made_up.folder.slurm / "job", "job", True, {"7": [gan]})
    queue = {("job", "7"): commands.Listing("PENDING", "gpu", "Priority")}
    monkeypatch.setattr(commands, "squeue", lambda users: queue)
    with pytest.raises(disbench.UsageError, match=r"queued in Slurm \(job 7\)"):
        disbench.delete(gan, db)
    assert places(db) == ALL[:3]


def test_a_reader_that_is_overtaken_by_a_deletion_brings_nothing_back(db, made_up, monkeypatch):
    made_up.score(made_up.runs[2], {"irs": 1})
    read = ingest.read_record

    def overtaken(path):
        monkeypatch.undo()
        record = read(path)
        disbench.delete(db=db, model="gan")
        return record

    monkeypatch.setattr(ingest, "read_record", overtaken)
    assert "gan" not in set(disbench.load_results(db).model)


def test_a_deleted_run_trains_again_and_is_never_mixed_with_the_old_one(finished):
    scores = finished.scores()
    disbench.delete(run := scores[0][0], finished.db)
    assert "1 to train, 1 done" in finished.run()
    assert finished.scores() == scores
    assert disbench.status(finished.db, "dots").state.tolist() == ["done", "done"]
    assert "--undo 1" in finished.here("delete", "--undo", status=2)
    disbench.delete(run, finished.db)
    disbench.undo_delete(1, finished.db)
    disbench.load_model(run, finished.db)


def test_a_new_name_lasts_and_the_old_one_is_free(db, made_up, bench):
    before = state(db)
    bench("rename", "two", "β's study")
    assert lasting(db) == {
        table: {tuple("β's study" if cell == "two" else cell for cell in row) for row in rows}
        for table, rows in before.items()
    }
    made_up.study("two", made_up.runs[:1])
    assert ("two", "vae", 0) in places(db)
    disbench.delete(db=db, study="one")
    assert "is in the bin" in bench("rename", "two", "one", status=2).words


@pytest.mark.parametrize("given", ["results.db", "results.db.runs"])
def test_merging_a_copy_takes_deleted_runs_in_again(db, tmp_path_factory, given):
    copy = shutil.copytree(db.parent, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
    disbench.delete(db=db, model=["gan", "flow"])
    disbench.merge(copy / given, db)
    assert places(db) == ALL
    disbench.delete(db=copy / db.name, model="vae")
    disbench.merge(copy / given, db)
    assert places(db) == ALL


def test_a_releases_results_can_be_renamed_deleted_and_brought_back(tmp_path):
    db = shutil.copytree(RELEASE, tmp_path / "release") / "results.db"
    before = disbench.load_results(db)
    study = before.study[0]
    disbench.rename(study, "new", db)
    disbench.delete(db=db, study="new")
    assert set(disbench.load_results(db).run_id) == set(before.run_id[before.study != study])
    disbench.undo_delete(db=db)
    disbench.rename("new", study, db)
    assert disbench.load_results(db).equals(before)
