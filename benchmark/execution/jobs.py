"""The units of work that launchers hand to workers, and what comes back."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from disbench.base.errors import StorageError, first_line
from disbench.datasets import DatasetSpec
from disbench.execution.backlog import Work
from disbench.spec import RunSpec
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.study.options import Checkpoints

if TYPE_CHECKING:
    from disbench.study.expand import Study

THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""Else glibc gives a step's memory back to the system, and the next step faults it in again."""

Stop = Callable[[], bool]
"""True once the worker should save what it has and return."""


class Stopped(Exception):
    """Ends work that has nothing to save, once `Stop` says so."""


class Activity:
    """Tells the launcher what slow thing a run is doing, once a second. Quick ones say nothing."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        self._folder, self._step, self._forecast = folder, step, ""
        self._began = self._said = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._said > self._began:
            self._folder.report_progress(self._step)

    def __call__(self, text: str, forecast: bool = False) -> None:
        """A forecast is printed on a line of its own."""
        if forecast or time.monotonic() > self._said + 1:
            self._forecast = text if forecast else self._forecast
            self._folder.report_progress(self._step, "" if forecast else text, self._forecast)
            self._said = time.monotonic()


@dataclass(frozen=True)
class Job:
    """Runs that can train as one stack. It holds all that a worker needs but the data's files."""

    results: ResultsFolder
    work: list[Work]
    data: DatasetSpec
    checkpoints: Checkpoints
    git_commit: str | None
    stack_key: str = ""  # the same for all jobs whose runs could have shared a stack
    tensorboard: Path | None = None
    eager: bool = False  # plain PyTorch, however slow

    @property
    def run_ids(self) -> list[str]:
        return [work.run.id for work in self.work]

    def folder(self, run: RunSpec) -> RunFolder:
        return self.results.run(run.id)

    def only(self, run_ids: Iterable[str]) -> "Job":
        chosen = set(run_ids)
        return replace(self, work=[work for work in self.work if work.run.id in chosen])


@dataclass
class Outcome:
    """Results themselves go through files. This tells the launcher what to do next."""

    busy: list[str] = field(default_factory=list)  # another process holds these runs
    failed: dict[str, str] = field(default_factory=dict)  # run id -> cause
    stopped: bool = False  # work is left, because `Stop` said so
    notes: list[str] = field(default_factory=list)

    def note(self, folders: Iterable[RunFolder], text: str) -> None:
        self.notes.append(text)
        for folder in folders:
            folder.log(text)

    @contextmanager
    def catching(self, *folders: RunFolder) -> Iterator[None]:
        """An exception fails these runs, and no others."""
        try:
            yield
        except Stopped:
            self.stopped = True
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, StorageError) else first_line(error)
            for folder in folders:
                self.failed.setdefault(folder.path.name, cause)
                folder.log(traceback.format_exc())
                folder.report_failure(cause)


@contextmanager
def claimed(job: Job, outcome: Outcome) -> Iterator[list[Work]]:
    """Lock the job's runs, and give what is still missing of those that nobody else holds."""
    with ExitStack() as locks:
        mine = []
        for work in job.work:
            folder = job.folder(work.run)
            with outcome.catching(folder):
                # `bench status` holds a lock for an instant, to see whether it is free.
                lock = folder.try_lock(timeout=0 if outcome.busy else 0.25)
                if lock is None:
                    outcome.busy.append(work.run.id)
                    continue
                locks.callback(lock.release)
                mine.append(work.refreshed(folder))
        yield mine


def _shares_codes(run: RunSpec) -> bool:
    """An encoder that is not fitted gives the same codes of the test rows under every regime."""
    return run.kind == "own_encoder" or run.model == "pretrained"


def make_jobs(
    study: "Study", results: ResultsFolder, work: Iterable[Work], stack_size: int, devices: int = 1
) -> list[Job]:
    """Even stacks of at most `stack_size`, and smaller ones if a device would stand idle."""
    groups: dict[tuple[str, bool], list[Work]] = defaultdict(list)
    for item in work:
        groups[study.stack_keys[item.run.id], item.train].append(item)
    parts = {key: math.ceil(len(group) / stack_size) for key, group in groups.items()}
    parts |= {key: 1 for key, group in groups.items() if _shares_codes(group[0].run)}
    for _ in range(devices - sum(parts.values()) if parts else 0):
        key = max(parts, key=lambda key: len(groups[key]) / parts[key])
        parts[key] = min(parts[key] + 1, len(groups[key]))
    jobs = []
    for key, group in groups.items():
        data, size, count = study.data[group[0].run.data_key], len(group), parts[key]
        for n in range(count):
            stack = group[n * size // count : (n + 1) * size // count]
            job = Job(results, stack, data, study.checkpoints, study.git_commit, key[0])
            jobs.append(replace(job, tensorboard=study.tensorboard))
    return jobs
