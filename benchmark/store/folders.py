"""The folder beside the database, where workers publish everything. See docs/results.md."""

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import BaseFileLock, Timeout

from disbench.base import locks
from disbench.base.errors import StorageError
from disbench.provenance import now
from disbench.spec import INPUT_KEY, RunSpec, digest
from disbench.store.files import names_in, publish_json, read_json, set_aside
from disbench.store.plugins import CodeFolder
from disbench.store.records import (
    AnyRecord,
    ChoiceRecord,
    DamagedRecord,
    ScoresRecord,
    StudyRecord,
    TrainingRecord,
    read_record,
)


@lru_cache(2**17)
def _size(folder: str, changed: int) -> int:
    """Kept until the folder's time has `changed`, as it does whenever a file is published."""
    size = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # a worker has just renamed it
                size += entry.stat().st_size
    return size


def _is_result(name: str) -> bool:
    return name.endswith(".json") and name.startswith(("training.", "scores-"))


@dataclass(frozen=True)
class RunFolder:
    """One run's files. Only the holder of its lock writes results or checkpoints."""

    path: Path

    # Results

    def result_names(self) -> list[str]:
        return [name for name in names_in(self.path) if _is_result(name)]

    def records(self) -> Iterator[AnyRecord]:
        """For the lock's holder. A damaged file is set aside, so its work counts as missing."""
        for name in self.result_names():
            try:
                yield read_record(self.path / name)
            except DamagedRecord as error:
                set_aside(self.path / name)
                self.log(f"{error}; it was set aside")

    @property
    def training(self) -> Path:
        return self.path / "training.json"

    def publish(self, record: TrainingRecord | ScoresRecord) -> None:
        if isinstance(record, TrainingRecord):
            record.publish(self.training)
        else:
            keys = digest([[e.estimator.key, e.missing] for e in record.evaluations])
            record.publish(self.path / f"scores-{record.step}-{record.split}-{keys}.json")

    # Checkpoints and codes

    def checkpoint(self, step: int) -> Path:
        return self.path / f"checkpoint-{step}.safetensors"

    def checkpoint_steps(self) -> list[int]:
        found = (re.fullmatch(r"checkpoint-(\d+)\.safetensors", n) for n in names_in(self.path))
        return sorted(int(match[1]) for match in found if match)

    def codes(self, step: int, split: str) -> Path:
        return self.path / f"codes-{step}-{split}.npz"

    def has_model(self, step: int) -> bool:
        """Step 0 needs no checkpoint: the seed gives its weights."""
        return step == 0 or self.checkpoint(step).exists()

    def prunable(self, keep: str, last_step: int) -> list[Path]:
        """The checkpoints that `keep` (all, last or none) lets go, once the run is scored."""
        steps = [] if keep == "all" else self.checkpoint_steps()
        return [self.checkpoint(step) for step in steps if keep == "none" or step != last_step]

    # How things stand; none of this reaches the database

    def try_lock(self, timeout: float = 0) -> BaseFileLock | None:
        """The run's lock, held, or None if another process has it. Death releases it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return locks.acquire(self.path / "lock", timeout)
        except Timeout:
            return None
        except OSError as error:
            raise StorageError(f"cannot lock {self.path}: {error.strerror or error}") from error

    def is_locked(self) -> bool:
        if not (self.path / "lock").exists():
            return False
        with suppress(StorageError):  # someone else's folder, which we may only read
            lock = self.try_lock()
            if lock is None:
                return True
            lock.release()
        return False

    def sweep(self) -> None:
        """Remove what a killed worker left half written, and the cause of an earlier failure."""
        for path in self.path.glob(".*.tmp"):
            path.unlink(missing_ok=True)
        self.forget_failure()

    def forget_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    @property
    def log_path(self) -> Path:
        return self.path / "log.txt"

    def log(self, text: str) -> None:
        with suppress(OSError), self.log_path.open("a", encoding="utf-8") as file:
            file.write(f"{now()} {text}\n")

    def report_progress(self, step: int, doing: str = "", forecast: str = "") -> None:
        state = {"step": step, "doing": doing, "forecast": forecast}
        with suppress(StorageError):
            publish_json(self.path / "progress.json", state, durable=False)

    def progress(self) -> int:
        return (read_json(self.path / "progress.json") or {}).get("step", 0)

    def activity(self) -> tuple[str, str]:
        """What slow thing its worker is doing, and what it has said to expect."""
        state = read_json(self.path / "progress.json") or {}
        return state.get("doing", ""), state.get("forecast", "")

    def report_failure(self, cause: str, log: Path | str | None = None) -> None:
        with suppress(StorageError):  # a full disk may be the cause
            publish_json(
                self.path / "failure.json", {"cause": cause, "log": str(log or self.log_path)}
            )

    def failure(self) -> dict[str, str] | None:
        return read_json(self.path / "failure.json")


@dataclass(frozen=True)
class ResultsFolder:
    path: Path

    @classmethod
    def beside(cls, db: Path) -> "ResultsFolder":
        """A link to a database shares its folder, unless it has one of its own."""
        own, linked = (p.with_name(f"{p.name}.runs") for p in (db.absolute(), db.resolve()))
        return cls(linked if linked.is_dir() and not own.is_dir() else own)

    @property
    def slurm(self) -> Path:
        """Job scripts and logs, in a folder for each submission."""
        return self.path / "slurm"

    @property
    def code(self) -> CodeFolder:
        return CodeFolder(self.path / "plugins")

    def features(self, key: str) -> Path:
        """The cache of one encoder's features of one data set."""
        return self.path / "features" / key

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.path / "runs" / run_id)

    def run_ids(self) -> list[str]:
        return names_in(self.path / "runs")

    def sizes(self, run_ids: Iterable[str]) -> list[int]:
        """In bytes, and 0 for a folder that is missing or private."""
        sizes, parent = [], self.path / "runs"
        for run_id in run_ids:
            try:
                path = f"{parent}/{run_id}"
                sizes.append(_size(path, os.stat(path).st_mtime_ns))  # noqa: PTH116
            except OSError:
                sizes.append(0)
        return sizes

    def study_files(self) -> list[str]:
        """Oldest first, by path from this folder."""
        return [f"studies/{n}" for n in names_in(self.path / "studies") if n.endswith(".json")]

    def choice_files(self) -> list[str]:
        return [f"choices/{n}" for n in names_in(self.path / "choices") if n.endswith(".json")]

    def choice(self, search_id: str) -> Path:
        return self.path / "choices" / f"{search_id}.json"

    def publish_choice(self, search_id: str, winner: RunSpec) -> None:
        ChoiceRecord(search=search_id, winner=winner).publish(self.choice(search_id))

    def winner(self, search_id: str) -> RunSpec | None:
        with suppress(FileNotFoundError, DamagedRecord):
            record = read_record(self.choice(search_id))
            assert isinstance(record, ChoiceRecord)
            return record.winner
        return None

    def merged_files(self) -> list[str]:
        """Copies of databases that were merged without their run folders."""
        return [f"merged/{n}" for n in names_in(self.path / "merged") if n.endswith(".db")]

    def result_files(self, run_ids: list[str] | None = None) -> list[str]:
        """Of the runs that this user may read: a colleague's may be private."""
        found = []
        for run_id in self.run_ids() if run_ids is None else run_ids:
            try:
                names = names_in(f"{self.path}/runs/{run_id}")  # a Path each would triple the time
                found += [f"runs/{run_id}/{name}" for name in names if _is_result(name)]
            except PermissionError as error:
                logging.getLogger("disbench").warning("run %s was skipped: %s", run_id, error)
        return found

    def publish_study(self, record: StudyRecord) -> None:
        """Add the record, unless it says the same as the study's latest one."""
        study, content = digest(record.name), record.content_hash()
        # The latest record of any study says which version of a plugin is the current one.
        parts = (run.params | run.regime_params | run.dataset_params for run in record.runs)
        plugins = any(part.keys() & {"plugins", "revision", INPUT_KEY} for part in parts)
        estimators = record.wanted.estimators.values() if record.wanted else ()
        plugins |= any("+" in estimator.version for found in estimators for estimator in found)
        earlier = [name for name in self.study_files() if plugins or f"-{study}-" in name]
        if earlier and earlier[-1].endswith(f"-{study}-{content}.json"):
            try:
                last = read_record(self.path / earlier[-1])
                assert isinstance(last, StudyRecord)
                if (last.name, last.content_hash()) == (record.name, content):
                    return  # else it has been renamed, or some of its runs deleted
            except DamagedRecord:
                set_aside(self.path / earlier[-1])
        record.publish(self.path / "studies" / f"{time.time_ns()}-{study}-{content}.json")
