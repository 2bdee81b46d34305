"""Copying new result files into the database. Doing it twice, or at once, changes nothing."""

import json
import logging
import os
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, delete, func, select, update
from sqlalchemy.dialects.sqlite import insert

from disbench.base.errors import StorageError, UsageError
from disbench.spec import RunSpec, to_json
from disbench.store import edits, schema
from disbench.store.copying import copy_rows
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.records import (
    AnyRecord,
    ChoiceRecord,
    DamagedRecord,
    EvaluationRecord,
    ScoresRecord,
    StudyRecord,
    TrainingRecord,
    read_record,
)
from disbench.store.searches import read_searches, store_searches
from disbench.store.upgrades import EvaluationKey, is_outdated, outdated_skips

logger = logging.getLogger("disbench")
_BATCH = 500  # files per transaction, so that readers never wait long


def open_database(path: str | os.PathLike[str], *, create: bool = False) -> Database:
    """The database, with whatever workers have published since it was last opened.

    With nothing new, the file is not written to.
    """
    database = Database(path, create=create)
    try:
        ingest(database)
    except StorageError as error:
        if create:
            raise
        logger.warning("showing what the database already holds, because: %s", error)
    return database


def open_if_present(path: Path) -> Database | None:
    """For a command that must not create a database."""
    present = path.exists() or ResultsFolder.beside(path).path.is_dir()
    return open_database(path) if present else None


def ingest(database: Database, run_ids: list[str] | None = None) -> None:
    """Read the files that are new, in the folders of `run_ids` or in all."""
    if not database.path.exists() and database.folder.path.is_dir():
        logger.warning("%s was deleted, and is made again from the run folders.", database.path)
        database.upgrade()
        run_ids = None
    edits.finish(database)
    folder, path = database.folder, schema.files.c.path
    merged = folder.merged_files() if run_ids is None else []
    found = folder.choice_files() + folder.study_files() + folder.result_files(run_ids) + merged
    query = select(path).where(path.in_(found)) if len(found) <= _BATCH else select(path)
    with database.reading() as connection:
        known = set(connection.scalars(query))
    new = [name for name in found if name not in known and name not in merged]
    for start in range(0, len(new), _BATCH):
        records: dict[str, AnyRecord] = {}
        for name in new[start : start + _BATCH]:
            try:
                records[name] = read_record(folder.path / name)
            except DamagedRecord as error:
                logger.warning("%s, and was skipped. `bench run` does that work again.", error)
            except PermissionError as error:
                logger.warning("%s was skipped: %s.", error.filename, error.strerror)
            except FileNotFoundError:
                continue  # a worker has just set it aside
        if records:
            with database.writing() as connection:
                # Meanwhile another command may have read them, and then deleted or changed them.
                taken = set(connection.scalars(select(path).where(path.in_(list(records)))))
                left = (n for n in records if n not in taken and (folder.path / n).exists())
                _store(connection, {name: records[name] for name in left})
    for name in (name for name in merged if name not in known):
        try:
            copy_rows(database, folder.path / name)
        except UsageError:
            logger.warning("%s cannot be read, and was skipped.", folder.path / name)
            continue
        with database.writing() as connection:
            _add(connection, schema.files, [{"path": name}])


