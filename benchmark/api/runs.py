"""`disbench.runs`: the list of runs."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from disbench.execution.backlog import Work
from disbench.launch.status import known_states
from disbench.reports.listing import RunList
from disbench.reports.output import AnyPath
from disbench.reports.reading import Filters, Names, many, read_results
from disbench.spec import RunSpec
from disbench.store import schema
from disbench.store.ingest import open_database


def as_they_stand(runs: RunList) -> RunList:
    """With what the folders say: each run's size, and the state of one that has not ended."""
    rows, folder = runs.results.rows, runs.results.database.folder
    planned = runs.results.take(rows.index[rows.status == "planned"])
    stored = planned.stored(schema.runs, *schema.runs.columns.keys())
    work = {row.run_id: Work(RunSpec.from_row(row._mapping), True, []) for row in stored}
    states = {i: now.state for i, now in known_states(folder, work).items()} if work else {}
    status = [states.get(*run) for run in zip(rows.run_id, rows.status, strict=True)]
    return replace(runs, facts=runs.facts.assign(status=status, bytes=folder.sizes(rows.run_id)))


def list_runs(db: AnyPath, sort: Names, reverse: bool, filters: Filters) -> tuple[RunList, RunList]:
    """The runs before the conditions of `where`, and those that meet them, in order."""
    every = as_they_stand(RunList.of(read_results(open_database(db), replace(filters, where=None))))
    if not len(every.results):
        return every, every
    return every, every.sorted(many(sort), reverse).where(filters.conditions)


def runs(
    db: AnyPath = "results.db", *, sort: Names = None, reverse: bool = False, **filters: Any
) -> pd.DataFrame:
    """Return a table with a row for each run, finished or not, and its scores at the last step.

    The columns are those of `load_results`, followed by `status`, `finished` (in UTC), `seconds` of
    training and `bytes` on disk. `sort` names one column or several. A score sorts from the best
    and any other column from the lowest, unless `reverse` is set.

    The keywords that choose runs are those of `report`. Here `where` also takes ranges of scores
    and of the four added columns, such as `"mig>0.3"`. Tuning trials are listed only with
    `split="validation"`.
    """
    every, found = list_runs(db, sort, reverse, chosen := Filters(**filters))
    for note in found.notes(found.scores) + every.left_out(many(chosen.study)):
        logging.getLogger("disbench").warning(note)
    return every.frame.loc[found.results.rows.index].reset_index(drop=True)
