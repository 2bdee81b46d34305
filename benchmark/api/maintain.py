"""Looking after a database and its run folders."""

from pathlib import Path
from typing import Literal

import pandas as pd

from disbench.base.errors import UsageError
from disbench.base.paths import user_path
from disbench.launch.slurm import commands, ledger
from disbench.launch.status import stored_studies, study_states
from disbench.reports.likeness import last_uses, run_titles
from disbench.reports.output import AnyPath
from disbench.store import rebuild as store
from disbench.store.database import Database
from disbench.store.ingest import open_database
from disbench.store.labels import read_labels

_STATUS = ["study", "run_id", "state", "dataset", "regime", "model", "seed", "step", "steps"]
_STATUS += ["cause", "log", "job", "dataset_label", "regime_label", "model_label"]
_STATUS += ["dataset_params", "regime_params", "params"]


def status(db: AnyPath = "results.db", study: str | None = None) -> pd.DataFrame:
    """Return a table of how far each run of each study has come.

    `state` is done, running, queued, pending, diverged or failed, and `step` says how many of the
    run's `steps` are finished. `cause` and `log` explain a failure, and `job` is the run's Slurm
    job. The other columns hold the run's names and labels, and its settings as JSON text.
    """
    return status_of(open_database(db), study)


def status_of(database: Database, study: str | None = None) -> pd.DataFrame:
    rows = []
    for stored in stored_studies(database, study):
        states = study_states(database, stored)
        with database.reading() as connection:
            labels, last = read_labels(connection, [stored.name]), last_uses(connection)
        titles = run_titles([run for run, _ in states], labels, last)
        rows += [
            run.as_row()
            | {"study": stored.name, "steps": run.steps, **vars(now)}
            | {"job": now.task and now.task.job_id}
            | {f"{kind}_label": names[n] for kind, names in titles.items()}
            for n, (run, now) in enumerate(states)
        ]
    return pd.DataFrame(rows, columns=_STATUS)


def cancel(db: AnyPath = "results.db", study: str | None = None) -> list[str]:
    """Cancel a study's Slurm jobs, or all of this database's, and return their ids."""
    database = open_database(db)
    run_ids = {run.id for s in stored_studies(database, study) for run in s.runs + s.earlier}
    tasks = ledger.with_listings(ledger.submitted_tasks(database.folder, run_ids))
    if job_ids := [task.job_id for task in tasks if task.queued]:
        commands.cancel(job_ids)
    return job_ids


def rebuild(db: AnyPath = "results.db") -> Path | None:
    """Make the database again from its rows and the run folders. No stored score is lost.

    Returns:
        The path of the old database's backup, or None if there was no database.
    """
    return store.rebuild(user_path(db))


def prune(
    db: AnyPath = "results.db",
    study: str | None = None,
    *,
    keep: Literal["last", "none"] = "last",
    dry_run: bool = False,
) -> dict[Path, int]:
    """Delete the checkpoints of finished runs, and return the size in bytes of each deleted file.

    `keep="last"` spares each run's last checkpoint. Scores, curves and cached codes always stay.
    With `dry_run`, nothing is deleted.
    """
    if keep not in ("last", "none"):
        raise UsageError(f"keep must be 'last' or 'none', not {keep!r}.")
    database = open_database(db)
    sizes: dict[Path, int] = {}
    unfinished = {i for s in stored_studies(database) for i in s.backlog(database).work}
    for run in (run for s in stored_studies(database, study) for run in s.runs + s.earlier):
        folder = database.folder.run(run.id)
        if run.id not in unfinished and folder.training.exists() and not folder.is_locked():
            sizes |= {path: path.stat().st_size for path in folder.prunable(keep, run.steps)}
    for path in () if dry_run else sizes:
        path.unlink()
    return sizes
