import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import disbench.store
from disbench.base.errors import UsageError
from disbench.store import schema
from disbench.store.ingest import open_database


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def test_the_migrations_make_the_schema(tmp_path):
    scripts = ScriptDirectory(Path(disbench.store.__file__).parent / "migrations")
    assert scripts.get_current_head() == schema.REVISION
    with open_database(tmp_path / "a b?.db", create=True).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@pytest.mark.parametrize("kind", ["text", "other database", "newer"])
def test_a_file_that_is_not_ours_is_refused_untouched(finished, kind):
    if kind == "newer":
        execute(finished.db, "UPDATE alembic_version SET version_num = '9999'")
    else:
        finished.db.write_text("notes" if kind == "text" else "")
    if kind == "other database":
        execute(finished.db, "CREATE TABLE results (x)")
    before = finished.db.read_bytes()
    words = "newer disbench" if kind == "newer" else "not a disbench database"
    with pytest.raises(UsageError, match=words):
        open_database(finished.db, create=True)
    assert words in finished.bench("rebuild", status=2)
    assert finished.db.read_bytes() == before


def test_a_result_file_from_a_newer_version_is_refused(finished):
    path = next(iter(finished.files("training.json")))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    finished.db.unlink()
    with pytest.raises(UsageError, match="newer disbench"):
        open_database(finished.db)


def test_reading_writes_nothing(finished):
    before = finished.db.read_bytes()
    assert "2 runs: 2 done" in finished.bench("status")
    shutil.rmtree(finished.folder)
    assert "2 runs: 2 done" in finished.bench("status")
    assert finished.db.read_bytes() == before
    assert not finished.folder.exists()


def everything(project):
    tables = ("results", "trainings", "curves", "studies", "study_runs", "estimators")
    return {table: sorted(project.sql(f"SELECT * FROM {table}")) for table in tables}


def test_rebuild_gives_the_same_database_after_damage(finished):
    before = everything(finished)
    assert "old database" not in finished.bench("rebuild")
    assert everything(finished) == before
    finished.db.write_bytes(finished.db.read_bytes()[:5000])
    assert "`bench rebuild`" in finished.bench("status", status=2)
    finished.bench("rebuild")
    assert everything(finished) == before


def test_rebuild_keeps_a_database_that_knows_more_than_the_folders(finished):
    before = finished.db.read_bytes()
    shutil.rmtree(next(finished.folder.glob("runs/*")))
    assert "old database" in finished.bench("rebuild")
    assert len(finished.scores()) == 2
    assert next(finished.path.glob("results.db.before-*")).read_bytes() == before


def test_merging_another_machines_runs(finished, twin):
    twin.write(seeds=[1, 2], name="elsewhere")
    twin.run()
    ours = finished.files("*")
    output = finished.bench("rebuild", "--merge", str(twin.folder))
    assert "1 run copied" in output
    assert "1 run trained here too, and ours kept" in output
    assert {p: t for p, t in ours.items() if p.name != "lock"}.items() < finished.files("*").items()
    assert set(twin.scores()) < set(finished.scores())
    assert finished.sql("SELECT count(*) FROM trainings") == [(3,)]


def test_pruning_keeps_scores_and_new_metrics_still_run(finished):
    scores = finished.scores()
    assert "Would delete 2 checkpoints" in finished.bench("prune", "--dry-run")
    finished.bench("prune")
    assert {path.name for path in finished.files("checkpoint-*")} == {"checkpoint-20.safetensors"}
    finished.bench("prune", "--keep", "none")
    finished.bench("rebuild")
    assert not finished.files("checkpoint-*")
    assert finished.scores() == scores
    finished.write(metrics=["irs"])
    assert "(0 to train, 2 to score only)" in finished.run()
    assert len(finished.scores()) == 6
