"""`disbench.runs`: the list of runs."""

import logging
from dataclasses import replace
from typing import Any

import pandas as pd

from disbench.execution.backlog import Work
from disbench.launch.slurm.commands import SlurmError
from disbench.launch.status import unfinished_states
from disbench.reports.listing import RunList
from disbench.reports.output import AnyPath
from disbench.reports.reading import Filters, Names, many, read_results
from disbench.spec import RunSpec
from disbench.store import schema
from disbench.store.ingest import open_database


def with_states(runs: RunList) -> RunList:
    """Says of each run that has not ended whether it is running, queued, pending or failed."""
    rows = runs.results.rows
    planned = runs.results.take(rows.index[rows.status == "planned"])
    if not len(planned):
        return runs
    stored = planned.stored(schema.runs, *schema.runs.columns.keys())
    work = {row.run_id: Work(RunSpec.from_row(row._mapping), True, []) for row in stored}
    try:
        states = unfinished_states(planned.database.folder, work)
    except SlurmError:
        return runs
    status = rows.run_id.map({run_id: now.state for run_id, now in states.items()})
    return replace(runs, facts=runs.facts.assign(status=status.fillna(rows.status)))


def list_runs(db: AnyPath, sort: Names, reverse: bool, filters: Filters) -> tuple[RunList, RunList]:
    """The runs before the conditions of `where`, and those that meet them, in order."""
    every = with_states(RunList.of(read_results(open_database(db), replace(filters, where=None))))
    if not len(every.results):
        return every, every
    return every, every.sorted(many(sort), reverse).where(filters.conditions)


def runs(
    db: AnyPath = "results.db", *, sort: Names = None, reverse: bool = False, **filters: Any
) -> pd.DataFrame:
    """One row for each run, finished or not, with its settings and its scores at the last step.

    The columns are those of `load_results`, then `status`, `finished` (in UTC), `seconds` of
    training, and `bytes` on disk. `sort` names one column or several: a score sorts from the best
    and all else from the lowest, unless `reverse`. The keywords that choose runs are those of
    `report`, and `where` also takes ranges of scores and of those columns: "mig>0.3".
    """
    every, found = list_runs(db, sort, reverse, Filters(**filters))
    for note in found.notes(found.scores):
        logging.getLogger("disbench").warning(note)
    return every.frame.loc[found.results.rows.index].reset_index(drop=True)
