"""What runs inside a Slurm job. It always resumes from the disk, however it came to start."""

import os
import platform
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import submitit

from disbench.execution.jobs import Job, Outcome, Stop
from disbench.execution.scoring import score_job
from disbench.execution.tuning import Awaited, settled
from disbench.launch.slurm import commands, ledger
from disbench.store.files import publish_json, read_json

STARTED = "DISBENCH_JOB_STARTED"
LATE_SECONDS = 90
"""How late a network file system can show another job's last files."""


def _with_winner(job: Job, stop: Stop) -> Job:
    """A job of final runs starts when the jobs of their trials have ended, well or not."""
    until = time.monotonic() + LATE_SECONDS
    while isinstance(found := settled(job), str):
        run = job.work[0].run
        assert isinstance(run, Awaited)
        failed = any(job.results.run(run_id).failure() for run_id in run.search.run_ids)
        if failed or stop() or time.monotonic() > until:
            raise SystemExit(found)
        time.sleep(5)
    return found


@dataclass(frozen=True)
class SlurmTask:
    """The same for all the jobs of an array, each of which calls it with its own `Job`."""

    folder: Path
    trains: bool
    scores: bool
    on_gpu: bool
    seconds: int  # from the job's start until it should save
    requeues: int

    def __call__(self, job: Job) -> None:
        # submitit's own handlers ignore SIGTERM, and raise inside whatever code is running.
        signals: set[int] = set()
        for number in signal.SIGUSR2, signal.SIGTERM:
            signal.signal(number, lambda number, _: signals.add(number))
        # Slurm's warning is lost if it comes while Python starts, so watch the clock as well.
        deadline = float(os.environ[STARTED]) + self.seconds

        def stop() -> bool:
            return bool(signals) or time.time() > deadline

        job = _with_winner(job, stop)
        outcomes: list[Outcome] = []
        if self.trains:
            outcomes.append(self._train(job, stop))
        if self.scores and not any(outcome.stopped for outcome in outcomes):
            outcomes.append(score_job(job, stop))
        for outcome in outcomes:
            for line in [
                *outcome.notes,
                *(f"{i} failed: {why}" for i, why in outcome.failed.items()),
            ]:
                print(line)
        job_id = submitit.JobEnvironment().job_id
        if not any(outcome.stopped for outcome in outcomes):
            ledger.finished_mark(self.folder, job_id).touch()
        elif signals and commands.in_grace_time(job_id):
            # Slurm takes a job that ends within its grace time for complete.
            print("saved because of a preemption; requeueing")
            commands.requeue(job_id)
        elif signal.SIGTERM not in signals:  # else Slurm is cancelling or requeueing it already
            self._requeue(job, job_id)

    def _train(self, job: Job, stop: Stop) -> Outcome:
        """A job without the GPU that it was given fails: a CPU would take it days, unnoticed."""
        from disbench.execution.training import train_job
        from disbench.launch.devices import gpu_faults

        device = "cuda:0" if self.on_gpu else "cpu"
        fault = self.on_gpu and gpu_faults([device]).get(device)
        if not fault:
            return train_job(job, device, stop)
        if stop():  # Slurm's signal has ended the trial too
            return Outcome(stopped=True)
        cause = (
            f"on node {platform.node()}, {fault} Mend the installation or slurm.setup, leave the "
            "node out with `exclude` in slurm.sbatch, or train on CPUs with --device cpu"
        )
        self._fail(job, cause)
        return Outcome(failed=dict.fromkeys(job.run_ids, cause))

    def _fail(self, job: Job, cause: str) -> None:
        log = ledger.log_path(self.folder, submitit.JobEnvironment().job_id)
        for work in job.work:
            job.folder(work.run).report_failure(cause, log)

    def _requeue(self, job: Job, job_id: str) -> None:
        tally = self.folder / f"{job_id}_requeues.json"
        used = read_json(tally) or 0
        if used < self.requeues:
            publish_json(tally, used + 1)
            print(f"saved before the time limit; requeue {used + 1} of {self.requeues}")
            commands.requeue(job_id)
            return
        cause = (
            f"Slurm job {job_id} reached its time limit after {used} requeues: raise "
            "slurm.minutes or slurm.requeues, or run the same command to go on"
        )
        self._fail(job, cause)
