"""`bench delete` and `bench rename`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.base.errors import UsageError, plural
from disbench.cli.common import DEFAULT_DB, Db, argument, option

_WHAT = "What to delete"
_BIN = "The bin"


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        raise UsageError("there was no answer, so nothing was deleted. --yes gives one.") from None


def delete(
    runs: Annotated[
        list[str] | None,
        argument("The ids of the runs to delete, or their first characters.", "RUN"),
    ] = None,
    study: Annotated[
        list[str] | None,
        option(
            "Delete this study, or only the runs or models of it that you name. A run that "
            "another study also uses stays in that study. Without this option, the runs leave "
            "every study.",
            "NAME",
            panel=_WHAT,
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        option(
            "Delete this model's runs. Give its name, its label, or its title in reports, such "
            "as `'beta_vae beta=4'`. Repeat the option for several.",
            "NAME",
            panel=_WHAT,
        ),
    ] = None,
    yes: Annotated[bool, option("Do not ask for confirmation.", flag="--yes -y")] = False,
    dry_run: Annotated[bool, option("Only say what would be deleted.", flag="--dry-run")] = False,
    show_bin: Annotated[
        bool, option("List the deletions in the bin, with their numbers.", panel=_BIN, flag="--bin")
    ] = False,
    undo: Annotated[
        bool,
        option(
            "Undo the last deletion. `--undo 2` undoes the one that --bin lists as number 2.",
            panel=_BIN,
            flag="--undo",
        ),
    ] = False,
    empty_bin: Annotated[
        bool,
        option(
            "Delete everything in the bin for good, which frees its disk space. This cannot be "
            "undone.",
            panel=_BIN,
            flag="--empty-bin",
        ),
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Move runs, a model or a study to the bin, or bring them back.

        bench delete --model "beta_vae beta=4"
        bench delete --study pilot --yes
        bench delete --undo

    It deletes the runs that match everything you name. It first says what would go, and asks. Runs
    that are running or queued cannot be deleted. Your study file is not edited, so `bench run`
    trains a deleted run again if the file still asks for it.
    """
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
    old: Annotated[str, argument("The study's present name.", "OLD")],
    new: Annotated[str, argument("Its new name.", "NEW")],
    db: Db = DEFAULT_DB,
) -> None:
    """Rename a study in the database and in the run folders.

        bench rename final paper

    Your study file is not edited, so change its `name` too.
    """
    disbench.rename(old, new, db)
    typer.echo(
        f"Renamed {old} to {new}. Set `name` in its file too, or the next `bench run` will list "
        f"the same runs under {old} again."
    )
