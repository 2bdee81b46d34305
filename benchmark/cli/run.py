"""`bench run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disbench.cli.common import DEFAULT_DB, Db

if TYPE_CHECKING:
    from disbench.study.expand import Study


def run(
    study: Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled study.")],
    profile: Annotated[str | None, typer.Option(help="Apply one of the study's profiles.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a value, as in train.steps=500."),
    ] = None,
    device: Annotated[
        str, typer.Option(help="auto (every GPU, else the CPU), cpu, cuda or cuda:0,cuda:1.")
    ] = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, help="CPU workers. Default: one per free core.")
    ] = None,
    stack_size: Annotated[
        int | None,
        typer.Option(min=1, help="Most runs to train as one model. Default: 32 on a GPU, else 1."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the runs and which are new, and do nothing.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Train and score whatever a study still lacks."""
    from disbench.execution.progress import plain_console
    from disbench.execution.runner import LocalOptions, run_locally
    from disbench.store.ingest import open_database
    from disbench.study.load import load_study

    loaded = load_study(study, profile, overrides or ())
    if dry_run:
        _print_plan(loaded, db)
        return
    options = LocalOptions(device, workers, stack_size)
    if run_locally(loaded, open_database(db, create=True), options, plain_console()):
        raise typer.Exit(1)


def _print_plan(study: "Study", db: Path) -> None:
    from disbench.cli.columns import print_columns, run_columns
    from disbench.execution.backlog import find_backlog
    from disbench.execution.runner import describe
    from disbench.store.ingest import open_if_present

    database = open_if_present(db)
    backlog = find_backlog(database, study.runs, study.wanted)
    states = []
    for run in study.runs:
        work = backlog.work.get(run.id)
        if work is None:
            states.append("diverged" if run.id in backlog.diverged else "done")
        elif not work.train:
            states.append("score")
        else:
            started = database and database.folder.run(run.id).checkpoint_steps()
            states.append("resume" if started else "new")
    print_columns({"state": states} | run_columns(study.runs))
    typer.echo(describe(study, backlog))
