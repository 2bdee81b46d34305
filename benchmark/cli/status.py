"""`bench status` and `bench cancel`"""

import json
import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disbench.base.errors import plural
from disbench.cli.common import DEFAULT_DB, Db, StudyName

if TYPE_CHECKING:
    from disbench.launch.unfinished import RunState
    from disbench.spec import RunSpec

    Runs = list[tuple[RunSpec, RunState]]

_MOST_SHOWN = 20


def status(
    study: StudyName = None,
    runs: Annotated[bool, typer.Option("--runs", help="List every run.")] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Repeat until nothing is running or queued.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every run.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Show which runs are done, running, queued, diverged or failed, and why."""
    from rich.console import Console

    from disbench.launch.status import stored_studies, study_states
    from disbench.store.ingest import open_database

    while True:
        database = open_database(db)
        studies = {s.name: study_states(database, s) for s in stored_studies(database, study)}
        if as_json:
            typer.echo(json.dumps({"studies": [_as_json(*item) for item in studies.items()]}))
        else:
            if watch:
                Console().clear()
            if not studies:
                typer.echo(f"{db} holds no study yet.")
            for name, states in studies.items():
                _print(name, states, runs)
        active = any(
            s.state in ("running", "queued") for found in studies.values() for _, s in found
        )
        if not (watch and active):
            return
        time.sleep(5)


def _counts(runs: "Runs") -> dict[str, int]:
    from disbench.launch.unfinished import STATES

    counts = Counter(state.state for _, state in runs)
    return {state: counts[state] for state in STATES}


def _as_json(name: str, runs: "Runs") -> dict[str, Any]:
    details = [
        {"run_id": run.id, "state": now.state, "step": now.step, "steps": run.steps}
        | {"cause": now.cause, "log": now.log, "job": now.task and now.task.job_id}
        | run.as_dict()
        for run, now in runs
    ]
    return {"name": name, "total": len(runs), "counts": _counts(runs), "runs": details}


def _detail(run: "RunSpec", now: "RunState") -> str:
    if now.state == "failed":
        return f"{now.cause} (log: {now.log})"
    if now.state == "diverged":
        return f"the loss or the codes stopped being finite at step {now.step:,}"
    parts = [f"job {now.task.job_id}"] if now.task and now.state != "pending" else []
    if now.step and now.state != "done":
        parts.append(
            "scoring"
            if now.step == run.steps
            else f"step {now.step:,} ({now.step / run.steps:.0%})"
        )
    return ", ".join(parts + ([now.cause] if now.cause else []))


def _print(name: str, runs: "Runs", everything: bool) -> None:
    from disbench.cli.columns import print_columns, run_columns

    counts = ", ".join(f"{n:,} {state}" for state, n in _counts(runs).items() if n)
    typer.echo(f"{name}: {plural(len(runs), 'run')}: {counts}")
    urgent = ("failed", "running", "diverged")
    notable = [n for state in urgent for n, (_, now) in enumerate(runs) if now.state == state]
    rows = range(len(runs)) if everything else notable[:_MOST_SHOWN]
    if rows:
        columns = {"state": [now.state for _, now in runs]} | run_columns([run for run, _ in runs])
        columns["detail"] = [_detail(*pair) for pair in runs]
        print_columns({title: [cells[n] for n in rows] for title, cells in columns.items()})
    if len(notable) > len(rows):
        typer.echo(f"... and {len(notable) - len(rows):,} more; --runs lists all.")
    if any(now.state in ("pending", "failed") for _, now in runs):
        typer.echo("`bench run` takes up pending and failed runs from their last checkpoints.")


def cancel(study: StudyName = None, db: Db = DEFAULT_DB) -> None:
    """Cancel a study's Slurm jobs, or all of this database's. Running ones save first."""
    from disbench.launch.slurm import commands, ledger
    from disbench.launch.status import stored_studies
    from disbench.store.ingest import open_database

    database = open_database(db)
    run_ids = {run.id for s in stored_studies(database, study) for run in s.runs + s.earlier}
    tasks = ledger.with_listings(ledger.submitted_tasks(database.folder, run_ids))
    if job_ids := [task.job_id for task in tasks if task.queued]:
        commands.cancel(job_ids)
        typer.echo(
            f"Cancelled {plural(len(job_ids), 'Slurm job')}. `bench run` resumes their runs."
        )
    else:
        typer.echo("No Slurm job is queued or running. A local `bench run` stops with Ctrl-C.")
