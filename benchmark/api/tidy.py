"""Deleting runs and studies, the bin that they go to, and renaming a study."""

import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from sqlalchemy import select

from disbench.base.errors import UsageError, listed, plural, suggest
from disbench.launch.slurm import ledger
from disbench.reports.likeness import last_uses, number_variants
from disbench.reports.names import KINDS, titles
from disbench.reports.output import AnyPath
from disbench.reports.reading import Names, many
from disbench.store import edits, schema
from disbench.store.database import Database
from disbench.store.ingest import ingest, open_database
from disbench.store.labels import read_labels
from disbench.store.portions import Portion
from disbench.store.searches import read_searches


@dataclass(frozen=True)
class Deletion:
    """What `delete` moves to the bin. It prints as a summary."""

    runs: list[str]
    """The ids of the runs."""
    models: dict[str, int]
    """How many of them each model has, by its title."""
    places: dict[str, int]
    """How many runs each study loses."""
    studies: list[str]
    """The studies that are deleted altogether."""
    kept: list[str]
    """Runs that only leave the named study, since another study uses them."""
    bytes: int
    """The size of the runs' files."""
    time: datetime | None = field(default=None, compare=False)
    """When it went to the bin."""

    def __str__(self) -> str:
        parts = [f"{plural(len(self.runs), 'run')} ({self.bytes / 1e6:,.1f} MB)"]
        parts += [f"the study {name}" for name in self.studies]
        lines = [" and ".join(parts)]
        if self.models:
            lines.append(f"  models: {_counted(self.models)}")
        if self.places:
            lines.append(f"  from: {_counted(self.places)}")
        if self.kept:
            lines.append(f"  kept for another study: {plural(len(self.kept), 'run')}")
        return "\n".join(lines)


def _counted(counts: dict[str, int]) -> str:
    return listed([f"{name} ({count:,})" for name, count in counts.items()])


def delete(
    runs: Names = None,
    db: AnyPath = "results.db",
    *,
    study: str | None = None,
    model: Names = None,
    dry_run: bool = False,
    confirm: Callable[[Deletion], bool] | None = None,
) -> Deletion | None:
    """Move the runs that match all of `runs`, `study` and `model` to the bin.

    `runs` are the starts of ids. `model` is a name, a label or a title such as `"beta_vae beta=4"`.
    With `study`, a run that another study also uses only leaves the named study. A study is deleted
    with its last run. `undo_delete` brings everything back.

    `confirm` is called with what would be deleted. If it returns False, nothing is deleted and the
    result is None. With `dry_run`, the function only returns what it would delete.
    """
    if not (many(runs) or many(model) or study is not None):
        raise UsageError("name what to delete: runs by their ids, --study or --model.")
    database = open_database(db)
    portion, deletion = _choose(database, many(runs), study, many(model))
    _require_idle(database, portion.members, portion.runs)
    if dry_run:
        return deletion
    if confirm and not confirm(deletion):
        return None
    with edits.editing(database):
        ingest(database)
        if _choose(database, many(runs), study, many(model))[0] != portion:
            raise UsageError(
                "the results changed meanwhile, so nothing was deleted. Repeat the command."
            )
        _require_idle(database, portion.members, portion.runs)
        _require_writable(database, portion.runs)
        edits.move_to_bin(database, portion, asdict(deletion))
    return deletion


def _choose(
    database: Database, starts: list[str], study: str | None, models: list[str]
) -> tuple[Portion, Deletion]:
    with database.reading() as connection:
        runs = pd.read_sql("SELECT * FROM runs ORDER BY rowid", connection).assign(
            factor_names=None
        )
        labels, last = read_labels(connection, many(study)), last_uses(connection)
    members = _members(database, study)
    variants = {kind: number_variants(runs, kind, labels, last) for kind in KINDS}["model"]
    if study is not None:
        runs = runs[runs.run_id.isin(members[study])]
    at_hand = sorted(set(runs.model_id))
    called = dict(zip(at_hand, titles([variants[i] for i in at_hand]), strict=True))
    if starts:
        runs = runs[runs.run_id.isin(whole_ids(starts, list(runs.run_id), study or database.path))]
    answering: set[int] = set()
    for text in models:
        found = {i for i in set(runs.model_id) if called[i] == text or variants[i].answers_to(text)}
        if not found:
            known = dict.fromkeys(called[i] for i in runs.model_id)
            raise UsageError(f"no selected run has the model '{text}'. {suggest(text, known)}")
        answering |= found
    runs = runs[runs.model_id.isin(answering)] if models else runs

    chosen, losing = set(runs.run_id), list(members) if study is None else [study]
    used = chosen & set().union(*(ids for name, ids in members.items() if name not in losing))
    places = {name: sorted(members[name] & chosen) for name in losing}
    places = {name: ids for name, ids in places.items() if ids or name == study}
    _require_whole_searches(database, places)
    emptied = [name for name in places if members[name] <= chosen]
    runs = runs[~runs.run_id.isin(used)]
    return Portion(list(runs.run_id), places, emptied), Deletion(
        runs=list(runs.run_id),
        models=dict(Counter(map(called.__getitem__, runs.model_id))),
        places={name: len(ids) for name, ids in places.items()},
        studies=emptied,
        kept=sorted(used),
        bytes=sum(database.folder.sizes(runs.run_id)),
    )


