"""Slurm's commands. None of this needs accounting."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from disbench.launch.slurm import reasons, variables

_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "SPECIAL_EXIT", "TIMEOUT"),
}


class SlurmError(OSError):
    """Slurm could not be reached, or refused a command."""


@dataclass(frozen=True)
class Listing:
    """A line of `squeue`."""

    state: str
    partitions: str
    reason: str

    @property
    def stuck(self) -> bool:
        """Pending for a reason that waiting will not mend.

        A job that may run in several partitions shows the reason of only one of them.
        """
        certain = self.state == "PENDING" and "," not in self.partitions
        return certain and reasons.is_final(self.reason)

    @property
    def queued(self) -> bool:
        return self.state not in _ENDED


def _call(*command: str) -> str:
    env = variables.for_commands()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"cannot run {command[0]}: {error}") from error
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def squeue(users: Iterable[str]) -> dict[tuple[str, str], Listing]:
    """These users' jobs by (job name, id), one per array task. Ended ones stay a few minutes."""
    options = ["--noheader", "--array", "--all", "--states=all", "--format=%i|%T|%P|%r|%j"]
    lines = _call("squeue", f"--user={','.join(sorted(users))}", *options).splitlines()
    rows = (line.split("|", 4) for line in lines if line.count("|") >= 4)
    return {(name, job_id): Listing(*fields) for job_id, *fields, name in rows}


def in_grace_time(job_id: str) -> bool:
    """Whether the job has been chosen for preemption, and still runs."""
    fields = _call(
        "squeue", "--noheader", "--all", f"--jobs={job_id}", "--Format=State,PreemptTime"
    )
    return bool(re.search(r"RUNNING\s+\d", fields))


def accounted_states(job_ids: Iterable[str]) -> dict[tuple[str, str], str]:
    """How jobs ended, by (job name, id), where the cluster keeps accounts; else nothing."""
    jobs = ",".join(sorted({job_id.split("_")[0] for job_id in job_ids}))
    options = ["-nXP", "--format=JobID,State,JobName", f"--jobs={jobs}"]
    if cluster := variables.cluster():  # the one command that does not read the variable
        options.append(f"--clusters={cluster}")
    try:
        lines = _call("sacct", *options).splitlines()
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
    """Unless it has ended, so that a job that was cancelled just now stays cancelled."""
    _call("scontrol", "requeue", "Incomplete", job_id)
