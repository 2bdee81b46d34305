"""The job that holds a device: it trains a stack, then does the scoring that needs the models."""

import gc
import platform
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from disbench.base.errors import first_line, plural
from disbench.execution.backlog import Work
from disbench.execution.jobs import Job, Outcome, Stop, claimed
from disbench.execution.model_scoring import ModelScorer
from disbench.runs.restore import Splits, latest_checkpoint, untrained_model
from disbench.spec import RunSpec
from disbench.store.files import publish
from disbench.store.records import TrainingRecord
from disbench.training.checkpoint import Checkpoint
from disbench.training.feed import ImagePool
from disbench.training.memory import peak_bytes
from disbench.training.modes import keep_compiled_code
from disbench.training.trainer import CannotStack, Member, Trainer


def train_job(job: Job, device: str, stop: Stop) -> Outcome:
    outcome = Outcome()
    with claimed(job, outcome) as mine:
        mine = [work for work in mine if work.needs_model(job.folder(work.run))]
        if mine:
            with outcome.catching(*(job.folder(work.run) for work in mine)), _without_denormals():
                _Session(job, torch.device(device), stop, outcome).run(mine)
    return outcome


@contextmanager
def _without_denormals() -> Iterator[None]:
    """The gradients of sure pixels underflow, and a CPU is many times slower on such numbers.

    Enter this before torch starts its threads, which copy the setting.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class _Session:
    def __init__(self, job: Job, device: torch.device, stop: Stop, outcome: Outcome) -> None:
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.cuda.reset_peak_memory_stats(device)
            torch.backends.cudnn.benchmark = True
            keep_compiled_code()
        self.job, self.device, self.stop, self.outcome = job, device, stop, outcome
        self.dataset, self.splits = job.data.load(), Splits(job.data)
        self.scorer = ModelScorer(job, self.dataset, self.splits, device, outcome)
        self.notes: list[str] = []

    def run(self, mine: list[Work]) -> None:
        by_step: dict[int, list[tuple[RunSpec, Checkpoint | None]]] = defaultdict(list)
        for work in mine:
            folder = self.job.folder(work.run)
            folder.sweep()
            if work.train:
                with self.outcome.catching(folder):
                    resume, problems = latest_checkpoint(work.run, self.job.results)
                    for problem in problems:
                        self.outcome.note([folder], problem)
                    by_step[resume.step if resume else 0].append((work.run, resume))
        for stack in by_step.values():
            self.train(stack)
        left = [work.refreshed(self.job.folder(work.run)) for work in mine]
        self.scorer.score([work for work in left if not work.train], self.stop)

    def train(self, stack: list[tuple[RunSpec, Checkpoint | None]]) -> None:
        """Train the runs together, or else in smaller stacks."""
        if self.stop():
            self.outcome.stopped = True
            return
        runs = [run for run, _ in stack]
        folders = [self.job.folder(run) for run in runs]
        size = 0
        with self.outcome.catching(*folders):
            try:
                trainer = self.trainer(stack)
                self.advance(trainer, runs)
            except CannotStack as error:
                size, note = 1, f"{runs[0].model} trains one run at a time: {error}"
            except torch.OutOfMemoryError as error:
                if len(stack) == 1:
                    raise
                size = (len(stack) + 1) // 2
                note = f"{plural(len(stack), 'run')} do not fit on {self.device} at once, so they "
                note += f"train {size} at a time ({first_line(error)[:80]})"
            else:
                self.conclude(trainer, runs)
        trainer = None  # type: ignore[assignment]
        if size:
            gc.collect()
            torch.cuda.empty_cache()
            self.notes.append(note)
            self.outcome.note(folders, note)
            for start in range(0, len(stack), size):
                self.train(stack[start : start + size])

    def trainer(self, stack: list[tuple[RunSpec, Checkpoint | None]]) -> Trainer:
        members = [
            Member(
                untrained_model(run, self.job.data, self.job.results),
                run.seed,
                self.splits.of(run).train,
                resume,
            )
            for run, resume in stack
        ]
        run, model = stack[0][0], members[0].model
        if model.version != run.params["version"]:
            raise RuntimeError(f"{run.model} has changed version since this job was planned")
        if model.unstackable and len(members) > 1:
            raise CannotStack(model.unstackable)
        pool = ImagePool(self.dataset, [member.train_rows for member in members], self.device)
        return Trainer(members, pool, run.params["precision"])

    def advance(self, trainer: Trainer, runs: list[RunSpec]) -> None:
        """Train to the end, saving at the chosen steps, every so often, and when told to stop."""
        last, policy = runs[0].steps, self.job.checkpoints
        saved_at, said = time.monotonic(), 0
        while trainer.step < last and len(trainer.diverged) < len(runs):
            goal = min(step for step in (*policy.at, last) if step > trainer.step)
            # A GPU stands still while each run's progress is written, perhaps over a network.
            until = time.monotonic() + max(2, len(runs) / 4)
            trainer.advance(goal, lambda: self.stop() or time.monotonic() > until)  # noqa: B023
            for note in trainer.notes[said:]:
                self.outcome.note([self.job.folder(run) for run in runs], note)
            said, stopping = len(trainer.notes), self.stop()
            due = time.monotonic() - saved_at > 60 * policy.minutes
            if trainer.step == goal or stopping or due:
                self.save(trainer, runs)
                saved_at = time.monotonic()
            for run in runs:
                self.job.folder(run).report_progress(trainer.step)
            if stopping:
                return

    def save(self, trainer: Trainer, runs: list[RunSpec]) -> None:
        for index, run in enumerate(runs):
            if index not in trainer.diverged and trainer.step:
                path = self.job.folder(run).checkpoint(trainer.step)
                publish(path, trainer.checkpoint(index).to_bytes())
                self.drop_passing_checkpoints(run, keep=2)  # the older, in case this one is torn

    def drop_passing_checkpoints(self, run: RunSpec, keep: int) -> None:
        """Delete the checkpoints that were only for resuming, but for the newest `keep`."""
        folder, chosen = self.job.folder(run), (*self.job.checkpoints.at, run.steps)
        passing = [step for step in folder.checkpoint_steps() if step not in chosen]
        for step in passing[: max(0, len(passing) - keep)]:
            folder.checkpoint(step).unlink()

    def conclude(self, trainer: Trainer, runs: list[RunSpec]) -> None:
        """Publish how each run ended. A trained run's last checkpoint and codes come first."""
        for index, run in enumerate(runs):
            diverged = index in trainer.diverged
            if not diverged and (trainer.step < run.steps or self.stop()):
                self.outcome.stopped = True
                continue
            with self.outcome.catching(self.job.folder(run)):
                learned: dict[str, Any] = {}
                if not diverged:
                    model = self.scorer.model(run, run.steps)
                    diverged = not self.scorer.encode(run, model, run.steps, "test")
                    learned = model.learned()
                self.job.folder(run).publish(
                    TrainingRecord(
                        run=run,
                        status="diverged" if diverged else "trained",
                        step=trainer.diverged.get(index, run.steps),
                        factor_names=list(self.dataset.info.factor_names),
                        seconds=trainer.seconds[index],
                        device=_describe(self.device),
                        precision=trainer.precision,
                        engine=str(trainer.mode),
                        stack_size=len(runs),
                        peak_bytes=peak_bytes(self.device),
                        host=platform.node(),
                        git_commit=self.job.git_commit,
                        notes=self.notes + trainer.notes,
                        learned=learned,
                        data_source=self.job.data.model_dump(mode="json"),
                        data_summary=self.splits.of(run).summary,
                        curves=trainer.curves[index].points(),
                    )
                )
                self.drop_passing_checkpoints(run, keep=0)


def _describe(device: torch.device) -> str:
    return f"cuda: {torch.cuda.get_device_name(device)}" if device.type == "cuda" else device.type
