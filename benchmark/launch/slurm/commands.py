"""Slurm's commands. None of this needs accounting."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT", "TIMEOUT"),
}
_NEVER_STARTS = re.compile(
    r"DependencyNeverSatisfied|BadConstraints|Partition(TimeLimit|NodeLimit|Config)|Invalid"
    r"|JobHoldMaxRequeue|failed.requeued.held|(QOS|Assoc)Max\w*PerJob"
)


class SlurmError(OSError):
    """Slurm could not be reached, or refused a command."""


@dataclass(frozen=True)
class Listing:
    """A line of `squeue`."""

    state: str
    reason: str

    @property
    def stuck(self) -> bool:
        """Pending for a reason that waiting will not mend."""
        return self.state == "PENDING" and bool(_NEVER_STARTS.search(self.reason))

    @property
    def queued(self) -> bool:
        return self.state not in _ENDED


def _call(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"cannot run {command[0]}: {error}") from error
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def squeue(users: Iterable[str]) -> dict[tuple[str, str], Listing]:
    """These users' jobs by (job name, id), one per array task. Ended ones stay a few minutes."""
    options = ["--noheader", "--array", "--all", "--states=all", "--format=%i|%T|%r|%j"]
    lines = _call("squeue", f"--user={','.join(sorted(users))}", *options).splitlines()
    rows = (line.split("|", 3) for line in lines if line.count("|") >= 3)
    return {(name, job_id): Listing(state, reason) for job_id, state, reason, name in rows}


def accounted_states(job_ids: Iterable[str]) -> dict[tuple[str, str], str]:
    """How jobs ended, by (job name, id), where the cluster keeps accounts; else nothing."""
    jobs = ",".join(sorted({job_id.split("_")[0] for job_id in job_ids}))
    try:
        lines = _call(
            "sacct", "-nXP", "--format=JobID,State,JobName", f"--jobs={jobs}"
        ).splitlines()
    except SlurmError:
        return {}
    rows = (line.split("|", 2) for line in lines if line.count("|") >= 2)
    return {(name, job_id): state.split(" ")[0] for job_id, state, name in rows}


def largest_array() -> int:
    config = _call("scontrol", "show", "config")
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    return max(1, min(map(int, limits), default=1000))


def cancel(job_ids: list[str]) -> None:
    for start in range(0, len(job_ids), 500):
        _call("scancel", "--quiet", *job_ids[start : start + 500])


def requeue(job_id: str) -> None:
    _call("scontrol", "requeue", job_id)
