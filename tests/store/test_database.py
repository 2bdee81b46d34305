"""Opening, rebuilding, merging and pruning lose nothing."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import disbench
import disbench.store
from disbench.base.errors import UsageError
from disbench.store import schema
from disbench.store.ingest import open_database

RELEASE = Path(__file__).parents[1] / "fixtures" / "format-1"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def everything(db):
    tables = ("results", "runs", "trainings", "curves", "studies", "study_runs", "estimators")
    found = {table: set(sql(db, f"SELECT * FROM {table}")) for table in tables}
    found["runs"] = {row[:8] for row in found["runs"]}  # the columns of every release
    query = (
        "SELECT run_id, step, split, matrix, metric, reason FROM evaluations NATURAL JOIN scores"
    )
    return found | {"details": set(sql(db, query))}


@pytest.fixture
def db(made_up):
    for seed in range(2):
        scores, curves = {"mig": seed, "sap": "needs two latents"}, {"loss": [(100, seed)]}
        made_up.run(scores, seed=seed, curves=curves, called="Ours")
    return made_up.study()


def test_the_migrations_make_the_schema(tmp_path):
    scripts = ScriptDirectory(Path(disbench.store.__file__).parent / "migrations")
    assert scripts.get_current_head() == schema.REVISION
    with open_database(tmp_path / "a b?.db", create=True).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_an_old_database_is_upgraded_by_its_first_write_and_not_before(made_up, bench):
    db = Path(shutil.copy(RELEASE / "results.db", made_up.db))
    before = everything(db)
    for command in ["report", "--all"], ["export"], ["status", "--runs"], ["prune"]:
        bench(*command)
    assert db.read_bytes() == (RELEASE / "results.db").read_bytes()
    made_up.run({"mig": 1}, called="New")
    assert "New" in disbench.load_results(made_up.study()).model_label.str[:3].tolist()
    after = everything(db)
    assert sql(db, "SELECT DISTINCT kind, random FROM runs") == [("method", 1)]
    assert all(rows <= after[table] for table, rows in before.items())


def test_an_old_read_only_database_opens_beside_new_files(made_up, monkeypatch, caplog):
    made_up.run({"mig": 1}, called="New")
    expected = len(
        disbench.load_results(shutil.copy(RELEASE / "results.db", made_up.db.parent / "old.db"))
    )
    db = Path(shutil.copy(RELEASE / "results.db", made_up.study()))
    # File permissions would not bind root.
    connect, read_only = sqlite3.connect, {db: f"{db.as_uri()}?mode=ro"}
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, **more: connect(read_only.get(path, path), uri=True, **more),
    )
    assert len(disbench.load_results(db)) == expected
    assert "readonly" in caplog.text


@pytest.mark.parametrize("kind", ["text", "other database", "newer"])
def test_a_file_that_is_not_ours_is_refused_untouched(db, theirs, bench, kind):
    if kind == "newer":
        sql(db, "UPDATE alembic_version SET version_num = '9999'")
    else:
        db.write_text("notes" if kind == "text" else "")
    if kind == "other database":
        sql(db, "CREATE TABLE results (x)")
    theirs.run({"mig": 1}, seed=9)
    theirs.study()
    before = db.read_bytes(), set(db.parent.rglob("*"))
    words = "newer disbench" if kind == "newer" else "not a disbench database"
    with pytest.raises(UsageError, match=words):
        open_database(db, create=True)
    for options in [], ["--merge", theirs.db], ["--merge", db, "--db", theirs.db]:
        assert words in bench("rebuild", *options, status=2).words
    assert (db.read_bytes(), set(db.parent.rglob("*"))) == before


def test_a_result_file_from_a_newer_version_is_refused(db):
    path = next(db.parent.rglob("training.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    db.unlink()
    with pytest.raises(UsageError, match="newer disbench"):
        open_database(db)


def test_reading_writes_nothing(db, made_up, bench):
    before = db.read_bytes()
    assert "2 runs: 2 done" in bench("status").out
    shutil.rmtree(made_up.folder.path)
    assert "2 runs: 2 done" in bench("status").out
    assert db.read_bytes() == before
    assert not made_up.folder.path.exists()


def test_rebuild_gives_the_same_database_after_damage(db, bench):
    before = everything(db)
    db.write_bytes(db.read_bytes()[:5000])
    assert "`bench rebuild`" in bench("status", status=2).err
    assert "old database" in bench("rebuild").out
    assert everything(db) == before
    db.unlink()
    assert disbench.rebuild(db) is None
    assert everything(db) == before


@pytest.mark.parametrize("mishap", ["none", "deleted", "torn", "retrained", "renamed", "linked"])
def test_rebuild_loses_and_changes_no_score_and_keeps_a_backup(db, made_up, theirs, mishap):
    before, content, folder = (
        everything(db),
        db.read_bytes(),
        made_up.folder.run(made_up.runs[0].id),
    )
    if mishap in ("deleted", "retrained"):
        shutil.rmtree(folder.path)
    if mishap == "retrained":
        made_up.run({"mig": 0.5, "sap": 0.5}, host="other")
    if mishap == "torn":
        next(folder.path.glob("scores-*")).write_text("{")
    if mishap in ("renamed", "linked"):
        (theirs.folder.path / "runs").mkdir(parents=True)
        db.rename(theirs.db) if mishap == "renamed" else theirs.db.symlink_to(db)
        db = theirs.db
    assert disbench.rebuild(db).read_bytes() == content
    assert everything(db) == before
    assert db.is_symlink() == (mishap == "linked")
    assert set(disbench.load_results(db).model_label) == {"Ours"}


@pytest.mark.parametrize("given", ["folder", "both", "database"])
def test_merging_adds_runs_and_never_mixes_two_trainings(db, theirs, bench, given):
    theirs.run({"mig": 0.5, "irs": 0.5}, seed=1, host="other", curves={"kl": [(100, 1)]})
    new = theirs.run({"mig": 0.7}, model="gan", called="Theirs", curves={"loss": [(100, 1)]})
    theirs.study("elsewhere")
    source = theirs.folder.path if given == "folder" else theirs.db
    if given == "database":
        shutil.rmtree(theirs.folder.path)
    before, offered, content = everything(db), everything(theirs.db), theirs.db.read_bytes()
    words = bench("rebuild", "--merge", source).words
    assert "1 run copied" in words
    assert "1 run trained here too, and ours kept" in words
    after = everything(db)
    for table in "trainings", "curves", "details":
        assert after[table] == before[table] | {row for row in offered[table] if row[0] == new.id}
    assert theirs.db.read_bytes() == content

    assert disbench.merge(source, db) == {"already here": 1, "trained here too, and ours kept": 1}
    shutil.rmtree(theirs.db.parent)
    db.unlink()
    found = disbench.load_results(db)
    assert everything(db) == after
    assert sorted(zip(found.model_label, found.mig, strict=True)) == [
        ("Ours", 0),
        ("Ours", 1),
        ("Theirs", 0.7),
    ]


def test_a_lone_database_of_the_release_merges_whole(tmp_path):
    lone = Path(shutil.copy(RELEASE / "results.db", tmp_path / "emailed.db"))
    fates = disbench.merge(lone, tmp_path / "new.db")
    assert fates == {"copied without files": len(everything(lone)["trainings"])}
    assert everything(tmp_path / "new.db") == everything(lone)
    assert lone.read_bytes() == (RELEASE / "results.db").read_bytes()


@pytest.mark.parametrize("later", ["ours", "theirs"])
def test_after_a_merge_a_study_is_as_its_later_run_left_it(made_up, theirs, later):
    for side in (theirs, made_up) if later == "ours" else (made_up, theirs):
        name = "ours" if side is made_up else "theirs"
        side.run({"mig": 1}, seed=len(name), called=name)
        side.study(note=name)
    shutil.rmtree(theirs.folder.path)
    disbench.merge(theirs.db, made_up.db)
    assert disbench.load_results(made_up.db).model_label.tolist() == [later] * 2
    assert disbench.load_results(made_up.db, current=True).seed.tolist() == [len(later)]
    assert disbench.report(made_up.db).notes()[0] == later


def test_what_cannot_be_merged_is_refused(db, tmp_path, bench):
    (tmp_path / "cut.db").write_bytes(db.read_bytes()[:5000])
    for source, message in [("nowhere", "neither a database"), ("cut.db", "cut.db is damaged")]:
        assert message in bench("rebuild", "--merge", source, status=2).words


def test_merging_copies_checkpoints_and_codes(trained, tmp_path):
    db, ids = trained
    assert disbench.merge(db, tmp_path / "new.db") == {"copied": 2}
    ours, original = (disbench.load_model(ids["hfvae"], path) for path in (tmp_path / "new.db", db))
    assert all(map(lambda a, b: a.equal(b), ours.parameters(), original.parameters()))
    assert len(list(tmp_path.rglob("codes-*"))) == 2


def test_pruning_keeps_scores_and_new_metrics_still_run(tiny, bench):
    db = tiny.with_name("results.db")
    before = everything(db)
    assert "Would delete 2 checkpoints" in bench("prune", "--dry-run").out
    sizes = {path: path.stat().st_size for path in db.parent.rglob("checkpoint-10.*")}
    assert disbench.prune(db) == sizes
    assert {path.name for path in db.parent.rglob("checkpoint-*")} == {"checkpoint-80.safetensors"}
    bench("prune", "--keep", "none")
    assert not list(db.parent.rglob("checkpoint-*"))
    assert everything(db) == before
    found = disbench.run_study(
        tiny, db, overrides=["metrics={name: irs, quantile: 0.5}"], workers=1, quiet=True
    )
    assert found["irs[quantile=0.5]"].notna().tolist() == [True, True]
    assert everything(db)["trainings"] == before["trainings"]
