"""Which job arrays a study needs, and what each asks Slurm for."""

import shutil
from dataclasses import dataclass

from disbench.execution.jobs import Job
from disbench.execution.tuning import Awaited
from disbench.launch.slurm import commands
from disbench.study.options import Slurm

Options = dict[str, str | int | bool]

_FOR_GPUS = ("gres", "gpu", "constraint", "nodelist")
_FOR_THEIR_NODES = ("partition", "qos", "reservation", "prefer")


@dataclass(frozen=True)
class Array:
    """One call of sbatch."""

    jobs: list[Job]
    trains: bool
    scores: bool
    parallelism: int
    follows: bool = False  # each task waits for its counterpart in the array before

    @property
    def awaits(self) -> bool:
        """Whether its runs are those of winners that are not known yet."""
        return isinstance(self.jobs[0].work[0].run, Awaited)

    def options(self, slurm: Slurm) -> Options:
        """sbatch's options, by their long names."""
        gpus = slurm.gpus if self.trains else 0
        asked: dict[str, str | int | None] = {
            "partition": slurm.partition,
            "account": slurm.account,
            "qos": slurm.qos,
            "gres": ":".join(filter(None, ["gpu", slurm.gpu_type, str(gpus)])) if gpus else None,
            # On a CPU, one thread rounds as the local workers do, and so gives their scores.
            "cpus-per-task": (slurm.cpus or 1 + gpus) if self.trains else 1,
            "mem": f"{round(slurm.memory_gb * 1024)}M" if slurm.memory_gb else None,
            "time": slurm.minutes,
            **slurm.sbatch,
        }
        if not slurm.gpus and "gres" not in slurm.sbatch:
            asked.pop("mem-per-gpu", None)
        if not self.trains:
            # A GPU partition or QOS may never start a job that asks for no GPU.
            dropped = (*_FOR_GPUS, *(_FOR_THEIR_NODES if slurm.gpus else ()))
            own = {"partition": slurm.score_partition, "qos": slurm.score_qos}
            asked = {k: v for k, v in asked.items() if not any(word in k for word in dropped)}
            asked |= {k: v for k, v in own.items() if v} | slurm.score_sbatch
        if asked.get("mem-per-cpu") or asked.get("mem-per-gpu"):  # sbatch takes one of the three
            del asked["mem"]
        return {k: v for k, v in asked.items() if v is not None and v is not False}

    def describe(self, slurm: Slurm) -> str:
        options = self.options(slurm) | {"array": f"0-{len(self.jobs) - 1}%{self.parallelism}"}
        flags = " ".join(f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items())
        what = " and ".join(w for w, on in [("train", self.trains), ("score", self.scores)] if on)
        after = ", each job after its stack has trained" if self.follows else ""
        after = after or (", with the winners' settings, after the trials" if self.awaits else "")
        runs = sum(len(job.work) for job in self.jobs)
        return f"sbatch {flags}  # {what} {runs:,} of the runs{after}"


def plan_arrays(training: list[Job], scoring: list[Job], slurm: Slurm) -> list[Array]:
    """Split at the user's or the cluster's limit, and share the parallelism among the parts."""
    limit = commands.largest_array() if shutil.which("scontrol") else 1000
    limit = min(limit, slurm.array_size or limit)
    apart = slurm.gpus > 0 if slurm.score_jobs is None else slurm.score_jobs
    arrays = []
    last = [job for job in training if isinstance(job.work[0].run, Awaited)]
    first = [job for job in training if not isinstance(job.work[0].run, Awaited)]
    for jobs, trains in (first, True), (scoring, False), (last, True):
        for start in range(0, len(jobs), limit):
            part = jobs[start : start + limit]
            share = min(len(part), max(1, slurm.array_parallelism * len(part) // len(jobs)))
            arrays.append(Array(part, trains, not (trains and apart), share))
            if trains and apart:
                arrays.append(Array(part, False, True, share, follows=True))
    return arrays
