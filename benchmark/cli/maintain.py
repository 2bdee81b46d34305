"""`bench rebuild` and `bench prune`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from disbench.base.errors import plural
from disbench.cli.common import DEFAULT_DB, Db, StudyName


class Keep(StrEnum):
    LAST = "last"
    NONE = "none"


def rebuild(
    sources: Annotated[
        list[Path] | None,
        typer.Option("--merge", metavar="FOLDER", help="Another results.db.runs to take in first."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Make the database again from the run folders."""
    from disbench.store import rebuild as store
    from disbench.store.folders import ResultsFolder

    results = ResultsFolder.beside(db)
    for source in sources or []:
        store.stored_contents(db)  # refuses a foreign file before anything is copied beside it
        for fate, count in store.merge(source, results).items():
            typer.echo(f"{source}: {plural(count, 'run')} {fate}.")
    backup = store.rebuild(db)
    typer.echo(f"Rebuilt {db} from {plural(len(results.run_ids()), 'run folder')}.")
    if backup:
        typer.echo(f"The old database may hold results that the folders lack. It is now {backup}.")


def prune(
    study: StudyName = None,
    keep: Annotated[Keep, typer.Option(help="Which checkpoint of each run to keep.")] = Keep.LAST,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Delete finished runs' checkpoints. Scores, curves and cached codes stay."""
    from disbench.launch.status import stored_studies
    from disbench.store.ingest import open_database

    database = open_database(db)
    unfinished = {i for s in stored_studies(database) for i in s.backlog(database).work}
    runs = {run.id: run for s in stored_studies(database, study) for run in s.runs + s.earlier}
    sizes = []
    for run in runs.values():
        folder = database.folder.run(run.id)
        if run.id in unfinished or not folder.training.exists() or folder.is_locked():
            continue
        for path in folder.prunable(keep, run.steps):
            sizes.append(path.stat().st_size)
            if not dry_run:
                path.unlink()
    verb = "Would delete" if dry_run else "Deleted"
    typer.echo(f"{verb} {plural(len(sizes), 'checkpoint')} ({sum(sizes) / 1e6:,.0f} MB).")