def _add(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows that are not there yet. What was stored first stays."""
    if rows:
        connection.execute(insert(table).on_conflict_do_nothing(), rows)


def _add_runs(connection: Connection, runs: list[RunSpec]) -> None:
    statement = insert(schema.runs)
    known = {"random": func.coalesce(schema.runs.c.random, statement.excluded.random)}
    if rows := [run.as_row() for run in runs]:
        connection.execute(statement.on_conflict_do_update(["run_id"], set_=known), rows)


def _store(connection: Connection, records: dict[str, AnyRecord]) -> None:
    # Studies come first, so runs keep their order, and models their colours, through a rebuild.
    choices = [r for r in records.values() if isinstance(r, ChoiceRecord)]
    others = [r for r in records.values() if not isinstance(r, ChoiceRecord)]
    named = (r.runs if isinstance(r, StudyRecord) else [r.run] for r in others)
    _add_runs(connection, [run for runs in named for run in runs])
    rows = [{"search_id": record.search, "winner": record.winner.id} for record in choices]
    _add(connection, schema.choices, rows)
    if choices:
        _add_finals(connection)
    for name, record in records.items():
        if isinstance(record, TrainingRecord):
            _store_training(connection, record)
        elif isinstance(record, StudyRecord):
            _store_study(connection, name, record)
    _store_scores(connection, [r for r in records.values() if isinstance(r, ScoresRecord)])
    _add(connection, schema.files, [{"path": name} for name in records])


def _store_study(connection: Connection, file: str, record: StudyRecord) -> None:
    """A study keeps every run that it ever named. Those of its latest record are `current`."""
    studies, members, name = schema.studies, schema.study_runs, record.name
    _add(connection, studies, [{"name": name, "note": "", "file": ""}])
    rows = [{"study": name, "run_id": run.id, "current": False} for run in record.runs]
    latest = connection.scalar(select(studies.c.file).where(studies.c.name == name)) or ""
    if record.wanted is not None and file > latest:
        changes = {"note": record.note, "file": file, "wanted": to_json(record.wanted.as_dict())}
        connection.execute(update(studies).where(studies.c.name == name).values(changes))
        earlier = connection.scalars(select(members.c.run_id).where(members.c.study == name)).all()
        connection.execute(delete(members).where(members.c.study == name))
        rows = [row | {"current": True} for row in rows]
        rows += [{"study": name, "run_id": run_id, "current": False} for run_id in earlier]
    _add(connection, members, rows)
    if record.searches:
        store_searches(connection, name, file, record.searches)
        _add_finals(connection)
    if record.labels:
        keys, c = ("study", "kind", "name", "params"), schema.labels.c
        statement = insert(schema.labels).values(file=file)
        newer = {"label": statement.excluded.label, "file": file}
        connection.execute(
            statement.on_conflict_do_update(keys, set_=newer, where=c.file < file),
            [dict(zip(keys, (name, *key), strict=True), label=text) for key, text in record.labels],
        )


def _add_finals(connection: Connection) -> None:
    """A winner's final runs join every study that has its search."""
    found = [(stored, run) for stored in read_searches(connection) for run in stored.finals]
    _add_runs(connection, [run for _, run in found])
    statement = insert(schema.study_runs)
    either = {"current": schema.study_runs.c.current | statement.excluded.current}
    if rows := [{"study": s.study, "run_id": run.id, "current": s.current} for s, run in found]:
        connection.execute(statement.on_conflict_do_update(["study", "run_id"], set_=either), rows)


def _store_training(connection: Connection, record: TrainingRecord) -> None:
    run_id = record.run.id
    values = dict(record) | {"run_id": run_id, "finished_at": record.written_at}
    row = {column.name: values[column.name] for column in schema.trainings.columns}
    row = {key: to_json(v) if isinstance(v, dict | list) else v for key, v in row.items()}
    _add(connection, schema.trainings, [row])
    curves = [
        {
            "run_id": run_id,
            "term": term,
            "points": to_json([(step, float(f"{value:.6g}")) for step, value in points]),
        }
        for term, points in record.curves.items()
    ]
    _add(connection, schema.curves, curves)


def _store_scores(connection: Connection, records: list[ScoresRecord]) -> None:
    outcomes: dict[EvaluationKey, EvaluationRecord] = {}
    for record in records:
        for found in record.evaluations:
            key = (record.run.id, record.step, record.split, found.estimator.key)
            if key not in outcomes or is_outdated(outcomes[key].missing):
                outcomes[key] = found
    if not outcomes:
        return
    for key, number in outdated_skips(connection, [r.run.id for r in records]).items():
        for table in (schema.scores, schema.evaluations) if key in outcomes else ():
            connection.execute(delete(table).where(table.c.evaluation_id == number))
    estimators = [
        found.estimator.as_dict()
        | {"estimator_id": key, "params": to_json(found.estimator.params)}
        | {"directions": json.dumps(found.directions)}  # in order: the headline is first
        for key, found in {key[3]: found for key, found in outcomes.items()}.items()
    ]
    _add(connection, schema.estimators, estimators)
    evaluations = [
        dict(zip(("run_id", "step", "split", "estimator_id"), key, strict=True))
        | {"seconds": found.seconds}
        | {
            column: to_json(getattr(found, column)) if getattr(found, column) else None
            for column in ("matrix", "per_factor", "warnings")
        }
        for key, found in outcomes.items()
    ]
    c = schema.evaluations.c
    statement = insert(schema.evaluations).on_conflict_do_nothing()
    added = connection.execute(
        statement.returning(c.evaluation_id, c.run_id, c.step, c.split, c.estimator_id), evaluations
    )
    scores = [
        {
            "evaluation_id": row[0],
            "metric": metric,
            "value": found.values.get(metric),
            "reason": found.missing.get(metric),
        }
        for row in added.all()
        for found in [outcomes[row[1], row[2], row[3], row[4]]]
        for metric in found.directions
    ]
    _add(connection, schema.scores, scores)
