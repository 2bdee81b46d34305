"""How each unfinished run stands, from its folder and from Slurm."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from disbench.execution.backlog import Work
from disbench.launch.slurm import commands, ledger
from disbench.launch.slurm.ledger import Task
from disbench.store.folders import ResultsFolder, RunFolder

State = Literal["done", "running", "queued", "pending", "diverged", "failed"]
STATES: tuple[State, ...] = ("done", "running", "queued", "pending", "diverged", "failed")


@dataclass(frozen=True)
class RunState:
    """`pending` is a run that nothing is working on, and that has not failed."""

    state: State
    step: int = 0
    cause: str | None = None
    log: str | None = None
    task: Task | None = None


def unfinished_states(
    results: ResultsFolder, work: Mapping[str, Work], ask_slurm: bool = True
) -> dict[str, RunState]:
    """Raises SlurmError if these runs were given to Slurm, and it cannot be asked."""
    tasks = ledger.with_listings(ledger.submitted_tasks(results, work)) if ask_slurm else []
    attempts = ledger.latest_by_run(tasks)
    forgotten = [a[0].job_id for a in attempts.values() if a[0].listing is None]
    accounts = commands.accounted_states(forgotten) if forgotten else {}
    started = set(results.run_ids())
    states = {}
    for run_id, item in work.items():
        folder = results.run(run_id)
        task = None
        if run_id in attempts:
            task = ledger.holder(attempts[run_id], not item.train or folder.training.exists())
        if run_id in started or task:
            states[run_id] = _state(folder, item, task, accounts)
        else:
            states[run_id] = RunState("pending")
    return states


def _state(
    folder: RunFolder, work: Work, task: Task | None, accounts: Mapping[tuple[str, str], str]
) -> RunState:
    saved = max(folder.checkpoint_steps(), default=0) if work.train else work.run.steps
    log = str(task.log if task else folder.log_path)
    listed = task.listing.state if task and task.listing else None
    if folder.is_locked() or listed == "RUNNING":
        return RunState("running", max(saved, folder.progress()), None, log, task)
    if task and task.queued and not task.stuck:
        return RunState("queued", saved, task.waiting_for, log, task)
    if failure := folder.failure():
        return RunState("failed", saved, failure["cause"], failure["log"], task)
    if task and not task.finished:
        return RunState(
            "failed", saved, task.cause(accounts.get((task.name, task.job_id))), log, task
        )
    return RunState("pending", saved, task=task)
