"""A part of a database's rows: saving it as a database of its own, and removing it."""

import json
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from disbench.store.copying import copy_rows
from disbench.store.database import Database
from disbench.store.schema import metadata
from disbench.store.searches import remove_runs


@dataclass(frozen=True)
class Portion:
    runs: list[str]  # with all their results
    members: dict[str, list[str]]  # by study: places in it, also of runs that are not in `runs`
    studies: list[str]  # with their notes and labels

    def lost_by(self, study: str) -> set[str]:
        return {*self.runs, *self.members.get(study, ())}


_NAMING = """
CREATE TEMP TABLE its_runs AS SELECT value FROM json_each(:runs);
CREATE TEMP TABLE its_studies AS SELECT value FROM json_each(:studies);
CREATE TEMP TABLE its_members AS
    SELECT s.key AS study, r.value AS run_id FROM json_each(:members) s, json_each(s.value) r
"""
_SAVING = """
INSERT INTO studies (rowid, {studies}) SELECT rowid, * FROM whole.studies
    WHERE name IN its_studies OR name IN (SELECT study FROM its_members);
INSERT INTO labels SELECT * FROM whole.labels WHERE study IN (SELECT name FROM main.studies);
INSERT INTO searches SELECT * FROM whole.searches WHERE study IN (SELECT name FROM main.studies);
INSERT INTO choices SELECT * FROM whole.choices
    WHERE search_id IN (SELECT search_id FROM main.searches);
INSERT INTO runs (rowid, {runs}) SELECT rowid, * FROM whole.runs
    WHERE run_id IN its_runs OR run_id IN (SELECT run_id FROM its_members);
INSERT INTO study_runs SELECT * FROM whole.study_runs WHERE (study, run_id) IN its_members;
INSERT INTO trainings SELECT * FROM whole.trainings WHERE run_id IN its_runs;
INSERT INTO curves SELECT * FROM whole.curves WHERE run_id IN its_runs;
INSERT INTO estimators (rowid, {estimators}) SELECT rowid, * FROM whole.estimators
    WHERE estimator_id IN (SELECT estimator_id FROM whole.evaluations WHERE run_id IN its_runs);
INSERT INTO evaluations SELECT * FROM whole.evaluations WHERE run_id IN its_runs;
INSERT INTO scores SELECT * FROM whole.scores
    WHERE evaluation_id IN (SELECT evaluation_id FROM main.evaluations)
"""
_REORDERING = """
INSERT OR IGNORE INTO studies (rowid, {studies}) SELECT rowid, * FROM saved.studies;
INSERT OR IGNORE INTO runs (rowid, {runs}) SELECT rowid, * FROM saved.runs;
INSERT OR IGNORE INTO estimators (rowid, {estimators}) SELECT rowid, * FROM saved.estimators
"""
_REMOVING = """
DELETE FROM scores
    WHERE evaluation_id IN (SELECT evaluation_id FROM evaluations WHERE run_id IN its_runs);
DELETE FROM evaluations WHERE run_id IN its_runs;
DELETE FROM estimators WHERE estimator_id NOT IN (SELECT estimator_id FROM evaluations);
DELETE FROM curves WHERE run_id IN its_runs;
DELETE FROM trainings WHERE run_id IN its_runs;
DELETE FROM study_runs
    WHERE run_id IN its_runs OR study IN its_studies OR (study, run_id) IN its_members;
DELETE FROM runs WHERE run_id IN its_runs;
DELETE FROM labels WHERE study IN its_studies;
DELETE FROM searches WHERE study IN its_studies;
DELETE FROM files WHERE path LIKE 'choices/%'
    AND substr(path, 9, 16) NOT IN (SELECT search_id FROM choices);
DELETE FROM studies WHERE name IN its_studies;
DELETE FROM files WHERE path LIKE 'runs/%' AND substr(path, 6, 16) IN its_runs
"""


def _execute(connection: Connection, statements: str, portion: Portion | None = None) -> None:
    values = {key: json.dumps(value) for key, value in vars(portion).items()} if portion else {}
    columns = {name: ", ".join(table.c.keys()) for name, table in metadata.tables.items()}
    script = f"{_NAMING};{statements}" if portion else statements
    for statement in script.format(**columns).split(";"):
        connection.exec_driver_sql(statement, values)


def save(database: Database, portion: Portion, path: Path) -> None:
    with Database(path, create=True).writing() as connection:
        connection.exec_driver_sql("ATTACH ? AS whole", (str(database.readable),))
        _execute(connection, _SAVING, portion)


def remove(database: Database, portion: Portion) -> None:
    with database.writing() as connection:
        remove_runs(connection, portion.lost_by)
        _execute(connection, _REMOVING, portion)


def put_back(database: Database, path: Path) -> None:
    """The rows take their old places where those are free, so reports keep their order."""
    saved = Database(path)
    with database.writing() as connection:
        connection.exec_driver_sql("ATTACH ? AS saved", (str(saved.readable),))
        _execute(connection, _REORDERING)
    copy_rows(database, path)
