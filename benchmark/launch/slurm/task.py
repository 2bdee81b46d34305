"""What runs inside a Slurm job. It always resumes from the disk, however it came to start."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import submitit

from disbench.execution.jobs import Job, Outcome
from disbench.execution.scoring import score_job
from disbench.launch.slurm import commands, ledger
from disbench.store.files import publish_json, read_json

STARTED = "DISBENCH_JOB_STARTED"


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

        outcomes: list[Outcome] = []
        if self.trains:
            from disbench.execution.training import train_job

            outcomes.append(train_job(job, self._device(), stop))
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

    def _device(self) -> str:
        import torch

        if self.on_gpu and not torch.cuda.is_available():
            print(f"torch {torch.__version__} sees no GPU in this job, so it trains on the CPU")
        return "cuda:0" if self.on_gpu and torch.cuda.is_available() else "cpu"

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
        for work in job.work:
            job.folder(work.run).report_failure(cause, ledger.log_path(self.folder, job_id))
