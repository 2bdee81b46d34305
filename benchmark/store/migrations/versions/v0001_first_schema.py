"""The first schema, and the `results` view."""

from alembic import op

revision = "0001"
down_revision = None

_SCHEMA = """
CREATE TABLE studies (
    name TEXT NOT NULL PRIMARY KEY,
    note TEXT NOT NULL,
    file TEXT NOT NULL,
    wanted TEXT
);
CREATE TABLE runs (
    run_id TEXT NOT NULL PRIMARY KEY,
    dataset TEXT NOT NULL,
    dataset_params TEXT NOT NULL,
    regime TEXT NOT NULL,
    regime_params TEXT NOT NULL,
    model TEXT NOT NULL,
    params TEXT NOT NULL,
    seed INTEGER NOT NULL
);
CREATE TABLE study_runs (
    study TEXT NOT NULL REFERENCES studies (name),
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    "current" BOOLEAN NOT NULL,
    PRIMARY KEY (study, run_id)
);
CREATE INDEX ix_study_runs_run_id ON study_runs (run_id);
CREATE TABLE trainings (
    run_id TEXT NOT NULL PRIMARY KEY REFERENCES runs (run_id),
    status TEXT NOT NULL,
    step INTEGER NOT NULL,
    seconds FLOAT,
    stack_size INTEGER,
    device TEXT,
    precision TEXT,
    engine TEXT,
    host TEXT,
    git_commit TEXT,
    finished_at TEXT NOT NULL,
    versions TEXT NOT NULL,
    notes TEXT NOT NULL,
    factor_names TEXT NOT NULL,
    learned TEXT NOT NULL,
    data_summary TEXT NOT NULL
);
CREATE TABLE curves (
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    term TEXT NOT NULL,
    points TEXT NOT NULL,
    PRIMARY KEY (run_id, term)
);
CREATE TABLE estimators (
    estimator_id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    params TEXT NOT NULL,
    version TEXT NOT NULL,
    directions TEXT NOT NULL
);
CREATE TABLE evaluations (
    evaluation_id INTEGER NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    step INTEGER NOT NULL,
    split TEXT NOT NULL,
    estimator_id TEXT NOT NULL REFERENCES estimators (estimator_id),
    seconds FLOAT,
    matrix TEXT,
    per_factor TEXT,
    warnings TEXT,
    UNIQUE (run_id, step, split, estimator_id)
);
CREATE TABLE scores (
    evaluation_id INTEGER NOT NULL REFERENCES evaluations (evaluation_id),
    metric TEXT NOT NULL,
    value FLOAT,
    reason TEXT,
    PRIMARY KEY (evaluation_id, metric)
) WITHOUT ROWID;
CREATE TABLE files (path TEXT NOT NULL PRIMARY KEY) WITHOUT ROWID;
CREATE VIEW results AS
SELECT
    study_runs.study, runs.run_id, runs.dataset, runs.dataset_params, runs.regime,
    runs.regime_params, runs.model, runs.params, runs.seed, evaluations.step, evaluations.split,
    scores.metric, estimators.params AS metric_params, estimators.version AS metric_version,
    scores.value
FROM runs
LEFT JOIN study_runs USING (run_id)
JOIN evaluations USING (run_id)
JOIN estimators USING (estimator_id)
JOIN scores USING (evaluation_id)
WHERE scores.value IS NOT NULL
"""


def upgrade() -> None:
    for statement in _SCHEMA.split(";"):
        op.execute(statement)
