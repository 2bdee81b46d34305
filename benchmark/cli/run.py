"""`bench run`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from disbench.cli.common import DEFAULT_DB, Db


class Launcher(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def run(
    study: Annotated[
        str, typer.Argument(help="A YAML file, the name of a bundled study, or FILE.zip.")
    ],
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Of FILE.zip, only the runs whose ids start so."),
    ] = None,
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
    debug: Annotated[
        bool,
        typer.Option("--debug", help="Do one run here, where breakpoint() works. Store nothing."),
    ] = False,
    tensorboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write curves for TensorBoard as runs train.")
    ] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the code that FILE.zip holds.")
    ] = False,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Where the data of FILE.zip is, if not beside it."),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Train and score whatever a study still lacks, or repeat one from `bench bundle`."""
    from disbench.api.run import LaunchOptions, launch_study, read_study, takes_bundle

    options = LaunchOptions(
        device, workers, stack_size, launcher.value, site, detach, debug, tensorboard
    )
    if takes_bundle(study, bool(profile or overrides), bool(runs or trust or data)):
        from disbench.api.bundle import repeat
        from disbench.cli.bundle import print_contents, print_repetition

        if dry_run:
            print_contents(study, runs or [])
            return
        print_repetition(found := repeat(study, db, options, runs or [], data or [], trust))
        raise typer.Exit(1 if found.failed else 0)
    loaded = read_study(study, db, profile, overrides or (), options)
    if dry_run:
        from disbench.api.plan import plan_study
        from disbench.cli.columns import print_columns, run_columns

        plan = plan_study(loaded, db, options)
        print_columns({"state": list(plan.needs), **run_columns(plan.runs, loaded.labels)})
        setup = [f"Each job first runs: {line}" for line in plan.setup]
        typer.echo("\n".join([plan.summary, *plan.submissions, *setup]))
    elif launch_study(loaded, db, options):
        raise typer.Exit(1)
