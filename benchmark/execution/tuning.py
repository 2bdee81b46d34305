"""Choosing each search's winner once its trials are scored, and the final runs that follow.

The winner is a function of stored scores alone, so a launcher and a queued job find the same one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from sqlalchemy import select

from disbench.base.errors import plural
from disbench.execution.backlog import Work
from disbench.execution.jobs import Job
from disbench.spec import Params, RunSpec, Search
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import ingest
from disbench.store.records import DamagedRecord, ScoresRecord, TrainingRecord, read_record
from disbench.store.searches import read_winners

if TYPE_CHECKING:  # it imports torch, which `bench status` and `bench runs` do without
    from disbench.study.expand import Study

NO_WINNER = "its search has no winner"
_DIVERGED = "it diverged"
Ended = dict[str, float | str]
"""By the id of each trial's run that lacks no work: its score, or why it has none."""


@dataclass(frozen=True, kw_only=True)
class Awaited(RunSpec):
    """Stands for a final run until its search has a winner. It is never stored."""

    search: Search = field(compare=False)

    @cached_property
    def id(self) -> str:
        return f"{self.search.id}-{self.seed}"


def awaited(search: Search, trials: dict[str, RunSpec]) -> list[RunSpec]:
    longest = max((trials[run_id] for run_id in search.run_ids), key=lambda run: run.steps)
    params = longest.params | {key: "tuned" for key in search.space if key != "steps"}
    own: Params = {part.name: getattr(longest, part.name) for part in fields(RunSpec)}
    own |= {"params": params, "validation": None, "search": search}
    return [replace(Awaited(**own), seed=seed) for seed in search.seeds]


def final_id(run_id: str, results: ResultsFolder) -> str:
    """The id of what an awaited run has become. Any other id stays as it is."""
    search_id, _, seed = run_id.partition("-")
    winner = results.winner(search_id) if seed else None
    return winner.final(int(seed)).id if winner else run_id


def _records(run_id: str, results: ResultsFolder) -> Iterator[TrainingRecord | ScoresRecord]:
    """Unlike `RunFolder.records`, this needs no lock."""
    folder = results.run(run_id)
    for name in folder.result_names():
        with suppress(DamagedRecord, FileNotFoundError):
            yield cast(TrainingRecord | ScoresRecord, read_record(folder.path / name))


def _in_folders(search: Search, results: ResultsFolder) -> Ended:
    ended: Ended = {}
    for record in (record for i in search.run_ids for record in _records(i, results)):
        if isinstance(record, ScoresRecord):
            for found in record.evaluations:
                if found.estimator.key == search.estimator.key:
                    value = found.values.get(search.score)
                    ended[record.run.id] = found.missing[search.score] if value is None else value
        elif record.status == "diverged":
            ended[record.run.id] = _DIVERGED
    return ended


def in_database(database: Database, search: Search) -> Ended:
    t, e, s = schema.trainings.c, schema.evaluations.c, schema.scores.c
    diverged = select(t.run_id).where(t.run_id.in_(search.run_ids), t.status == "diverged")
    scored = select(e.run_id, s.value, s.reason).join_from(schema.evaluations, schema.scores)
    scored = scored.where(e.estimator_id == search.estimator.key, s.metric == search.score)
    with database.reading() as connection:
        rows = connection.execute(scored.where(e.run_id.in_(search.run_ids))).all()
        lost = dict.fromkeys(connection.scalars(diverged), _DIVERGED)
    return {i: reason if value is None else value for i, value, reason in rows} | lost


def choose(search: Search, ended: Ended) -> int | str:
    """The position of the best trial, or why there is none."""
    if left := [run_id for run_id in search.run_ids if run_id not in ended]:
        return f"{NO_WINNER} yet, since it still needs {plural(len(left), 'run')} of its trials"
    values = {run_id: value for run_id, value in ended.items() if not isinstance(value, str)}
    if (best := search.winner(values)) is not None:
        return best
    run_id = next(run_id for run_id in search.run_ids if run_id not in values)
    return (
        f"{NO_WINNER}, since no trial has a {search.score} on all its seeds "
        f"({run_id}: {ended[run_id]}). Change the ranges, or tune.metric"
    )


def with_finals(study: "Study", database: Database | None, record: bool = True) -> "Study":
    """The study with its winners' final runs, and awaited ones where there is no winner yet."""
    if not study.searches:
        return study
    named = {run.id: run for run in study.runs if run.id not in study.finals}
    winners: dict[str, RunSpec] = {}
    if database:
        with database.reading() as connection:
            winners = read_winners(connection)
        for search in (search for search in study.searches if search.id not in winners):
            if isinstance(chosen := choose(search, in_database(database, search)), int):
                winners[search.id] = named[search.trials[chosen][0]]
                if record:
                    database.folder.publish_choice(search.id, winners[search.id])
        if record:
            ingest(database, [])
    finals, stack_keys = {}, dict(study.stack_keys)
    for search in study.searches:
        best = winners.get(search.id)
        for run in map(best.final, search.seeds) if best else awaited(search, named):
            if run.id not in named:
                finals[run.id] = run
                stack_keys[run.id] = f"{stack_keys[best.id]}-final" if best else search.id
    runs = [*named.values(), *finals.values()]
    return replace(study, runs=runs, stack_keys=stack_keys, finals=frozenset(finals))


def settled(job: Job) -> Job | str:
    """For a worker: the job with the winner's runs in place of awaited ones, or why it cannot."""
    if not isinstance(first := job.work[0].run, Awaited):
        return job
    winner = job.results.winner(first.search.id)
    if winner is None:
        chosen = choose(first.search, _in_folders(first.search, job.results))
        if isinstance(chosen, str):
            return chosen
        winner = next(_records(first.search.trials[chosen][0], job.results)).run
        job.results.publish_choice(first.search.id, winner)
    # The awaited runs have the targets of the longest trial.
    steps, work = winner.steps, {}
    for item in job.work:
        targets = {(min(target.step, steps), target.split): target for target in item.targets}
        run = winner.final(item.run.seed)
        work[run.id] = Work(run, True, [replace(t, step=n) for (n, _), t in targets.items()])
    return replace(job, work=list(work.values()))
