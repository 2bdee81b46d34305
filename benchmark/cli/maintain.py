"""`bench merge`, `bench rebuild` and `bench prune`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.base.errors import plural
from disbench.cli.common import DECIMAL, DEFAULT_DB, Db, StudyName, argument, one_of, option

_CSV = "For a CSV file"


class KeepOption(StrEnum):
    LAST = "last"
    NONE = "none"


def _take_in(source: Path, db: Path, **options: str | None) -> None:
    from disbench.inputs.published import is_table

    fates = disbench.merge(source, db, **options)
    for fate, count in fates.items():
        typer.echo(f"{source}: {plural(count, 'score' if is_table(source) else 'run')} {fate}.")
    if not fates:
        typer.echo(f"{source} has no results.")


def merge(
    source: Annotated[
        Path,
        argument(
            "Another database, its run folders, or a CSV file of published scores. Run folders "
            "that lie beside a database are taken in with it.",
            "FILE",
        ),
    ],
    study: Annotated[
        str | None,
        option("The study to add the scores to. By default, the file's name.", "NAME", panel=_CSV),
    ] = None,
    cite: Annotated[
        str | None,
        option(
            "Where the scores were published, if the file has no column `source`.",
            "TEXT",
            panel=_CSV,
        ),
    ] = None,
    decimal: Annotated[str | None, option(DECIMAL, "MARK", panel=_CSV)] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Add someone else's results, or published scores, to your database.

        bench merge theirs/results.db
        bench merge published.csv --study paper

    Runs from another database count like your own. If you both trained the same run, yours is kept.

    A CSV file of published scores has the columns `source`, `dataset`, `regime` and `model`, and
    either a column for each metric or the columns `metric` and `value`. Reports mark its scores as
    quoted, and leave them out of rankings and tests.
    """
    _take_in(source, db, study=study, cite=cite, decimal=decimal)


def rebuild(
    sources: Annotated[
        list[Path] | None,
        option(
            "First take in another database or its run folders, as `bench merge` does. You can "
            "repeat this option.",
            "PATH",
            flag="--merge",
        ),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Make a new database from the run folders and the old database.

        bench rebuild

    Use it if the database is damaged or lost. Stored scores stay as they are, and the old file is
    kept as `results.db.before-TIME`.
    """
    for source in sources or []:
        _take_in(source, db)
    backup = disbench.rebuild(db)
    typer.echo(f"Rebuilt {db}." + (f" The old database is now {backup}." if backup else ""))


def prune(
    study: StudyName = None,
    keep: Annotated[
        KeepOption,
        option(
            "`last` keeps each run's last checkpoint, and `none` deletes them all.",
            "WHICH",
            parser=one_of(KeepOption, "choice"),
        ),
    ] = KeepOption.LAST,
    dry_run: Annotated[
        bool, option("Only say how much would be deleted.", flag="--dry-run")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Free disk space by deleting the checkpoints of finished runs.

        bench prune --dry-run
        bench prune my_study --keep none

    Scores, training curves and cached codes are kept, so you can still add metrics later, except
    those that need the decoder.
    """
    sizes = disbench.prune(db, study, keep=keep.value, dry_run=dry_run).values()
    verb = "Would delete" if dry_run else "Deleted"
    typer.echo(f"{verb} {plural(len(sizes), 'checkpoint')} ({sum(sizes) / 1e6:,.0f} MB).")
