"""`bench run --debug`: one run in this process, as plain PyTorch, with nothing caught or kept."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rich.console import Console

from disbench.execution.backlog import find_backlog
from disbench.execution.jobs import Outcome, make_jobs
from disbench.execution.scoring import score_job
from disbench.execution.training import train_job
from disbench.execution.tuning import Awaited, with_finals
from disbench.launch import devices
from disbench.spec import RunSpec, to_json
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.store.records import ScoresRecord, TrainingRecord
from disbench.study.expand import Study


@dataclass
class _Uncaught(Outcome):
    console: Console = field(default_factory=Console)

    def note(self, folders: Iterable[RunFolder], text: str) -> None:
        self.console.print(f"Note: {text}")

    @contextmanager
    def catching(self, *folders: RunFolder) -> Iterator[None]:
        yield


def _most_suspect(study: Study, database: Database | None) -> RunSpec:
    """A run that failed, else one that diverged, else one that lacks work, else the first."""
    backlog = find_backlog(database, study.runs, study.wanted)

    def rank(run: RunSpec) -> tuple[bool, ...]:
        pending, diverged = run.id in backlog.work, run.id in backlog.diverged
        failed = bool(pending and database and database.folder.run(run.id).failure())
        return failed, diverged, pending, "plugins" in run.params

    return max((run for run in study.runs if not isinstance(run, Awaited)), key=rank)


def debug_run(
    study: Study, database: Database | None, device: str, console: Console
) -> dict[str, str]:
    """Train and score one run afresh, and print its results. Returns its id, if it diverged."""
    study = with_finals(study, database, record=False)
    run, gpus = _most_suspect(study, database), devices.choose_gpus(device, console.print)
    console.print(f"Debugging {run.id}: {run.model}, {run.regime}, seed {run.seed}.")
    console.print(f"Settings: {to_json(run.params)}\nNothing is stored.")
    study.data[run.data_key].prepare(lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="disbench-debug-") as scratch:
        results, outcome = ResultsFolder(Path(scratch)), _Uncaught(console=console)
        study.catalog.keep(results.code)
        [job] = make_jobs(study, results, find_backlog(None, [run], study.wanted).work.values(), 1)
        train_job(replace(job, eager=True), gpus[0] if gpus else "cpu", lambda: False, outcome)
        score_job(job, lambda: False, outcome)
        records = list(results.run(run.id).records())
    [training] = [record for record in records if isinstance(record, TrainingRecord)]
    for term, points in training.curves.items():
        if points:
            console.print(f"{term}: {points[0][1]:.6g} at first, {points[-1][1]:.6g} at last")
    for scores in (record for record in records if isinstance(record, ScoresRecord)):
        for found in scores.evaluations:
            headline = next(iter(found.directions))
            value = found.missing.get(headline) or f"{found.values[headline]:.4f}"
            console.print(f"{headline} ({scores.split}, step {scores.step:,}): {value}")
    return {run.id: training.notes[-1]} if training.status == "diverged" else {}
