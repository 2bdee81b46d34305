"""`disbench.run_study`: what `bench run` does, from Python."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from disbench.api.results import load_results
from disbench.base.errors import UsageError, need_extra, suggest
from disbench.base.paths import user_path
from disbench.launch.devices import most_memory
from disbench.launch.progress import plain_console
from disbench.launch.runner import LocalOptions, run_locally
from disbench.reports.output import AnyPath
from disbench.reports.reading import Names, many
from disbench.store.bundles import is_bundle
from disbench.store.edits import launching
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import open_database
from disbench.study.expand import Study
from disbench.study.load import Given, load_study
from disbench.study.locate import default_site


class RunsFailed(RuntimeError):
    """Some runs failed. The results of the others are stored.

    The attribute `causes` maps the id of each failed run to its cause.
    """

    def __init__(self, causes: dict[str, str]) -> None:
        run_id, cause = next(iter(causes.items()))
        super().__init__(f"{len(causes)} of the runs failed. Run {run_id} failed because: {cause}")
        self.causes = causes


@dataclass(frozen=True)
class LaunchOptions(LocalOptions):
    launcher: str = "local"
    site: str | os.PathLike[str] | None = None
    detach: bool = False
    debug: bool = False
    tensorboard: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.launcher not in (known := ("local", "slurm")):
            raise UsageError(f"unknown launcher '{self.launcher}'. {suggest(self.launcher, known)}")
        if (self.detach or self.site) and not self.on_slurm:
            raise UsageError(f"--{'detach' if self.detach else 'site'} needs --launcher slurm.")
        if self.debug and self.on_slurm:
            raise UsageError("--debug runs in this process, so it cannot go with --launcher slurm.")
        if self.tensorboard:
            need_extra("tensorboard", "tensorboard", "--tensorboard")

    @property
    def on_slurm(self) -> bool:
        return self.launcher == "slurm"


def takes_bundle(path: Given, changed: bool, bundle_options: bool) -> bool:
    """Whether `path` is a bundle. Refuses the options that suit only the other kind of study."""
    if is_bundle(path) and changed:
        raise UsageError("a bundle's runs are fixed, so it takes neither --profile nor --set.")
    if not is_bundle(path) and bundle_options:
        raise UsageError("ids of runs, --trust and --data go only with a bundle, FILE.zip.")
    return is_bundle(path)


def read_study(
    path: Given,
    db: str | os.PathLike[str],
    profile: str | None,
    overrides: Sequence[str],
    options: LaunchOptions,
) -> Study:
    """The study as it will be launched: on Slurm, with the site's settings under its own."""
    stored = ResultsFolder.beside(user_path(db))
    if not options.on_slurm:
        return load_study(path, profile, overrides, None, stored, most_memory(options.device))
    from disbench.launch.slurm.launcher import for_cluster

    site = Path(options.site) if options.site else default_site()
    return for_cluster(load_study(path, profile, overrides, site, stored), options.device)


def launch_study(
    study: Study, db: str | os.PathLike[str], options: LaunchOptions, quiet: bool = False
) -> dict[str, str]:
    """Do or submit the missing work. Returns the cause of each failed run."""
    console = plain_console(quiet)
    if options.tensorboard:
        study = replace(study, tensorboard=user_path(options.tensorboard).absolute())
        console.print(f"To watch the curves: tensorboard --logdir {study.tensorboard}")
    if options.debug:
        from disbench.launch.debug import debug_run

        stored = open_database(db) if user_path(db).exists() else None
        return debug_run(study, stored, options.device, console)
    if options.on_slurm:
        from disbench.launch.slurm.submit import check_folder

        check_folder(ResultsFolder.beside(user_path(db)))
    database = open_database(db, create=True)
    with launching(database, study.name):
        if not options.on_slurm:
            return run_locally(study, database, options, console)
        from disbench.launch.slurm.launcher import run_on_slurm

        return run_on_slurm(study, database, options.stack_size, options.detach, console)


F = TypeVar("F", bound=Callable[..., Any])


def _also_by_study(function: F) -> F:
    """Lets `study=` name the first argument, which was released as `path`."""

    @wraps(function)
    def calling(*arguments: Any, **options: Any) -> Any:
        if "study" in options:
            if arguments or "path" in options:
                raise UsageError("run_study takes one study: its first argument, or study=...")
            options["path"] = options.pop("study")
        return function(*arguments, **options)

    return cast(F, calling)


@_also_by_study
def run_study(
    path: Given,
    db: str | os.PathLike[str] = "results.db",
    *,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
    workers: int | None = None,
    stack_size: int | None = None,
    quiet: bool = False,
    launcher: str = "local",
    site: str | os.PathLike[str] | None = None,
    detach: bool = False,
    debug: bool = False,
    tensorboard: str | os.PathLike[str] | None = None,
    runs: Names = None,
    trust: bool = False,
    data: AnyPath | Sequence[AnyPath] = (),
) -> pd.DataFrame:
    """Train and score whatever a study still lacks, as `bench run` does.

    Args:
        path: A study file, the name of a bundled study, or a dict with a file's keys. A dict may
            hold a class, or an encoder's function or module, wherever a file has a name. This
            argument may also be passed as `study`.
        profile: The name of one of the study's profiles.
        overrides: Changes to the study, each a `KEY=VALUE` text as for `--set`.
        device, workers, stack_size, site, tensorboard: The same as these options of `bench run`.
        quiet: Print no progress.
        launcher: `"local"` or `"slurm"`.
        detach: On Slurm, return as soon as the jobs are submitted, with the results so far.
        debug: Do one run in this process, store nothing, and return an empty table.
        runs, trust, data: These apply when `path` is a bundle (`FILE.zip`). `runs` chooses runs by
            the starts of their ids, `trust` allows the bundle's code to run, and `data` says where
            its data files are.

    Returns:
        The study's table, as `load_results` gives it. For a bundle, the table has a row for each
        score, with the `stored` value, the `retrained` one and their `difference`.

    Raises:
        `UsageError` before any work if the study is wrong. If some runs fail, it raises
        `RunsFailed` after all the others have ended.
    """
    options = LaunchOptions(device, workers, stack_size, launcher, site, detach, debug, tensorboard)
    places = [data] if isinstance(data, str | os.PathLike) else data
    if takes_bundle(path, bool(profile or overrides), bool(many(runs) or trust or places)):
        from disbench.api.bundle import repeat

        found = repeat(cast(AnyPath, path), db, options, many(runs), places, trust, quiet)
        if found.failed:
            raise RunsFailed(found.failed)
        return found.scores
    study = read_study(path, db, profile, overrides, options)
    if failed := launch_study(study, db, options, quiet):
        raise RunsFailed(failed)
    return pd.DataFrame() if debug else load_results(db, study=study.name)
