"""Turning jobs into Slurm arrays, through submitit."""

import os
import shlex
import shutil
import sys
import time
import uuid
from dataclasses import dataclass
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from disbench.base.errors import UsageError
from disbench.execution.jobs import THREAD_LIMITS, Job
from disbench.launch.slurm import commands, ledger
from disbench.launch.slurm.task import STARTED, SlurmTask
from disbench.store.folders import ResultsFolder
from disbench.study.options import Slurm

_GPU_OPTIONS = ("gres", "gpu", "constraint", "nodelist")
# The warning of the time limit would kill a Python that has not yet set its handlers.
_PYTHON = f"""sh -c 'trap "" USR2; exec "$0" "$@"' {shlex.quote(sys.executable)}"""


@dataclass(frozen=True)
class Array:
    """One call of sbatch."""

    jobs: list[Job]
    trains: bool
    scores: bool
    parallelism: int
    follows: bool = False  # each task waits for its counterpart in the array before

    def parameters(self, slurm: Slurm) -> dict[str, Any]:
        """submitit's names for sbatch's options."""
        gpus = slurm.gpus if self.trains else 0
        extra = {
            option: value
            for option, value in slurm.sbatch.items()
            if value is not False and (self.trains or not any(g in option for g in _GPU_OPTIONS))
        }
        parameters = {
            "partition": slurm.partition
            if self.trains
            else slurm.score_partition or slurm.partition,
            "account": slurm.account,
            "qos": slurm.qos,
            "gres": ":".join(filter(None, ["gpu", slurm.gpu_type, str(gpus)])) if gpus else None,
            "cpus_per_task": slurm.cpus if self.trains else 1,
            "mem": f"{round(slurm.memory_gb * 1024)}M",
            "time": slurm.minutes,
            "array_parallelism": self.parallelism,
        }
        chosen = {key: value for key, value in parameters.items() if value is not None}
        return chosen | {"additional_parameters": extra}

    def describe(self, slurm: Slurm) -> str:
        parameters = self.parameters(slurm)
        parameters |= parameters.pop("additional_parameters")
        parameters["array"] = f"0-{len(self.jobs) - 1}%{parameters.pop('array_parallelism')}"
        options = " ".join(
            f"--{key.replace('_', '-')}={value}" for key, value in parameters.items()
        )
        what = " and ".join(w for w, on in [("train", self.trains), ("score", self.scores)] if on)
        after = ", each job after its stack has trained" if self.follows else ""
        runs = sum(len(job.work) for job in self.jobs)
        return f"sbatch {options}  # {what} {runs:,} of the runs{after}"


def plan_arrays(training: list[Job], scoring: list[Job], slurm: Slurm) -> list[Array]:
    """Split at the cluster's limit, and share the parallelism among the parts."""
    limit = commands.largest_array() if shutil.which("scontrol") else 1000
    apart = slurm.gpus > 0 if slurm.score_jobs is None else slurm.score_jobs
    arrays = []
    for jobs, trains in (training, True), (scoring, False):
        for start in range(0, len(jobs), limit):
            part = jobs[start : start + limit]
            share = min(len(part), max(1, slurm.array_parallelism * len(part) // len(jobs)))
            arrays.append(Array(part, trains, not (trains and apart), share))
            if trains and apart:
                arrays.append(Array(part, False, True, share, follows=True))
    return arrays


def submit_arrays(arrays: list[Array], slurm: Slurm, results: ResultsFolder) -> list[str]:
    """Returns each array's job id."""
    submitted: list[str] = []
    name = ""
    for array in arrays:
        parameters = array.parameters(slurm)
        if array.follows:
            name += "-score"
            kind = "aftercorr" if len(array.jobs) > 1 else "afterok"
            parameters["dependency"] = f"{kind}:{submitted[-1]}"
            parameters["additional_parameters"]["kill-on-invalid-dep"] = "yes"
        else:
            name = f"disbench-{uuid.uuid4().hex[:8]}"
        try:
            submitted.append(_submit(array, name, parameters, slurm, results))
        except FailedJobError as error:
            kept = " The jobs before it stay queued; the same command submits the rest."
            raise UsageError(
                f"Slurm refused a job: {str(error).strip()}\n{array.describe(slurm)}\nChange the "
                f"`slurm` settings (with no GPUs: --device cpu).{kept if submitted else ''}"
            ) from error
    return submitted


def _submit(
    array: Array, name: str, parameters: dict[str, Any], slurm: Slurm, results: ResultsFolder
) -> str:
    folder = results.slurm / f"{time.time_ns()}-{name}"
    on_gpu = "gres" in parameters
    threads = 1 if on_gpu else parameters["cpus_per_task"]
    warning = min(slurm.signal_seconds, slurm.minutes * 15)
    parameters["additional_parameters"] |= {"requeue": True}
    executor = submitit.SlurmExecutor(folder, python=_PYTHON)
    executor.update_parameters(
        **parameters,
        job_name=name,
        wckey=None,
        signal_delay_s=warning,
        stderr_to_stdout=True,
        srun_args=["--open-mode=append", f"--cpus-per-task={parameters['cpus_per_task']}"],
        setup=[
            f"export {STARTED}=$(date +%s)",
            *(f"export {variable}={threads}" for variable in THREAD_LIMITS),
            f"echo '{ledger.START_MARK}'",
            *slurm.setup,
        ],
    )
    seconds = 60 * slurm.minutes - warning
    task = SlurmTask(folder, array.trains, array.scores, on_gpu, seconds, slurm.requeues)
    # Inside a job, the variables that describe it would leak into the new ones.
    kept = {k: v for k, v in os.environ.items() if k == "SLURM_CONF" or k.startswith("SBATCH_")}
    with submitit.helpers.clean_env():
        os.environ.update(kept)
        jobs = executor.map_array(task, array.jobs)
    runs = {handle.job_id: job.run_ids for handle, job in zip(jobs, array.jobs, strict=True)}
    ledger.record(folder, name, array.trains, runs)
    return jobs[0].job_id.split("_")[0]
