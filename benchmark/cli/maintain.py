"""`bench rebuild` and `bench prune`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.base.errors import plural
from disbench.cli.common import DEFAULT_DB, Db, StudyName


class KeepOption(StrEnum):
    LAST = "last"
    NONE = "none"


def rebuild(
    sources: Annotated[
        list[Path] | None,
        typer.Option("--merge", metavar="PATH", help="A database or run folders to take in first."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Make the database again from its rows and the run folders."""
    for source in sources or []:
        for fate, count in disbench.merge(source, db).items():
            typer.echo(f"{source}: {plural(count, 'run')} {fate}.")
    backup = disbench.rebuild(db)
    typer.echo(f"Rebuilt {db}." + (f" The old database is now {backup}." if backup else ""))


def prune(
    study: StudyName = None,
    keep: Annotated[
        KeepOption, typer.Option(help="Which checkpoint of each run to keep.")
    ] = KeepOption.LAST,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Delete finished runs' checkpoints. Scores, curves and cached codes stay."""
    sizes = disbench.prune(db, study, keep=keep.value, dry_run=dry_run).values()
    verb = "Would delete" if dry_run else "Deleted"
    typer.echo(f"{verb} {plural(len(sizes), 'checkpoint')} ({sum(sizes) / 1e6:,.0f} MB).")
