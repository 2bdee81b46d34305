"""Running a study: find the missing work, launch it, and say how it went."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console
from sqlalchemy import exists, func, select

from disbench.base.errors import UsageError, plural
from disbench.base.text import duration
from disbench.datasets.builtin import BuiltinData
from disbench.execution.backlog import Backlog, Work, find_backlog
from disbench.execution.jobs import Job, make_jobs
from disbench.execution.tuning import Awaited, choose, in_database, with_finals
from disbench.launch import devices
from disbench.launch.local import LocalLauncher
from disbench.launch.progress import Meter
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import ingest
from disbench.store.records import StudyRecord
from disbench.study.expand import Study
from disbench.study.remarks import remarks


@dataclass(frozen=True)
class LocalOptions:
    device: str = "auto"
    workers: int | None = None
    stack_size: int | None = None


def describe(study: Study, backlog: Backlog) -> str:
    training = sum(work.train for work in backlog.work.values())
    counts = {
        "to train": training,
        "to score only": len(backlog.work) - training,
        "lacking files": len(lost := backlog.unscorable.keys() - backlog.work.keys()),
        "done": len(study.runs) - len(backlog.work) - len(backlog.diverged) - len(lost),
        "diverged": len(backlog.diverged),
    }
    parts = ", ".join(f"{n:,} {what}" for what, n in counts.items() if n or what == "to train")
    text = f"Study {study.name}: {plural(len(study.runs), 'run')} ({parts})."
    return "\n".join(filter(None, [text, study.note, *remarks(study)]))


def register(study: Study, database: Database, console: Console) -> Backlog:
    """Record the study, get its data and plugins ready for workers, and find what it lacks."""
    backlog = find_backlog(database, study.runs, study.wanted)
    console.print(describe(study, backlog))
    folder = database.folder
    needed = {w.run.data_key for w in backlog.work.values() if w.needs_model(folder.run(w.run.id))}
    announced = set()

    def announce(description: str, done: int, total: int) -> None:
        if description not in announced:
            announced.add(description)
            console.print(f"{description} (once)...")

    builtin = (key for key in needed if isinstance(study.data[key], BuiltinData))
    before = {key: study.data[key].fingerprint() for key in builtin}
    for key in needed:
        study.data[key].prepare(announce)
    if any(study.data[key].fingerprint() != planned for key, planned in before.items()):
        raise UsageError(
            "the data is ready now. The runs' ids include the hash of its file, which was not "
            "known when they were planned: run the same command again."
        )
    study.catalog.keep(folder.code)
    runs = [run for run in study.runs if run.id not in study.finals]
    record = StudyRecord(name=study.name, note=study.note, runs=runs, wanted=study.wanted)
    record.labels, record.searches = list(study.labels.items()), study.searches
    folder.publish_study(record)
    ingest(database, [])
    return backlog


def split_jobs(
    study: Study, results: ResultsFolder, work: Iterable[Work], stack_size: int, gpus: int = 1
) -> tuple[list[Job], list[Job]]:
    """(the jobs that need a device, those that only score cached codes)"""
    on_model: list[Work] = []
    on_codes: list[Work] = []
    for item in work:
        (on_model if item.needs_model(results.run(item.run.id)) else on_codes).append(item)
    return (
        make_jobs(study, results, on_model, stack_size, gpus),
        make_jobs(study, results, on_codes, stack_size),
    )


def run_locally(
    study: Study, database: Database, options: LocalOptions, console: Console
) -> dict[str, str]:
    """Do the study's missing work on this machine. Returns the cause of each failed run."""
    began, gpus = time.monotonic(), devices.choose_gpus(options.device, console.print)
    study = with_finals(study, database)
    backlog = register(study, database, console)
    failed = _work_off(study, database, backlog.work.values(), options, gpus, console)
    before, study = study, with_finals(study, database)
    if finals := [run for run in study.runs if run.id in study.finals - before.finals]:
        console.print(f"The trials are scored. Their winners have {plural(len(finals), 'run')}.")
        work = find_backlog(database, finals, study.wanted).work.values()
        failed |= _work_off(study, database, work, options, gpus, console)
    return conclude(study, database, failed, time.monotonic() - began, console)


