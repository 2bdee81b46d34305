"""The job that holds a device: it trains a stack, then does the scoring that needs the models."""

import platform
import time
import warnings
from collections import defaultdict
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from disbench.base.errors import first_line, plural
from disbench.execution.backlog import Work
from disbench.execution.continuing import afresh, continue_earlier
from disbench.execution.jobs import Job, Outcome, Stop, Stopped, claimed
from disbench.execution.model_scoring import ModelScorer
from disbench.execution.stack_limit import StackLimit
from disbench.models import Encoder
from disbench.models.versions import run_version
from disbench.runs.restore import (
    Splits,
    latest_sound_step,
    python_state,
    require_same_method,
    save_fit,
    untrained_model,
)
from disbench.spec import RunSpec
from disbench.store.files import publish
from disbench.store.records import DIVERGED, TrainingRecord
from disbench.training.checkpoint import Checkpoint
from disbench.training.device import training_on
from disbench.training.feed import ImagePool
from disbench.training.memory import is_out_of_memory, peak_bytes
from disbench.training.modes import Mode
from disbench.training.recipe import Recipe
from disbench.training.trainer import CannotStack, Member, Trainer

if TYPE_CHECKING:
    from disbench.execution.tensorboard import Boards


def train_job(job: Job, device: str, stop: Stop, outcome: Outcome | None = None) -> Outcome:
    outcome = outcome or Outcome()
    with claimed(job, outcome) as mine:
        mine = [work for work in mine if work.needs_model(job.folder(work.run))]
        if mine:
            folders = [job.folder(work.run) for work in mine]
            with outcome.catching(*folders), training_on(torch.device(device)):
                _Session(job, torch.device(device), stop, outcome).run(mine)
    return outcome


