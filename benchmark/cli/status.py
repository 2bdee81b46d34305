"""`bench status` and `bench cancel`"""

import json
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

import disbench
from disbench.base.errors import plural
from disbench.cli.common import DEFAULT_DB, Db, StudyName, option

if TYPE_CHECKING:
    import pandas as pd

_MOST_SHOWN = 20


def status(
    study: StudyName = None,
    runs: Annotated[
        bool,
        option(
            "List every run with its id. Otherwise only running, failed and diverged runs are "
            "listed.",
            flag="--runs",
        ),
    ] = False,
    watch: Annotated[
        bool,
        option("Refresh every five seconds, until no run is running or queued.", flag="--watch"),
    ] = False,
    as_json: Annotated[
        bool,
        option(
            "Print JSON instead. Its list `studies` holds each study's `name`, `total`, "
            "`counts` and `runs`.",
            flag="--json",
        ),
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Show which runs are done, running, queued, pending, diverged or failed.

        bench status
        bench status my_study --watch

    A pending run has not started, or was interrupted. A failed run is shown with the cause and the
    path of its log, and the next `bench run` retries it. A run has diverged if its loss or codes
    stopped being finite. That counts as a result: the run has no scores, and is not retried.
    """
    from rich.console import Console

    while True:
        frame = disbench.status(db, study)
        frame = frame.astype(object).where(frame.notna(), None)
        studies = list(frame.groupby("study", sort=False))
        if as_json:
            typer.echo(json.dumps({"studies": [_as_json(*item) for item in studies]}))
        else:
            if watch:
                Console().clear()
            if not studies:
                typer.echo(f"{db} holds no study yet.")
            for name, found in studies:
                _print(name, found, runs)
        if not (watch and frame.state.isin(["running", "queued"]).any()):
            return
        time.sleep(5)


def _counts(runs: "pd.DataFrame") -> dict[str, int]:
    from disbench.launch.status import STATES

    return {state: int((runs.state == state).sum()) for state in STATES}


def _as_json(name: str, runs: "pd.DataFrame") -> dict[str, Any]:
    details = [
        {key: json.loads(value) if key.endswith("params") else value for key, value in run.items()}
        for run in runs.drop(columns="study").to_dict("records")
    ]
    return {"name": name, "total": len(runs), "counts": _counts(runs), "runs": details}


def _detail(run: Any) -> str:
    if run.state in ("failed", "diverged"):
        return f"{run.cause} (log: {run.log})" if run.log else run.cause
    parts = [f"job {run.job}"] if run.job and run.state != "pending" else []
    if run.step and run.state != "done":
        share = run.step / run.steps
        parts.append("scoring" if share == 1 else f"step {run.step:,} ({share:.0%})")
    return ", ".join(parts + ([run.cause] if run.cause else []))


def _print(name: str, runs: "pd.DataFrame", everything: bool) -> None:
    from disbench.cli.columns import print_columns

    counts = ", ".join(f"{n:,} {state}" for state, n in _counts(runs).items() if n)
    typer.echo(f"{name}: {plural(len(runs), 'run')}: {counts}")
    notable = [n for s in ("failed", "running", "diverged") for n in runs.index[runs.state == s]]
    shown = runs if everything else runs.loc[notable[:_MOST_SHOWN]]
    if len(shown):
        keys = ["state", "run_id", "dataset_label", "regime_label", "model_label", "steps", "seed"]
        columns = {key.partition("_")[0]: list(map(str, shown[key])) for key in keys}
        print_columns(columns | {"detail": list(map(_detail, shown.itertuples()))})
    if len(notable) > len(shown):
        typer.echo(f"... and {len(notable) - len(shown):,} more; --runs lists all.")
    # A failure without a log is a run that lacks its files, which no retry brings back.
    if ((runs.state == "pending") | (runs.state == "failed") & runs.log.notna()).any():
        typer.echo("`bench run` takes up pending and failed runs from their last checkpoints.")


def cancel(study: StudyName = None, db: Db = DEFAULT_DB) -> None:
    """Cancel the Slurm jobs of a study, or of all studies in the database.

        bench cancel my_study

    Running jobs save a checkpoint first. Their runs count as failed until `bench run` submits them
    again. To stop a local `bench run`, press Ctrl-C.
    """
    if jobs := disbench.cancel(db, study):
        typer.echo(f"Cancelled {plural(len(jobs), 'Slurm job')}. `bench run` resumes their runs.")
    else:
        typer.echo("No Slurm job is queued or running. A local `bench run` stops with Ctrl-C.")
