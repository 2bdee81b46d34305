"""Copying another database's rows into this one. What this one holds already stays."""

from pathlib import Path

from disbench.store.database import Database
from disbench.store.upgrades import OUTDATED

# Two trainings of one run differ by rounding, so their results are never mixed.
_STATEMENTS = f"""
CREATE TEMP TABLE unlike AS
    SELECT run_id FROM theirs.trainings t JOIN main.trainings o USING (run_id)
    WHERE t.status != 'external'
        AND (t.finished_at, t.host, t.seconds) IS NOT (o.finished_at, o.host, o.seconds);
INSERT OR IGNORE INTO runs SELECT * FROM theirs.runs ORDER BY rowid;
INSERT OR IGNORE INTO estimators SELECT * FROM theirs.estimators ORDER BY rowid;
INSERT OR IGNORE INTO trainings SELECT * FROM theirs.trainings;
INSERT OR IGNORE INTO curves SELECT * FROM theirs.curves WHERE run_id NOT IN unlike;
CREATE TEMP TABLE redone AS
    SELECT o.evaluation_id FROM main.scores JOIN main.evaluations o USING (evaluation_id)
    JOIN theirs.evaluations USING (run_id, step, split, estimator_id)
    WHERE {OUTDATED} AND run_id NOT IN unlike;
DELETE FROM scores WHERE evaluation_id IN redone;
DELETE FROM evaluations WHERE evaluation_id IN redone;
INSERT OR IGNORE INTO evaluations
    SELECT NULL, run_id, step, split, estimator_id, seconds, matrix, per_factor, warnings
    FROM theirs.evaluations
    WHERE run_id NOT IN unlike AND evaluation_id IN (SELECT evaluation_id FROM theirs.scores);
INSERT OR IGNORE INTO scores
    SELECT o.evaluation_id, metric, value, reason
    FROM theirs.scores JOIN theirs.evaluations USING (evaluation_id)
    JOIN main.evaluations o USING (run_id, step, split, estimator_id)
    WHERE run_id NOT IN unlike;
UPDATE study_runs SET "current" = 0 WHERE study IN (
    SELECT name FROM theirs.studies t JOIN main.studies o USING (name) WHERE t.file > o.file);
INSERT INTO studies SELECT * FROM theirs.studies WHERE true ON CONFLICT (name) DO UPDATE
    SET (note, file, wanted) = (excluded.note, excluded.file, excluded.wanted)
    WHERE excluded.file > file;
INSERT INTO study_runs
    SELECT study, run_id, "current" AND t.file = o.file FROM theirs.study_runs
    JOIN theirs.studies t ON t.name = study JOIN main.studies o ON o.name = study WHERE true
    ON CONFLICT (study, run_id) DO UPDATE SET "current" = "current" OR excluded."current";
INSERT OR IGNORE INTO choices SELECT * FROM theirs.choices;
INSERT INTO searches SELECT * FROM theirs.searches WHERE true ON CONFLICT (study, search_id)
    DO UPDATE SET (definition, file) = (excluded.definition, excluded.file)
    WHERE excluded.file >= file;
INSERT INTO labels SELECT * FROM theirs.labels WHERE true
    ON CONFLICT (study, kind, name, params) DO UPDATE
    SET (label, file) = (excluded.label, excluded.file) WHERE excluded.file > file
"""


def copy_rows(database: Database, source: Path) -> None:
    theirs = Database(source)
    with database.writing() as connection:
        connection.exec_driver_sql("ATTACH ? AS theirs", (str(theirs.readable),))
        for statement in _STATEMENTS.split(";"):
            connection.exec_driver_sql(statement)