class _Session:
    def __init__(self, job: Job, device: torch.device, stop: Stop, outcome: Outcome) -> None:
        self.job, self.device, self.stop, self.outcome = job, device, stop, outcome
        job.data.prepare()
        self.splits = Splits(job.data, job.results)
        self.scorer = ModelScorer(job, self.splits, device, outcome, stop)
        self.notes: list[str] = []
        self.limit = StackLimit(job, device, _describe(device))

    def run(self, mine: list[Work]) -> None:
        for work in mine:
            folder = self.job.folder(work.run)
            folder.sweep()
            with self.outcome.catching(folder):
                keep = self.job.checkpoints.at
                if work.train and (
                    note := continue_earlier(work, self.job.data, self.job.results, keep)
                ):
                    self.outcome.note([folder], note)
        for run in (work.run for work in mine if work.train and not work.run.trains):
            with self.outcome.catching(self.job.folder(run)):
                self.fit(run)
        runs = [work.run for work in mine if work.train and work.run.trains]
        size = self.limit.known() or len(runs)
        if size < len(runs):
            self.note(runs, f"runs train {size} at a time, since more did not fit on {self.device}")
        self.train_in_stacks(runs, size)
        left = [work.refreshed(self.job.folder(work.run)) for work in mine]
        self.scorer.score([work for work in left if not work.train])

    def fit(self, run: RunSpec) -> None:
        """All that stands for training, for an encoder that takes no steps."""
        folder, began = self.job.folder(run), time.perf_counter()
        if self.stop():
            raise Stopped
        with warnings.catch_warnings(record=True) as said:
            model = self.scorer.model(run, 0)
        assert isinstance(model, Encoder)
        seconds, notes = time.perf_counter() - began, []
        if model.fits:
            save_fit(model, folder.checkpoint(0), seconds)
            notes = list(dict.fromkeys(f"{run.model}: {warning.message}" for warning in said))
        for note in notes:
            self.outcome.note([folder], note)
        if not self.scorer.encode(run, model, 0, run.split):
            raise ValueError(f"{run.model} gave codes that are NaN or infinite")
        folder.publish(self.record(run, status="trained", step=0, seconds=seconds, notes=notes))

    def note(self, runs: list[RunSpec], text: str) -> None:
        self.notes.append(text)
        self.outcome.note(map(self.job.folder, runs), text)

    def train_in_stacks(self, runs: list[RunSpec], size: int) -> None:
        """Runs share a stack if their newest sound checkpoints are of the same step."""
        by_step: dict[int, list[RunSpec]] = defaultdict(list)
        for run in runs:
            with self.outcome.catching(self.job.folder(run)):
                step, problems = latest_sound_step(run, self.job.results)
                for problem in problems:
                    self.outcome.note([self.job.folder(run)], problem)
                if step and (lost := python_state(run, self.job.data, self.job.results, step)):
                    self.note([run], afresh(run, lost))
                    step = 0
                by_step[step].append(run)
        for step, waiting in by_step.items():
            while waiting:
                size = min(size, self.limit.found or size)
                self.train(waiting[:size], step)
                waiting = waiting[size:]

    def train(self, runs: list[RunSpec], step: int) -> None:
        """Train the runs together from `step`, or else in smaller stacks."""
        if self.stop():
            self.outcome.stopped = True
            return
        size = 0
        with self.outcome.catching(*map(self.job.folder, runs)):
            try:
                self.train_stack(runs, step)
            except CannotStack as error:
                size, note = 1, f"{runs[0].model} trains one run at a time: {error}"
            except Exception as error:
                if len(runs) == 1 or not is_out_of_memory(error):
                    raise
                size = self.limit.found = (len(runs) + 1) // 2
                note = f"{plural(len(runs), 'run')} do not fit on {self.device} at once, so they "
                note += f"train {size} at a time ({first_line(error)[:80]})"
        if size:  # only now is the failed stack's memory free
            self.limit.remember()
            self.note(runs, note)
            self.train_in_stacks(runs, size)

    def train_stack(self, runs: list[RunSpec], step: int) -> None:
        def member(run: RunSpec) -> Member:
            model = untrained_model(run, self.job.data, self.job.results)
            if run_version(type(model), type(model.setup.architecture)) != run.params["version"]:
                raise RuntimeError(f"{run.model} has changed version since this job was planned")
            if model.unstackable and len(runs) > 1:
                raise CannotStack(model.unstackable)
            resume = Checkpoint.read(self.job.folder(run).checkpoint(step)) if step else None
            supervision = self.splits.supervision(run, model)
            return Member(model, run.seed, self.splits.of(run).train, resume, supervision)

        require_same_method(runs[0], self.job.data, self.job.results)
        python_state(runs[0], self.job.data, self.job.results, step)  # no stack inherits another's
        like = untrained_model(runs[0], self.job.data, self.job.results)
        by_split = {self.splits.of(run): run for run in runs}
        rows = [self.splits.supervision(r, like).rows(split.train) for split, r in by_split.items()]
        pool = ImagePool(self.scorer.fed(runs[0], np.concatenate(rows)), rows, self.device)
        params, mode = runs[0].params, Mode() if self.job.eager else None
        members, recipe = map(member, runs), Recipe.of(params)
        trainer = Trainer(members, pool, params["precision"], mode, len(runs), recipe)
        with ExitStack() as ending:
            ending.callback(trainer.finish_saving)  # nothing may write once the locks are gone
            boards = None
            if self.job.tensorboard:
                from disbench.execution.tensorboard import Boards

                boards = ending.enter_context(closing(Boards(self.job.tensorboard, runs)))
            self.advance(trainer, runs, boards)
            self.conclude(trainer, runs)

    def advance(self, trainer: Trainer, runs: list[RunSpec], boards: "Boards | None") -> None:
        """Train to the end, saving at the chosen steps, every so often, and when told to stop."""

        def write(index: int, checkpoint: Checkpoint) -> None:
            publish(self.job.folder(runs[index]).checkpoint(checkpoint.step), checkpoint.to_bytes())
            self.drop_passing_checkpoints(runs[index], keep=2)  # the older, in case this is torn

        last, policy = runs[0].steps, self.job.checkpoints
        saved_step, saved_at, said = trainer.step, time.monotonic(), 0
        while trainer.step < last and len(trainer.diverged) < len(runs):
            goal = min(step for step in (*policy.at, last) if step > trainer.step)
            # A GPU stands still while each run's progress is written, perhaps over a network.
            trainer.advance(goal, self.stop, seconds=max(2, len(runs) / 4))
            for note in trainer.notes[said:]:
                self.outcome.note([self.job.folder(run) for run in runs], note)
            said, stopping = len(trainer.notes), self.stop()
            due = time.monotonic() - saved_at > 60 * policy.minutes
            if trainer.step > saved_step and (trainer.step == goal or stopping or due):
                trainer.save(write)
                saved_step, saved_at = trainer.step, time.monotonic()
            for run in runs:
                self.job.folder(run).report_progress(trainer.step)
            if boards:
                boards.write(trainer.curves, trainer.step)
            if stopping:
                return

    def drop_passing_checkpoints(self, run: RunSpec, keep: int) -> None:
        """Delete the checkpoints that were only for resuming, but for the newest `keep`."""
        folder, chosen = self.job.folder(run), (*self.job.checkpoints.at, run.steps)
        passing = [step for step in folder.checkpoint_steps() if step not in chosen]
        for step in passing[: max(0, len(passing) - keep)]:
            folder.checkpoint(step).unlink()

    def conclude(self, trainer: Trainer, runs: list[RunSpec]) -> None:
        """Publish how each run ended. A trained run's last checkpoint and codes come first."""
        records = []
        for index, run in enumerate(runs):
            if index not in trainer.diverged and (trainer.step < run.steps or self.stop()):
                self.outcome.stopped = True
                continue
            with self.outcome.catching(self.job.folder(run)):
                records.append(self.ending(trainer, index, run))
        trainer.finish_saving()
        for record in records:
            with self.outcome.catching(self.job.folder(record.run)):
                self.job.folder(record.run).publish(record)
                self.drop_passing_checkpoints(record.run, keep=0)

    def ending(self, trainer: Trainer, index: int, run: RunSpec) -> TrainingRecord:
        """Encodes the scored rows from the weights in memory, while checkpoints are written."""
        diverged = index in trainer.diverged
        learned: dict[str, Any] = {}
        if not diverged:
            model = self.scorer.model(run, run.steps, trainer.weights(index))
            diverged = not self.scorer.encode(run, model, run.steps, run.split)
            learned = model.learned()
        notes = self.notes + trainer.notes
        if diverged:
            cause = trainer.causes.get(index, f"at step {run.steps:,}, the codes were not finite")
            notes.append(DIVERGED + cause)
            self.outcome.note([self.job.folder(run)], f"{run.id} ({run.model}) {notes[-1]}")
        return self.record(
            run,
            status="diverged" if diverged else "trained",
            step=trainer.diverged.get(index, run.steps),
            seconds=trainer.seconds[index],
            precision=trainer.precision,
            engine=str(trainer.mode),
            stack_size=len(trainer.curves),
            notes=notes,
            learned=learned,
            curves=trainer.curves[index].points(),
        )

    def record(self, run: RunSpec, **outcome: Any) -> TrainingRecord:
        return TrainingRecord(
            run=run,
            factor_names=list(self.job.data.info().factor_names),
            device=_describe(self.device),
            peak_bytes=peak_bytes(self.device),
            host=platform.node(),
            git_commit=self.job.git_commit,
            data_source=self.job.data.model_dump(mode="json"),
            data_summary=self.splits.of(run).summary,
            **outcome,
        )


def _describe(device: torch.device) -> str:
    return f"cuda: {torch.cuda.get_device_name(device)}" if device.type == "cuda" else device.type
