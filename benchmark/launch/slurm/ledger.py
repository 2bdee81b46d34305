"""Which Slurm jobs were given which runs, and what has become of them."""

import getpass
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from disbench.execution.tuning import NO_WINNER, final_id
from disbench.launch.slurm import commands, reasons
from disbench.launch.slurm.commands import Listing
from disbench.store.files import names_in, publish_json, read_json
from disbench.store.folders import ResultsFolder

_MEMORY = "it ran out of memory: raise slurm.memory_gb, or the memory in slurm.sbatch"
_TIME = "it reached its time limit: raise slurm.minutes or slurm.signal_seconds"
_SIGNS = {  # in the log, or as the job's state; the first that is found counts
    "exceeded memory limit": _MEMORY,
    "exceeded job memory limit": _MEMORY,
    "oom-kill": _MEMORY,
    "oom_kill": _MEMORY,
    "out_of_memory": _MEMORY,
    "due to time limit": _TIME,
    "state timeout": _TIME,
    "node_fail": "its node failed",
    "node failure": "its node failed",
    "state preempted": "it was preempted",
    "state cancelled": "it was cancelled",
    "cancelled at": "it was cancelled",
    ": killed": "it was killed (SIGKILL), possibly for a lack of memory",
    NO_WINNER: f"{NO_WINNER}: see the log",
}
START_MARK = "disbench: job starting"
SETUP_MARK = "disbench: slurm.setup failed"


@dataclass(frozen=True)
class Task:
    """One job, or one task of an array."""

    name: str  # unique to its submission, since Slurm reuses ids
    job_id: str
    user: str
    trains: bool
    run_ids: list[str]
    log: Path
    listing: Listing | None = None  # None once squeue has forgotten it

    @property
    def queued(self) -> bool:
        return self.listing is not None and self.listing.queued

    @property
    def stuck(self) -> bool:
        return self.listing is not None and self.listing.stuck

    @property
    def finished(self) -> bool:
        """Whether the job got to the end of its work, even if some of its runs failed."""
        return finished_mark(self.log.parent, self.job_id).exists()

    @property
    def waiting_for(self) -> str | None:
        """Slurm's reason why the job is pending, with what to change if that can help."""
        if self.listing is None or self.listing.reason == "None":
            return None
        advice = reasons.advice(self.listing.reason, self.trains)
        return f"{self.listing.reason}: {advice}" if advice else self.listing.reason

    def cause(self, accounted: str | None) -> str:
        """Why this job left its work undone."""
        if self.stuck:
            return f"Slurm job {self.job_id} cannot start: {self.waiting_for}"
        state = self.listing.state if self.listing else accounted
        try:
            log = self.log.read_text(errors="replace").rpartition(START_MARK)[2].strip()
        except OSError:
            log = None
        evidence = f"{log or ''}\nstate {state}".lower()
        why = next((why for sign, why in _SIGNS.items() if sign in evidence), None)
        if why is None and log is None:
            why = "it never started: it was cancelled, or its node cannot write to this folder"
        elif why is None and (setup := re.search(rf"(?:(.*)\n)?{SETUP_MARK}(.*)", log or "")):
            why = f"slurm.setup failed{setup[2]}" + (f" ({setup[1][:200]})" if setup[1] else "")
        elif why is None:
            lines = [line for line in (log or "").splitlines() if not line.startswith("srun:")]
            why = f"it left no result ({state or 'no state known'}: {''.join(lines[-1:])[:200]})"
        return f"Slurm job {self.job_id} ended: {why}"


def log_path(folder: Path, job_id: str) -> Path:
    return folder / f"{job_id}_0_log.out"


def finished_mark(folder: Path, job_id: str) -> Path:
    return folder / f"{job_id}_finished"


def record(folder: Path, name: str, trains: bool, runs_by_job: dict[str, list[str]]) -> None:
    entry = {"name": name, "user": getpass.getuser(), "trains": trains, "jobs": runs_by_job}
    publish_json(folder / "submission.json", entry)


def submitted_tasks(results: ResultsFolder, run_ids: Collection[str]) -> list[Task]:
    """The tasks that were ever given any of these runs, oldest first. Slurm is not asked."""
    tasks = []
    for child in names_in(results.slurm):
        folder = results.slurm / child
        if entry := read_json(folder / "submission.json"):
            tasks += [
                Task(entry["name"], job, entry["user"], entry["trains"], ids, log_path(folder, job))
                for job, given in entry["jobs"].items()
                for ids in [[final_id(run_id, results) for run_id in given]]
                if any(run_id in run_ids for run_id in [*given, *ids])
            ]
    return tasks


def with_listings(tasks: list[Task]) -> list[Task]:
    listings = commands.squeue({task.user for task in tasks}) if tasks else {}
    return [replace(task, listing=listings.get((task.name, task.job_id))) for task in tasks]


def latest_by_run(tasks: list[Task]) -> dict[str, list[Task]]:
    """Each run's latest attempt: a task, or a training task and the scoring task after it."""
    attempts: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        for run_id in task.run_ids:
            earlier = attempts[run_id]
            follows = len(earlier) == 1 and task.name == f"{earlier[0].name}-score"
            attempts[run_id] = [*earlier, task] if follows else [task]
    return dict(attempts)


def holder(attempt: list[Task], trained: bool) -> Task:
    """The task that has the run now, or whose fault it is that the run is not done."""
    first = attempt[0]
    return first if first.queued or not (trained and first.finished) else attempt[-1]
