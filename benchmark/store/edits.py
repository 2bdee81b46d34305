"""Deleting, undoing that and renaming: the only changes to what is stored.

Each changes many files and the database, so it is first written to `editing.json`. Every step can
be repeated, and whoever opens the database next finishes an edit that was cut short. Until the
bin is emptied, a deletion's files and rows are in `bin/TIME/`, laid out as a results folder.
"""

import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import Timeout
from sqlalchemy import delete, select, update

from disbench.base import locks
from disbench.base.errors import StorageError, UsageError
from disbench.spec import Params, digest
from disbench.store import portions, schema
from disbench.store.database import Database
from disbench.store.files import names_in, publish_json, read_json
from disbench.store.folders import ResultsFolder
from disbench.store.portions import Portion
from disbench.store.records import DamagedRecord, StudyRecord, read_record
from disbench.store.searches import read_winners, without

_PENDING, _DELETION, _ROWS = "editing.json", "deletion.json", "rows.db"


@contextmanager
def editing(database: Database) -> Iterator[None]:
    """Keep other edits and new launches out. The functions that make an edit need this."""
    with ExitStack() as held:
        try:
            database.folder.path.mkdir(exist_ok=True)
            held.enter_context(locks.locked(database.folder.path / "lock"))
            _carry_out(database)
        except OSError as error:
            raise StorageError(f"cannot change {database.folder.path}: {error}") from error
        yield


def finish(database: Database) -> None:
    """Finish an edit that was cut short, or wait for one that is under way."""
    if not database.private and (database.folder.path / _PENDING).exists():
        with editing(database):
            pass


@contextmanager
def launching(database: Database, study: str) -> Iterator[None]:
    """Show that a `bench run` is at work: the runs that wait for its workers hold no lock."""
    mark = database.folder.path / "launchers" / f"{digest(study)}-{uuid.uuid4().hex}"
    with editing(database):
        mark.parent.mkdir(exist_ok=True)
        lock = locks.acquire(mark)
    try:
        yield
    finally:
        lock.release()
        mark.unlink(missing_ok=True)


def is_launching(results: ResultsFolder, study: str) -> bool:
    for mark in results.path.glob(f"launchers/{digest(study)}-*"):
        try:
            locks.acquire(mark, 0).release()
        except Timeout:
            return True
    return False


# The bin


def _entry(results: ResultsFolder, name: str) -> ResultsFolder:
    return ResultsFolder(results.path / "bin" / name)


def binned(results: ResultsFolder) -> dict[Path, Params]:
    """Each deletion's folder and record, oldest first."""
    folders = (_entry(results, name).path for name in names_in(results.path / "bin"))
    return {path: record for path in folders if (record := read_json(path / _DELETION))}


def binned_studies(results: ResultsFolder) -> set[str]:
    names: set[str] = set()
    for path in binned(results):
        with suppress(UsageError), Database(path / _ROWS).reading() as connection:
            names.update(connection.scalars(select(schema.studies.c.name)))
    return names


def empty_bin(results: ResultsFolder) -> None:
    for path in binned(results):
        (path / _DELETION).unlink()  # so that what is half gone cannot be brought back
    with suppress(FileNotFoundError):
        shutil.rmtree(results.path / "bin")


# Making an edit


def move_to_bin(database: Database, portion: Portion, summary: Params) -> None:
    name = str(time.time_ns())
    portions.save(database, portion, _entry(database.folder, name).path / _ROWS)
    _make(database, {"delete": name, "portion": asdict(portion), "summary": summary})


def undo(database: Database, entry: Path) -> None:
    _make(database, {"undo": entry.name})


def rename(database: Database, old: str, new: str) -> None:
    _make(database, {"rename": [old, new]})


def _make(database: Database, edit: Params) -> None:
    publish_json(database.folder.path / _PENDING, edit)
    _carry_out(database)


def _carry_out(database: Database) -> None:
    pending = database.folder.path / _PENDING
    match read_json(pending):
        case {"delete": name, "portion": portion}:
            entry = _entry(database.folder, name)
            _delete(database, Portion(**portion), entry)
            _move(pending, entry.path / _DELETION)
        case {"undo": name}:
            _undo(database, _entry(database.folder, name))
        case {"rename": [old, new]}:
            _rename(database, old, new)
    pending.unlink(missing_ok=True)


def _move(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def _study_records(results: ResultsFolder) -> Iterator[tuple[str, StudyRecord]]:
    for name in results.study_files():
        with suppress(DamagedRecord):
            if isinstance(record := read_record(results.path / name), StudyRecord):
                yield name, record


def _change_copies(paths: list[Path], change: Callable[[Database], None]) -> None:
    for path in paths:
        with suppress(UsageError):  # one that cannot be read brings nothing back
            change(Database(path))


def _delete(database: Database, portion: Portion, entry: ResultsFolder) -> None:
    results = database.folder
    for run_id in portion.runs:
        _move(results.run(run_id).path, entry.run(run_id).path)
    with database.reading() as connection:
        winners = read_winners(connection)
    for name, record in _study_records(results):
        gone = portion.lost_by(record.name)
        for search in (s for s in record.searches if set(s.run_ids) & set(portion.runs)):
            _move(results.choice(search.id), entry.choice(search.id))
        left = [s for old in record.searches if (s := without(old, winners.get(old.id), gone))]
        if record.name in portion.studies:
            _move(results.path / name, entry.path / name)
        elif left != record.searches or any(run.id in gone for run in record.runs):
            record.runs, record.searches = [r for r in record.runs if r.id not in gone], left
            record.publish(results.path / name)
    merged = [results.path / name for name in results.merged_files()]
    _change_copies(merged, lambda copy: portions.remove(copy, portion))
    with database.writing() as connection:
        connection.execute(delete(schema.files).where(schema.files.c.path.in_(entry.study_files())))
    portions.remove(database, portion)


def _undo(database: Database, entry: ResultsFolder) -> None:
    """The rows stay as a merged database, since the studies' records no longer name them."""
    results, rows = database.folder, entry.path / _ROWS
    for run_id in entry.run_ids():
        with suppress(FileNotFoundError):
            shutil.rmtree(results.run(run_id).path)  # a lock or a log: one with more is refused
        _move(entry.run(run_id).path, results.run(run_id).path)
    for name in entry.choice_files() + entry.study_files():
        _move(entry.path / name, results.path / name)
    with suppress(UsageError):  # they have been moved already
        portions.put_back(database, rows)
    _move(rows, results.path / "merged" / f"{entry.path.name}.db")
    with suppress(FileNotFoundError):
        shutil.rmtree(entry.path)


def _rename(database: Database, old: str, new: str) -> None:
    def in_rows(rows: Database) -> None:
        with rows.writing() as connection:
            connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
            named = [t.c.study for t in schema.metadata.tables.values() if "study" in t.c]
            for column in schema.studies.c.name, *named:
                connection.execute(update(column.table).where(column == old).values({column: new}))

    results, entries = database.folder, list(binned(database.folder))
    for folder in results, *map(ResultsFolder, entries):
        for name, record in _study_records(folder):
            if record.name == old:
                record.model_copy(update={"name": new}).publish(folder.path / name)
    merged = [results.path / name for name in results.merged_files()]
    _change_copies([*merged, *(entry / _ROWS for entry in entries)], in_rows)
    in_rows(database)
