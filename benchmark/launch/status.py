"""How every study in a database stands, from its run folders and from Slurm."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from disbench.base.errors import UsageError, suggest
from disbench.execution.backlog import Backlog, Work, find_backlog
from disbench.execution.tuning import NO_WINNER, Awaited, awaited
from disbench.launch.slurm import commands, ledger
from disbench.launch.slurm.commands import SlurmError
from disbench.launch.slurm.ledger import Task
from disbench.spec import RunSpec, Wanted
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.store.ingest import ingest
from disbench.store.records import DIVERGED
from disbench.store.searches import read_searches

logger = logging.getLogger("disbench")
State = Literal["done", "running", "queued", "pending", "diverged", "failed"]
STATES: tuple[State, ...] = ("done", "running", "queued", "pending", "diverged", "failed")


@dataclass(frozen=True)
class RunState:
    """`pending` is a run that nothing is working on, and that has not failed."""

    state: State
    step: int = 0
    cause: str | None = None
    log: str | None = None
    task: Task | None = None


def unfinished_states(
    results: ResultsFolder, work: Mapping[str, Work], ask_slurm: bool = True
) -> dict[str, RunState]:
    """Raises SlurmError if these runs were given to Slurm, and it cannot be asked."""
    tasks = ledger.with_listings(ledger.submitted_tasks(results, work)) if ask_slurm else []
    attempts = ledger.latest_by_run(tasks)
    forgotten = [a[0].job_id for a in attempts.values() if a[0].listing is None]
    accounts = commands.accounted_states(forgotten) if forgotten else {}
    started = set(results.run_ids())
    states = {}
    for run_id, item in work.items():
        folder = results.run(run_id)
        task = None
        if run_id in attempts:
            task = ledger.holder(attempts[run_id], not item.train or folder.training.exists())
        if run_id in started or task:
            states[run_id] = _state(folder, item, task, accounts)
        else:
            states[run_id] = RunState("pending")
    # A job that waits for trials on which nothing works would wait in vain.
    for run in (item.run for item in work.values() if isinstance(item.run, Awaited)):
        trials = {states[i].state for i in run.search.run_ids if i in states}
        if "failed" in trials:
            states[run.id] = RunState("failed", cause=f"{NO_WINNER} yet, since trials have failed")
        elif "pending" in trials or states[run.id].state == "pending":
            states[run.id] = RunState("pending", cause=f"{NO_WINNER} yet")
    return states


def known_states(results: ResultsFolder, work: Mapping[str, Work]) -> dict[str, RunState]:
    """From the run folders alone, with a warning, if Slurm cannot be asked."""
    try:
        return unfinished_states(results, work)
    except SlurmError as error:
        logger.warning("queued runs show as pending, because Slurm cannot be asked: %s", error)
        return unfinished_states(results, work, ask_slurm=False)


def _state(
    folder: RunFolder, work: Work, task: Task | None, accounts: Mapping[tuple[str, str], str]
) -> RunState:
    saved = max(folder.checkpoint_steps(), default=0) if work.train else work.run.steps
    log = str(task.log if task else folder.log_path)
    listed = task.listing.state if task and task.listing else None
    if folder.is_locked() or listed == "RUNNING":
        return RunState("running", max(saved, folder.progress()), None, log, task)
    if task and task.queued and not task.stuck:
        return RunState("queued", saved, task.waiting_for, log, task)
    if failure := folder.failure():
        return RunState("failed", saved, failure["cause"], failure["log"], task)
    if task and not task.finished:
        return RunState(
            "failed", saved, task.cause(accounts.get((task.name, task.job_id))), log, task
        )
    return RunState("pending", saved, task=task)


@dataclass(frozen=True)
class StoredStudy:
    """A study as its latest `bench run` left it, and the runs that it named only before."""

    name: str
    runs: list[RunSpec]
    earlier: list[RunSpec]
    wanted: Wanted | None

    def backlog(self, database: Database) -> Backlog:
        return find_backlog(database, self.runs, self.wanted) if self.wanted else Backlog()


def stored_studies(database: Database, name: str | None = None) -> list[StoredStudy]:
    members, runs = schema.study_runs, schema.runs
    with database.reading() as connection:
        wanted = dict(
            connection.execute(select(schema.studies.c.name, schema.studies.c.wanted)).all()
        )
        order = [runs.c[key] for key in ("dataset", "model", "params", "regime", "seed")]
        query = select(members.c.study, members.c.current, runs).join(runs).order_by(*order)
        rows, searches = connection.execute(query).all(), read_searches(connection)
    if name is not None and name not in wanted:
        raise UsageError(f"{database.path} has no study '{name}'. {suggest(name, wanted)}")
    studies = {
        key: StoredStudy(key, [], [], text and Wanted.from_dict(json.loads(text)))
        for key, text in wanted.items()
        if name in (None, key)
    }
    for row in rows:
        if study := studies.get(row.study):
            (study.runs if row.current else study.earlier).append(RunSpec.from_row(row._mapping))
    for study in studies.values():
        trials = {run.id: run for run in study.runs}
        for stored in searches:
            if stored.study == study.name and stored.current and not stored.winner:
                study.runs.extend(awaited(stored.search, trials))
    return list(studies.values())


def _diverged(step: int, notes: str) -> RunState:
    causes = [n.removeprefix(DIVERGED) for n in json.loads(notes) if n.startswith(DIVERGED)]
    unknown = f"the loss or the codes stopped being finite at step {step:,}"
    return RunState("diverged", step, causes[0] if causes else unknown)


def study_states(database: Database, study: StoredStudy) -> list[tuple[RunSpec, RunState]]:
    """The study's current runs, then those of its earlier ones whose training has ended."""
    backlog = study.backlog(database)
    states = known_states(database.folder, backlog.work)
    if idle := [i for i, s in states.items() if s.task and s.state in ("pending", "failed")]:
        ingest(database, idle)  # they may have finished while Slurm was asked
        backlog = study.backlog(database)
    t = schema.trainings.c
    query = select(t.run_id, t.status, t.step, t.notes)
    with database.reading() as connection:
        ended = {
            run_id: _diverged(step, notes) if status == "diverged" else RunState("done", step)
            for run_id, status, step, notes in connection.execute(query)
        }
    ended |= {i: RunState("failed", ended[i].step, why) for i, why in backlog.unscorable.items()}
    found = [(run, (states if run.id in backlog.work else ended)[run.id]) for run in study.runs]
    earlier = (run for run in study.earlier if run.kind != "quoted")
    return found + [(run, ended[run.id]) for run in earlier if run.id in ended]
