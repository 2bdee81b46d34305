"""`bench run`"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disbench.base.errors import UsageError
from disbench.cli.common import DEFAULT_DB, Db

if TYPE_CHECKING:
    from disbench.study.expand import Study


class Launcher(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def run(
    study: Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled study.")],
    profile: Annotated[str | None, typer.Option(help="Apply one of the study's profiles.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a value, as in train.steps=500."),
    ] = None,
    launcher: Annotated[Launcher, typer.Option(help="Where to run.")] = Launcher.LOCAL,
    device: Annotated[
        str, typer.Option(help="auto (every GPU, else the CPU), cpu, cuda or cuda:0,cuda:1.")
    ] = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Local CPU workers. Default: one per free core.")
    ] = None,
    stack_size: Annotated[
        int | None,
        typer.Option(min=1, help="Most runs to train as one model. Default: 32 on a GPU, else 1."),
    ] = None,
    site: Annotated[
        Path | None, typer.Option(help="A YAML file with this cluster's `slurm` settings.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the runs and which are new, and do nothing.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit to Slurm, and return without waiting.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Train and score whatever a study still lacks."""
    on_slurm = launcher is Launcher.SLURM
    if (detach or site) and not on_slurm:
        raise UsageError(f"--{'detach' if detach else 'site'} needs --launcher slurm.")
    from disbench.launch.progress import plain_console
    from disbench.launch.runner import LocalOptions, run_locally
    from disbench.launch.slurm.launcher import on_device, run_on_slurm
    from disbench.store.ingest import open_database
    from disbench.study.load import load_study
    from disbench.study.locate import default_site

    loaded = load_study(
        study, profile, overrides or (), site or default_site() if on_slurm else None
    )
    if on_slurm:
        loaded = on_device(loaded, device)
    if dry_run:
        _print_plan(loaded, db, on_slurm, stack_size)
        return
    database, console = open_database(db, create=True), plain_console()
    if on_slurm:
        failed = run_on_slurm(loaded, database, stack_size, detach, console)
    else:
        failed = run_locally(loaded, database, LocalOptions(device, workers, stack_size), console)
    if failed:
        raise typer.Exit(1)


def _print_plan(study: "Study", db: Path, on_slurm: bool, stack_size: int | None) -> None:
    from disbench.cli.columns import print_columns, run_columns
    from disbench.execution.backlog import find_backlog
    from disbench.launch.runner import describe
    from disbench.launch.slurm.launcher import arrays_for
    from disbench.store.folders import ResultsFolder
    from disbench.store.ingest import open_if_present

    backlog = find_backlog(open_if_present(db), study.runs, study.wanted)
    results, states = ResultsFolder.beside(db), []
    for run in study.runs:
        work = backlog.work.get(run.id)
        if work is None:
            states.append("diverged" if run.id in backlog.diverged else "done")
        elif work.train:
            states.append("resume" if results.run(run.id).checkpoint_steps() else "new")
        else:
            states.append("score")
    print_columns({"state": states} | run_columns(study.runs))
    typer.echo(describe(study, backlog))
    if on_slurm:
        for array in arrays_for(study, results, backlog, stack_size):
            typer.echo(array.describe(study.slurm))
        for line in study.slurm.setup:
            typer.echo(f"Each job first runs: {line}")
