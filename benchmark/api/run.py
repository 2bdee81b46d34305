"""`disbench.run_study`: what `bench run` does on this machine, from Python."""

import os
from collections.abc import Sequence

import pandas as pd

from disbench.launch.progress import plain_console
from disbench.launch.runner import LocalOptions, run_locally
from disbench.reports.frames import load_results
from disbench.store.ingest import open_database
from disbench.study.load import load_study


class RunsFailed(RuntimeError):
    """Some runs failed, and the others' results are stored. `causes` is keyed by run id."""

    def __init__(self, causes: dict[str, str]) -> None:
        run_id, cause = next(iter(causes.items()))
        super().__init__(f"{len(causes)} of the runs failed; {run_id} because: {cause}")
        self.causes = causes


def run_study(
    path: str | os.PathLike[str],
    db: str | os.PathLike[str] = "results.db",
    *,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
    workers: int | None = None,
    stack_size: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Do the missing work of a study (a file or a bundled name), and return its results.

    `overrides` are `KEY=VALUE` texts, as for `--set`. A wrong study raises a ValueError before any
    work, and failed runs raise `RunsFailed` after all of it.
    """
    study = load_study(path, profile, overrides)
    options = LocalOptions(device, workers, stack_size)
    if failed := run_locally(study, open_database(db, create=True), options, plain_console(quiet)):
        raise RunsFailed(failed)
    return load_results(db, study=study.name)