def _require_whole_searches(database: Database, places: dict[str, list[str]]) -> None:
    """Without its trials, a winner would pass for a setting that nobody tuned."""
    with database.reading() as connection:
        searches = read_searches(connection)
    for stored in searches:
        gone = set(places.get(stored.study, ()))
        if (trials := gone & set(stored.search.run_ids)) and {r.id for r in stored.finals} - gone:
            raise UsageError(
                f"{min(trials)} is a tuning trial, and cannot be deleted while its search's "
                "winner stays. Delete both with --model, or free the trials' space with `bench "
                "prune --keep none`."
            )


def _members(database: Database, study: str | None) -> dict[str, set[str]]:
    """The runs of every study, of which `study` must be one."""
    c = schema.study_runs.c
    with database.reading() as connection:
        found: dict[str, set[str]] = {
            name: set() for name in connection.scalars(select(schema.studies.c.name))
        }
        for name, run_id in connection.execute(select(c.study, c.run_id)):
            found[name].add(run_id)
    if study is not None and study not in found:
        raise UsageError(f"{database.path} has no study '{study}'. {suggest(study, found)}")
    return found


def whole_ids(starts: list[str], ids: list[str], where: object) -> list[str]:
    """The one id that each of `starts` begins."""
    chosen = []
    for start in starts:
        found = [run_id for run_id in ids if start and run_id.startswith(start.lower())]
        if len(found) != 1:
            some = f"{len(found)} runs have ids that start" if found else "no run's id starts"
            raise UsageError(f"in {where}, {some} with '{start}'. {listed(found, 4)}".strip())
        chosen += found
    return chosen


def _require_idle(database: Database, studies: Collection[str], run_ids: Collection[str]) -> None:
    results = database.folder
    for name in studies:
        if edits.is_launching(results, name):
            raise UsageError(f"the study {name} is running. Wait, or stop its `bench run` first.")
    if running := [run_id for run_id in run_ids if results.run(run_id).is_locked()]:
        raise UsageError(f"these runs are running: {listed(running, 4)}. Wait, or stop them first.")
    tasks = ledger.with_listings(ledger.submitted_tasks(results, set(run_ids)))
    if jobs := [task.job_id for task in tasks if task.queued]:
        raise UsageError(
            f"these runs are running or queued in Slurm (job {listed(jobs, 4)}). Wait, or stop "
            "them with `bench cancel` first."
        )


def _require_writable(database: Database, run_ids: Collection[str] = ()) -> None:
    """An edit that has begun cannot be left out, so one that could not end must not begin."""
    results = database.folder
    paths = [database.path, database.path.resolve().parent, *results.path.glob("merged/*.db")]
    paths += [results.path / part for part in ("runs", "studies", "merged", "bin")]
    for path in [*paths, *(results.run(run_id).path for run_id in run_ids)]:
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(
                f"you may not change {path}, so nothing was changed. Check its permissions."
            )


def _in_bin(database: Database) -> dict[Path, Deletion]:
    return {
        path: Deletion(
            **record["summary"] | {"time": datetime.fromtimestamp(int(path.name) // 10**9, UTC)}
        )
        for path, record in edits.binned(database.folder).items()
    }


def list_bin(db: AnyPath = "results.db") -> list[Deletion]:
    """Return the deletions that can be undone, oldest first."""
    return list(_in_bin(open_database(db)).values())


def undo_delete(number: int | None = None, db: AnyPath = "results.db") -> Deletion:
    """Undo and return the latest deletion, or the one at this place in `list_bin`, from 1."""
    database = open_database(db)
    with edits.editing(database):
        ingest(database)
        if not (found := list(_in_bin(database).items())):
            raise UsageError(f"the bin of {database.path} is empty, so there is nothing to undo.")
        if number is not None and not 1 <= number <= len(found):
            raise UsageError(f"the bin has no deletion {number}. `bench delete --bin` lists them.")
        entry, deletion = found[(number or 0) - 1]
        with database.reading() as connection:
            trained = set(connection.scalars(select(schema.trainings.c.run_id)))
        _require_idle(database, deletion.places, deletion.runs)
        started = (i for i in deletion.runs if database.folder.run(i).checkpoint_steps())
        if again := sorted({*started, *trained.intersection(deletion.runs)}):
            raise UsageError(
                f"{plural(len(again), 'run')} of that deletion came back or trained again since, "
                f"and two trainings are never mixed: {listed(again)}. To go back to the deleted "
                "ones, first delete the newer ones, and then use `bench delete --undo "
                f"{number or len(found)}`."
            )
        _require_writable(database, deletion.runs)
        edits.undo(database, entry)
    ingest(database)
    return deletion


def empty_bin(db: AnyPath = "results.db") -> list[Deletion]:
    """Free the space of everything in the bin for good, and return the deletions that it held."""
    database = open_database(db)
    with edits.editing(database):
        found = list(_in_bin(database).values())
        edits.empty_bin(database.folder)
    return found


def rename(old: str, new: str, db: AnyPath = "results.db") -> None:
    """Give a stored study another name. Its file is not changed: set `name` there too."""
    database, new = open_database(db), new.strip()
    if not new or not new.isprintable():
        raise UsageError(f"{new!r} cannot name a study: give one line of text.")
    with edits.editing(database):
        ingest(database)
        if new in _members(database, old):
            raise UsageError(f"{database.path} has a study '{new}' already. Choose another name.")
        if new in edits.binned_studies(database.folder):
            raise UsageError(
                f"a study '{new}' is in the bin. Choose another name, or empty the bin first "
                "with `bench delete --empty-bin`."
            )
        _require_idle(database, [old], [])
        _require_writable(database)
        edits.rename(database, old, new)
