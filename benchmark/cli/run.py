"""`bench run`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from disbench.cli.common import DEFAULT_DB, Db, argument, one_of, option

_STUDY = "Changing the study"
_WHERE = "Where to run"
_BUNDLE = "Repeating a bundle"


class Launcher(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def run(
    study: Annotated[
        str,
        argument(
            "A YAML file, the name of a bundled study, or a .zip file from `bench bundle`.", "STUDY"
        ),
    ],
    runs: Annotated[
        list[str] | None,
        argument(
            "With a .zip file, train only the runs with these ids. The first characters of an "
            "id are enough.",
            "RUN",
        ),
    ] = None,
    profile: Annotated[
        str | None,
        option(
            "Apply one of the profiles that the study defines, such as `paper`.",
            "NAME",
            panel=_STUDY,
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        option(
            "Change one value after the profile is applied, as in `train.steps=500`. VALUE is "
            "YAML, as in `'seeds=[3, 4]'`. Address an entry of a list by its name "
            "(`models.beta_vae.beta=2`) or its position (`models.0.lr=1e-3`), or all entries "
            "with `'models.*.latents=6'`. You can repeat this option.",
            "KEY=VALUE",
            panel=_STUDY,
            flag="--set",
        ),
    ] = None,
    launcher: Annotated[
        Launcher,
        option(
            "`local` runs on this machine, and `slurm` submits jobs to a Slurm cluster.",
            "NAME",
            panel=_WHERE,
            parser=one_of(Launcher, "launcher"),
        ),
    ] = Launcher.LOCAL,
    device: Annotated[
        str,
        option(
            "`auto` uses every visible NVIDIA GPU, or the CPU if there is none. You can also "
            "give `cpu`, `cuda`, or a list such as `cuda:0,cuda:2`. On a cluster without GPUs, "
            "give `cpu`.",
            "NAME",
            panel=_WHERE,
        ),
    ] = "auto",
    workers: Annotated[
        int | None,
        option(
            "The number of local CPU processes. They compute the scores, and without a GPU they "
            "also train. By default there is one for each free core, but at most one for each "
            "1.5 GB of memory.",
            "N",
            panel=_WHERE,
            min=1,
        ),
    ] = None,
    stack_size: Annotated[
        int | None,
        option(
            "The largest number of runs to train together as one vectorised model. By default, "
            "32 on a GPU and 1 on a CPU.",
            "N",
            panel=_WHERE,
            min=1,
        ),
    ] = None,
    site: Annotated[
        Path | None,
        option(
            "A YAML file with the `slurm` settings of this cluster, such as its partition and "
            "account. By default, the file that `DISBENCH_SITE` names, or else "
            "`~/.config/disbench/site.yaml`.",
            "FILE",
            panel=_WHERE,
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        option(
            "Print the runs and what each one needs, and do nothing. A run is `new`, needs to "
            "`resume`, needs a `score`, is `done`, has `diverged`, is `unscorable` because its "
            "files are gone, or `awaits` the result of tuning. For a .zip file, list its runs "
            "and its code.",
            flag="--dry-run",
        ),
    ] = False,
    detach: Annotated[
        bool,
        option(
            "With `--launcher slurm`, submit the jobs and return at once. Otherwise the command "
            "waits and shows progress, and Ctrl-C leaves the jobs running.",
            panel=_WHERE,
            flag="--detach",
        ),
    ] = False,
    debug: Annotated[
        bool,
        option(
            "Do a single run in this process, without compiling, so that `breakpoint()` and "
            "tracebacks work. It takes a failed run if there is one, else a diverged one, else "
            "the next one. Nothing is stored.",
            flag="--debug",
        ),
    ] = False,
    tensorboard: Annotated[
        Path | None,
        option(
            "Write the training curves to this folder for TensorBoard while the runs train. "
            "This needs `pip install 'disbench[tensorboard]'`.",
            "FOLDER",
        ),
    ] = None,
    trust: Annotated[
        bool,
        option(
            "Allow the Python code in the .zip file to run. Unzip the file and read its `code/` "
            "folder first.",
            panel=_BUNDLE,
            flag="--trust",
        ),
    ] = False,
    data: Annotated[
        list[Path] | None,
        option(
            "Where to find the study's own data, if it is not beside the .zip file. It must be "
            "the same data. You can repeat this option.",
            "PATH",
            panel=_BUNDLE,
        ),
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Train and score the runs of a study.

        bench run study.yaml
        bench run correlated_dsprites --set train.steps=500 --dry-run
        bench run study.yaml --profile paper --launcher slurm --detach
        bench run paper.zip --db again.db

    Only the work that is still missing is done, so after an interruption or a failure you can
    repeat the same command. Ctrl-C saves checkpoints and exits, and a second Ctrl-C exits at once.

    Given a file from `bench bundle`, it trains that file's runs again, and prints each stored score
    beside the new one.
    """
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
