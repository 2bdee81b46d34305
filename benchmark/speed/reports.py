"""How `bench report --spearman` scales: `python -m disbench.speed.reports [RUNS ...]`.

It compares the report's CPU time, start-up aside, with that of reading the `results` view into
pandas twice. The databases are made up, in the shape of the study of Locatello et al. (2019).
"""

import contextlib
import json
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from disbench.api import results
from disbench.spec import Estimator, RunSpec, to_json
from disbench.store.database import Database

SCORES = 20
_SETTINGS = list(product(range(7), range(6), (1, 2, 4, 6, 8, 16)))  # data set, model, β
_REPEATS = 3


def make_database(path: Path, count: int) -> None:
    """`count` runs with `SCORES` correlated scores each, of which 1% are skipped."""
    data = {"fingerprint": "made-up", "resolution": 64, "test_size": 50000, "train_size": 200000}
    params = {"architecture": "conv", "batch_size": 64, "latents": 10, "lr": 1e-4, "steps": 300000}
    runs = [
        RunSpec(f"data{d}", data, "independent", {}, f"model{m}", params | {"beta": beta}, seed)
        for i in range(count)
        for seed, setting in [divmod(i, len(_SETTINGS))]
        for d, m, beta in [_SETTINGS[setting]]
    ]
    estimators = [Estimator(f"metric{k}", {"bins": 20}, "1") for k in range(SCORES)]
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(count, 1)) + rng.normal(size=(count, SCORES))).ravel().tolist()
    skipped = rng.random(len(values)) < 0.01
    pairs = list(product(runs, estimators))
    tables: dict[str, list[tuple]] = {
        "studies": [("made_up", "", "", None)],
        "runs": [tuple(run.as_row().values()) for run in runs],
        "study_runs": [("made_up", run.id, True) for run in runs],
        "trainings": [
            (run.id, "trained", run.steps, *[None] * 7, "", "{}", "[]", "[]", "{}", "{}")
            for run in runs
        ],
        "estimators": [
            (e.key, e.name, to_json(e.params), e.version, json.dumps({e.name: "higher"}))
            for e in estimators
        ],
        "evaluations": [
            (i, run.id, run.steps, "test", e.key, *[None] * 4) for i, (run, e) in enumerate(pairs)
        ],
        "scores": [
            (i, e.name, *((None, "made up") if skipped[i] else (values[i], None)))
            for i, (_, e) in enumerate(pairs)
        ],
    }
    with Database(path, create=True).writing() as connection:
        for table, rows in tables.items():
            marks = ", ".join("?" * len(rows[0]))
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", rows)


def add_run_folders(path: Path) -> None:
    """Empty stand-ins for result files that are already ingested. Every command lists them."""
    database = Database(path)
    with database.writing() as connection:
        run_ids = connection.exec_driver_sql("SELECT run_id FROM runs").scalars()
        names = [f"runs/{i}/{name}" for i in run_ids for name in ("training.json", "scores-.json")]
        connection.exec_driver_sql("INSERT INTO files VALUES (?)", [(name,) for name in names])
    for name in names:
        (database.folder.path / name).parent.mkdir(parents=True, exist_ok=True)
        (database.folder.path / name).touch()


def report(path: Path) -> None:
    results.report(path, spearman=True).text("text", 100)


def read_twice(path: Path) -> None:
    for _ in range(2):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            pd.read_sql("SELECT * FROM results", connection)


def cpu_seconds(work: Callable[[Path], None], path: Path) -> float:
    """The least of a few tries, so that the first one's imports do not count."""
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        work(path)
        times.append(time.process_time() - start)
    return min(times)


def main(counts: list[int]) -> None:
    seconds = {}
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "results.db"
            make_database(path, count)
            seconds[count] = [cpu_seconds(read_twice, path), cpu_seconds(report, path)]
            add_run_folders(path)
            seconds[count].append(cpu_seconds(report, path))
    table = pd.DataFrame(seconds, ["read twice", "report", "report, with run folders"])
    table["last / first"] = table[counts[-1]] / table[counts[0]]
    print(table.rename_axis(columns="CPU seconds, by runs").round(2))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [12_600, 126_000])