def _work_off(
    study: Study,
    database: Database,
    work: Iterable[Work],
    options: LocalOptions,
    gpus: list[str],
    console: Console,
) -> dict[str, str]:
    if not (work := [item for item in work if not isinstance(item.run, Awaited)]):
        return {}
    cpus = options.workers or devices.cpu_workers(len(gpus))
    # Not from what is left, nor from --workers: torch's rounding depends on its threads.
    sharing = min(devices.cpu_workers(0), len(study.runs))
    threads = 1 if gpus else devices.cores() // sharing
    stack_size = options.stack_size or devices.default_stack_size(bool(gpus))
    training, scoring = split_jobs(study, database.folder, work, stack_size, len(gpus))
    console.print(f"Running on {', '.join([*gpus, plural(cpus, 'CPU worker')])}.")
    try:
        with Meter(console, database.folder, work) as meter:
            launcher = LocalLauncher(database, meter, gpus, cpus, threads)
            launcher.run(training, [job.only([i]) for job in scoring for i in job.run_ids])
    except KeyboardInterrupt:
        console.print("Stopped. Repeat the same command to go on from the last checkpoints.")
        raise
    return launcher.failed


def _skipped(study: Study, database: Database) -> list[tuple[str, str, int]]:
    """(metric, reason, runs), for the commonest reasons why this study's scores are missing."""
    runs, reason = func.count(schema.evaluations.c.run_id.distinct()), schema.scores.c.reason
    members, others = schema.study_runs, schema.scores.alias()
    partly = exists().where(
        others.c.evaluation_id == schema.scores.c.evaluation_id, others.c.value.is_not(None)
    )
    query = (
        select(schema.estimators.c.name, reason, runs, func.min(partly))
        .select_from(schema.scores.join(schema.evaluations).join(schema.estimators))
        .join(members, members.c.run_id == schema.evaluations.c.run_id)
        .where(members.c.study == study.name, members.c.current, reason.is_not(None))
        .group_by(schema.estimators.c.name, reason)
        .order_by(runs.desc())
        .limit(10)
    )
    with database.reading() as connection:
        found = connection.execute(query)
        return [(f"part of {name}" if part else name, why, n) for name, why, n, part in found]


def report_unscorable(backlog: Backlog, console: Console) -> dict[str, str]:
    for run_id, cause in list(backlog.unscorable.items())[:3]:
        console.print(f"Failed: {run_id}: {cause}.")
    if len(backlog.unscorable) > 3:
        console.print(f"{len(backlog.unscorable):,} runs lack files. `bench status` names them.")
    return backlog.unscorable


def _unchosen(study: Study, database: Database, console: Console) -> dict[str, str]:
    """Why each final run that is still awaited has no setting."""
    runs = [run for run in study.runs if isinstance(run, Awaited)]
    first = {run.search.id: run for run in runs}
    causes = {k: str(choose(r.search, in_database(database, r.search))) for k, r in first.items()}
    for key, run in list(first.items())[:10]:
        console.print(f"Failed: {run.model} on {run.dataset}, {run.regime}: {causes[key]}.")
    return {run.id: causes[run.search.id] for run in runs}


def conclude(
    study: Study, database: Database, causes: dict[str, str], seconds: float, console: Console
) -> dict[str, str]:
    """Say how the study stands. Whatever still lacks work has failed; its causes are returned."""
    ingest(database)
    left = find_backlog(database, study.runs, study.wanted)
    failed = {}
    for run_id, work in left.work.items():
        if isinstance(work.run, Awaited):
            continue
        folder = database.folder.run(run_id)
        unknown = {"cause": "it ended without a result", "log": str(folder.log_path)}
        failure = folder.failure() or unknown
        failed[run_id] = causes.get(run_id, failure["cause"])
        if len(failed) <= 10:
            console.print(
                f"Failed: {run_id} ({work.run.model}, seed {work.run.seed}): {failed[run_id]}"
            )
            console.print(f"  log: {failure['log']}")
    retried = bool(failed)
    failed = report_unscorable(left, console) | failed | _unchosen(study, database, console)
    for name, reason, count in _skipped(study, database):
        console.print(f"Skipped: {name} for {plural(count, 'run')}: {reason}")
    counts = [f"{len(study.runs) - len(failed) - len(left.diverged):,} done"]
    counts += [f"{len(left.diverged):,} diverged"] if left.diverged else []
    counts += [f"{len(failed):,} failed"] if failed else []
    advice = "The same command retries them." if retried else f"Results are in {database.path}."
    console.print(f"{', '.join(counts)}, after {duration(seconds)}. {advice}")
    return failed
