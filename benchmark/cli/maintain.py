"""`bench merge`, `bench rebuild` and `bench prune`"""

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
        typer.Argument(
            metavar="FILE", help="A database, run folders, or a CSV of published scores."
        ),
    ],
    study: Annotated[
        str | None, typer.Option(help="The study that a CSV joins. Default: the file's name.")
    ] = None,
    cite: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The source, if the CSV has no such column.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="The decimal mark, where it is ambiguous.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Take in a colleague's results, or published scores, which are marked as quoted."""
    _take_in(source, db, study=study, cite=cite, decimal=decimal)


def rebuild(
    sources: Annotated[
        list[Path] | None,
        typer.Option("--merge", metavar="PATH", help="A database or run folders to take in first."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Make the database again from its rows and the run folders."""
    for source in sources or []:
        _take_in(source, db)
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
