"""Handing arrays to Slurm, through submitit."""

import os
import re
import shlex
import sys
import time
import uuid
from collections.abc import Collection

import submitit
from submitit.core.utils import FailedJobError

from disbench.base.errors import UsageError
from disbench.datasets.cache import data_home
from disbench.execution.jobs import KEEP_FREED_MEMORY, THREAD_LIMITS
from disbench.launch.slurm import commands, ledger, reasons, variables
from disbench.launch.slurm.arrays import Array, Options
from disbench.launch.slurm.task import STARTED, SlurmTask
from disbench.store.folders import ResultsFolder
from disbench.study.options import Slurm

_PYTHON = " ".join(
    [
        # Left alone, srun starts a task on each CPU, and Slurm may allot more than were asked for.
        'srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK"',
        "--unbuffered --export=ALL",
        # A warning of the time limit or of a preemption would kill a Python that is still starting.
        """sh -c 'trap "" USR2 TERM; exec "$0" "$@"'""",
        shlex.quote(sys.executable),
    ]
)


def check_folder(results: ResultsFolder) -> None:
    """submitit puts job ids in place of these, and Slurm reads a backslash as "no job ids"."""
    if found := re.search(r"%[jtaA]|\\", str(results.path)):
        raise UsageError(
            f"Slurm jobs cannot keep their files in {results.path}, because of the '{found[0]}' "
            "in that path. Rename the folder, or choose another with --db."
        )


def submit_arrays(
    arrays: list[Array], slurm: Slurm, results: ResultsFolder, trials: Collection[str] = ()
) -> list[str]:
    """Returns each array's job id. `trials` are earlier jobs that the winners must wait for."""
    submitted: list[str] = []
    name = ""
    for array in arrays:
        options = array.options(slurm)
        if array.follows:
            name += "-score"
            kind = "aftercorr" if len(array.jobs) > 1 else "afterok"
            options |= {"dependency": f"{kind}:{submitted[-1]}", "kill-on-invalid-dep": "yes"}
        else:
            name = f"disbench-{uuid.uuid4().hex[:8]}"
            before = [
                *trials,
                *(i for i, a in zip(submitted, arrays, strict=False) if not a.awaits),
            ]
            if array.awaits and before:
                options |= {"dependency": f"afterany:{':'.join(before)}"}
        try:
            submitted.append(_submit(array, name, options, slurm, results))
        except FailedJobError as error:
            if array.follows:  # or the next command would find the runs queued, and add no scoring
                commands.cancel([submitted.pop()])
            said = str(error).strip()
            fix = reasons.remedy(said, array.trains) or "change the `slurm` settings"
            no_gpus = " (with no GPUs: --device cpu)" if "gres" in options else ""
            kept = " The jobs before it stay queued; the same command submits the rest."
            raise UsageError(
                f"Slurm refused a job: {said}\n{array.describe(slurm)}\n"
                f"To mend it, {fix}{no_gpus}.{kept if submitted else ''}"
            ) from error
    return submitted


def _preamble(slurm: Slurm, threads: int) -> list[str]:
    """The job script's lines before srun."""
    report = f'echo "{ledger.SETUP_MARK} with exit code $? at: $BASH_COMMAND"'
    return [
        f"export {STARTED}=$(date +%s) DISBENCH_DATA={shlex.quote(str(data_home()))}",
        *(f"export {variable}={threads}" for variable in THREAD_LIMITS),
        *(f"export {variable}={size}" for variable, size in KEEP_FREED_MEMORY.items()),
        "unset SLURM_CLUSTERS  # the job is on that cluster now",
        f"echo '{ledger.START_MARK}'",
        # Not `set -e`: `module` and sourced scripts run commands that may fail harmlessly.
        "trap 'code=$?; (( ${#BASH_SOURCE[@]} > 1 )) || exit $code' ERR",
        f"trap '${{disbench_ready:+:}} {report}' EXIT",
        *slurm.setup,
        "trap - ERR; disbench_ready=1",
    ]


def _submit(array: Array, name: str, options: Options, slurm: Slurm, results: ResultsFolder) -> str:
    folder = results.slurm / f"{time.time_ns()}-{name}"
    on_gpu = array.trains and slurm.gpus > 0
    warning = min(slurm.signal_seconds, slurm.minutes * 15)
    log = ledger.log_path(folder, "%A_%a" if len(array.jobs) > 1 else "%j")
    ours = {
        "output": f"{str(folder).replace('%', '%%')}/{log.name}",
        "signal": f"USR2@{warning}",
        "requeue": True,
    }
    executor = submitit.SlurmExecutor(folder, python=_PYTHON)
    executor.update_parameters(
        job_name=name,
        time=slurm.minutes,
        array_parallelism=array.parallelism,
        wckey=None,
        stderr_to_stdout=True,
        use_srun=False,
        additional_parameters={"export": "ALL"} | options | ours,
        setup=_preamble(slurm, threads=1 if on_gpu else int(options["cpus-per-task"])),
    )
    seconds = 60 * slurm.minutes - warning
    task = SlurmTask(folder, array.trains, array.scores, on_gpu, seconds, slurm.requeues)
    address = variables.address()
    with submitit.helpers.clean_env():
        os.environ.update(address)
        jobs = executor.map_array(task, array.jobs)
    runs = {handle.job_id: job.run_ids for handle, job in zip(jobs, array.jobs, strict=True)}
    ledger.record(folder, name, array.trains, runs)
    return jobs[0].job_id.split("_")[0]
