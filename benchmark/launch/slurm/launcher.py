"""Running a study on Slurm: submit what no job holds, then wait or leave."""

import shutil
import time
from collections import Counter
from dataclasses import replace

from rich.console import Console

from disbench.base.errors import UsageError, plural
from disbench.base.locks import locked
from disbench.execution.backlog import Backlog, find_backlog
from disbench.execution.tuning import Awaited, final_id, with_finals
from disbench.launch.devices import default_stack_size
from disbench.launch.progress import Meter
from disbench.launch.runner import conclude, register, report_unscorable, split_jobs
from disbench.launch.slurm import commands, ledger, variables
from disbench.launch.slurm.arrays import Array, plan_arrays
from disbench.launch.slurm.commands import SlurmError
from disbench.launch.slurm.submit import submit_arrays
from disbench.launch.slurm.task import LATE_SECONDS
from disbench.launch.status import RunState, unfinished_states
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import ingest
from disbench.study.expand import Study

_ACTIVE = ("running", "queued")
_POLL = 2  # seconds between looks at the queue, at first
_PATIENCE = 600  # seconds for which Slurm may stay unreachable


def for_cluster(study: Study, device: str) -> Study:
    """The study with the `slurm` settings that `--device` and the site's variables give."""
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError("Slurm chooses the GPUs: use --device auto, cpu or cuda.")
    gpus = study.slurm.gpus if device == "auto" else int(device == "cuda")
    return replace(study, slurm=variables.completed(study.slurm).model_copy(update={"gpus": gpus}))


def arrays_for(
    study: Study, results: ResultsFolder, backlog: Backlog, stack_size: int | None
) -> list[Array]:
    """The arrays for the missing work that no job or process holds."""
    states = unfinished_states(results, backlog.work)
    free = [work for run_id, work in backlog.work.items() if states[run_id].state not in _ACTIVE]
    size = stack_size or default_stack_size(study.slurm.gpus > 0)
    return plan_arrays(*split_jobs(study, results, free, size), study.slurm)


def run_on_slurm(
    study: Study, database: Database, stack_size: int | None, detach: bool, console: Console
) -> dict[str, str]:
    """Returns the cause of each failed run; with `detach`, only of those that lack files."""
    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise UsageError(
            "--launcher slurm needs sbatch and srun, which this machine does not have."
        )
    began, study = time.monotonic(), with_finals(study, database)
    backlog = register(study, database, console)
    causes: dict[str, str] = {}
    if backlog.work:
        waiting = _Waiting(study, database, stack_size, console)
        waiting.submit()
        if detach:
            console.print(
                "`bench status` shows how the jobs are doing, and `bench cancel` stops them."
            )
            return report_unscorable(backlog, console)
        try:
            causes, study = waiting.wait(backlog), waiting.study
        except KeyboardInterrupt:
            console.print(
                "The jobs go on. Repeat the same command to wait for them again, or stop them "
                "with `bench cancel`."
            )
            raise
    return conclude(study, database, causes, time.monotonic() - began, console)


class _Waiting:
    def __init__(
        self, study: Study, database: Database, stack_size: int | None, console: Console
    ) -> None:
        self.study, self._database = study, database
        self._stack_size, self._console = stack_size, console
        self._submitted: set[str] = set()

    def _backlog(self) -> Backlog:
        ingest(self._database)
        self.study = with_finals(self.study, self._database)
        return find_backlog(self._database, self.study.runs, self.study.wanted)

    def submit(self, only: set[str] | None = None) -> None:
        results = self._database.folder
        with locked(results.path / "submit.lock"):  # two commands at once submit each run once
            backlog = self._backlog()
            trials = {run_id for run_id, work in backlog.work.items() if work.run.validation}
            backlog.work = {i: w for i, w in backlog.work.items() if only is None or i in only}
            arrays = arrays_for(self.study, results, backlog, self._stack_size)
            run_ids = {i for array in arrays for job in array.jobs for i in job.run_ids}
            # Jobs that can never start, and scoring jobs behind them, would stay queued for ever.
            earlier = ledger.with_listings(ledger.submitted_tasks(results, run_ids))
            stale = [t for t in earlier if t.queued and (t.stuck or run_ids.issuperset(t.run_ids))]
            commands.cancel([task.job_id for task in stale])
            for run_id in run_ids:
                results.run(run_id).forget_failure()
            holding = ledger.with_listings(ledger.submitted_tasks(results, trials - run_ids))
            after = sorted({task.job_id for task in holding if task.queued})
            job_ids = submit_arrays(arrays, self.study.slurm, results, after)
        self._submitted |= run_ids
        for job_id, array in zip(job_ids, arrays, strict=True):
            what = "train" if array.trains else "score"
            what += " the winners, after their trials" if array.awaits else ""
            self._console.print(
                f"Submitted job {job_id}: {plural(len(array.jobs), 'task')} to {what}."
            )
        if held := len(backlog.work) - len(run_ids):
            self._console.print(f"Already queued or running: {plural(held, 'run')}.")

    def wait(self, backlog: Backlog) -> dict[str, str]:
        began = heard = active_at = time.monotonic()
        results = self._database.folder
        with Meter(self._console, results, backlog.work.values()) as meter:
            while True:
                # Gently: every 30 s after half an hour.
                time.sleep(min(30, _POLL + (time.monotonic() - began) / 60))
                try:
                    states = self._states()
                except SlurmError as error:
                    if time.monotonic() - heard > _PATIENCE:
                        raise
                    meter.say(f"Slurm does not answer; trying again: {error}")
                    continue
                heard = time.monotonic()
                now = {i: states.get(final_id(i, results)) for i in backlog.work}
                meter.end(i for i, state in now.items() if not state or state.state == "failed")
                counts = Counter(state.state for state in states.values())
                running = [i for i, state in now.items() if state and state.state == "running"]
                meter.update(running, f"{counts['running']:,} running, {counts['queued']:,} queued")
                for state in states.values():
                    if state.state == "queued" and "slurm." in (state.cause or ""):
                        meter.say(f"Jobs are waiting for {state.cause}.")
                # Another command's job has ended well, but was asked for less than we want.
                if more := {i for i, s in states.items() if s.state == "pending"} - self._submitted:
                    self.submit(more)
                elif counts["running"] or counts["queued"]:
                    active_at = heard
                elif not counts["pending"] or heard - active_at > LATE_SECONDS:
                    break
        awaited = {run.id for run in self.study.runs if isinstance(run, Awaited)}
        for run_id, state in states.items():
            if state.cause and state.log and run_id not in awaited:
                results.run(run_id).report_failure(state.cause, state.log)
        return {run_id: state.cause for run_id, state in states.items() if state.cause}

    def _states(self) -> dict[str, RunState]:
        """A run can finish while Slurm is asked, so what is missing is looked up again after."""
        states = unfinished_states(self._database.folder, self._backlog().work)
        if any(state.state not in _ACTIVE for state in states.values()):
            left = self._backlog().work
            if left.keys() - states.keys():  # a search has just found its winner
                return self._states()
            return {run_id: states[run_id] for run_id in left}
        return states
