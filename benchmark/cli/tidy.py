"""`bench delete` and `bench rename`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.base.errors import UsageError, plural
from disbench.cli.common import DEFAULT_DB, Db


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        raise UsageError("there was no answer, so nothing was deleted. --yes gives one.") from None


def delete(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Ids of runs, or their starts.")
    ] = None,
    study: Annotated[
        list[str] | None,
        typer.Option(help="This study, or only the named runs or models of it."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A name, label or title, as in 'beta_vae beta=4'. Repeat it for more."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    show_bin: Annotated[bool, typer.Option("--bin", help="List what is in the bin.")] = False,
    undo: Annotated[
        bool,
        typer.Option("--undo", help="Bring back the last deletion, or with N the bin's Nth."),
    ] = False,
    empty_bin: Annotated[
        bool, typer.Option("--empty-bin", help="Free the bin's space. This cannot be undone.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Move runs, a model or a study to the bin, or bring them back."""
    number = runs.pop() if undo and runs and runs[-1].isdecimal() else None
    if sum(map(bool, [runs or study or model or dry_run, show_bin, undo, empty_bin])) > 1:
        raise UsageError("--bin, --undo [N] and --empty-bin each go alone, or with --db or --yes.")
    if study and len(study) > 1:
        raise UsageError("delete one --study at a time.")
    if undo:
        typer.echo(f"Brought back {disbench.undo_delete(int(number) if number else None, db)}")
    elif show_bin or empty_bin:
        _bin(db, empty_bin, yes)
    else:

        def confirm(deletion: object) -> bool:
            typer.echo(f"To delete: {deletion}")
            return not dry_run and (yes or _agrees("Move this to the bin?"))

        name = study[0] if study else None
        if disbench.delete(runs, db, study=name, model=model, confirm=confirm):
            where = "" if db == DEFAULT_DB else f" --db {shlex.quote(str(db))}"
            typer.echo(
                f"Moved to the bin. `bench delete --undo{where}` brings it back, and --empty-bin "
                "frees its space.\nA study that still names these runs will train them again."
            )
        else:
            typer.echo("Nothing was deleted.")


def _bin(db: Path, empty: bool, yes: bool) -> None:
    held = disbench.list_bin(db)
    for number, deletion in enumerate(held, 1):
        typer.echo(f"{number}. {deletion.time:%Y-%m-%d %H:%M} UTC: {deletion}")
    if empty and (yes or not held or _agrees("Delete all this for good?")):
        held = disbench.empty_bin(db)
        runs, size = sum(len(d.runs) for d in held), sum(d.bytes for d in held)
        typer.echo(f"Emptied the bin of {plural(runs, 'run')} ({size / 1e6:,.1f} MB).")
    elif not held:
        typer.echo("The bin is empty.")


def rename(
    old: Annotated[str, typer.Argument(help="The study's name.")],
    new: Annotated[str, typer.Argument(help="Its new name.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Rename a study in the database and in the run folders."""
    disbench.rename(old, new, db)
    typer.echo(
        f"Renamed {old} to {new}. Set `name` in its file too, or the next `bench run` will list "
        f"the same runs under {old} again."
    )
