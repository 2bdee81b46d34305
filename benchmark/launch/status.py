"""How every study in a database stands."""

import json
import logging
from dataclasses import dataclass

from sqlalchemy import select

from disbench.base.errors import UsageError, suggest
from disbench.execution.backlog import Backlog, find_backlog
from disbench.launch.slurm.commands import SlurmError
from disbench.launch.unfinished import RunState, unfinished_states
from disbench.spec import RunSpec, Wanted
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.ingest import ingest
from disbench.store.records import DIVERGED

logger = logging.getLogger("disbench")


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
        rows = connection.execute(query).all()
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
    return list(studies.values())


def _diverged(step: int, notes: str) -> RunState:
    causes = [n.removeprefix(DIVERGED) for n in json.loads(notes) if n.startswith(DIVERGED)]
    unknown = f"the loss or the codes stopped being finite at step {step:,}"
    return RunState("diverged", step, causes[0] if causes else unknown)


def study_states(database: Database, study: StoredStudy) -> list[tuple[RunSpec, RunState]]:
    """The study's current runs, then those of its earlier ones whose training has ended."""
    backlog = study.backlog(database)
    try:
        states = unfinished_states(database.folder, backlog.work)
    except SlurmError as error:
        logger.warning("queued runs show as pending, because Slurm cannot be asked: %s", error)
        states = unfinished_states(database.folder, backlog.work, ask_slurm=False)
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
    return found + [(run, ended[run.id]) for run in study.earlier if run.id in ended]
