"""From the database to `Results`. Users' names are compared in Python, and never enter SQL."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from disbench.reports.conditions import called, narrowed, require
from disbench.reports.likeness import Use, last_uses, number_variants, old_estimators, time_of
from disbench.reports.names import KINDS, Named, method_titles, spelled
from disbench.reports.quoted import named, of_runs, read_quotes
from disbench.reports.results import Results, ScoreColumn
from disbench.spec import Estimator, Wanted
from disbench.store.database import Database
from disbench.store.files import read_json
from disbench.store.labels import data_label, read_labels
from disbench.store.upgrades import true_names

Names = str | Sequence[str] | None

_RUNS = """
SELECT run_id, dataset, dataset_params, regime, regime_params, model, params, seed, kind, random,
    coalesce(status, 'planned') AS status, seconds, factor_names, validation
FROM runs LEFT JOIN trainings USING (run_id) WHERE kind != 'quoted' ORDER BY runs.rowid
"""
_MEMBERS = 'SELECT study, run_id, "current" FROM study_runs'
_SAVED = """
SELECT estimator_id, max(finished_at) FROM runs JOIN trainings USING (run_id)
    CROSS JOIN evaluations USING (run_id) WHERE kind = 'external' GROUP BY estimator_id
"""
_WITNESSED = """
SELECT DISTINCT estimator_id, dataset, dataset_params FROM estimators
    CROSS JOIN evaluations USING (estimator_id) JOIN runs USING (run_id) WHERE instr(version, '+')
"""
_SCORES = """
SELECT run_id, step, split, estimator_id, metric, value, reason, warnings
FROM evaluations JOIN scores USING (evaluation_id) WHERE :split IS NULL OR split = :split
"""
_CHUNK = 20_000


def many(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


@dataclass(frozen=True)
class Filters:
    """Which runs to read. Values of one field are alternatives, and all fields must hold."""

    study: Names = None
    dataset: Names = None  # these three take names or labels
    regime: Names = None
    model: Names = None
    where: Names | Mapping[str, Any] = None  # KEY=A,B, KEY>A or {KEY: [A, B]}
    current: bool = False  # only the runs that a study named when it was last run
    step: int | Literal["all"] | None = None  # None for each run's last
    split: str | None = "test"  # None for all but the trials' "validation"; with step="all"

    @property
    def conditions(self) -> list[str]:
        if not isinstance(self.where, Mapping):
            return many(self.where)
        lists = {k: np.array(v, object, ndmin=1).tolist() for k, v in self.where.items()}
        return [f"{key}={','.join(map(spelled, values))}" for key, values in lists.items()]


def read_results(database: Database, filters: Filters) -> Results:
    """With one step, every run has a row, scored or not. With all, each scored checkpoint has."""
    studies = many(filters.study)
    with database.reading() as connection:
        runs, members = _frame(connection, _RUNS), _frame(connection, _MEMBERS)
        notes = dict(_frame(connection, "SELECT name, note FROM studies").to_numpy())
        labels, last = read_labels(connection, studies), last_uses(connection)
        outputs, foreign = _outputs(connection, studies)
        found, remarks = _scores(connection, pd.Index(runs.run_id), outputs, filters.split)
        quotes = read_quotes(connection)

    variants = {kind: number_variants(runs, kind, labels, last) for kind in KINDS}
    old = [np.array([v.old for v in variants[kind]], bool)[runs[f"{kind}_id"]] for kind in KINDS]
    runs["current_code"] = ~np.any(old, axis=0)
    _name_own_data(database, runs, variants["dataset"])
    runs["method"] = np.array(method_titles(variants["model"]), object)[runs.model_id]
    methods = [*dict.fromkeys([*runs.method[runs.validation.isna()], *runs.method])]

    require("study", studies, list(notes))
    runs = _in_studies(runs, members, studies, filters.current)
    final = filters.step in (None, "all") and filters.split in (None, "test")
    quotes = named(quotes, "study", studies) if final and not filters.conditions else quotes[:0]
    for kind in KINDS:
        names = many(getattr(filters, kind))
        asked = of_runs(names, quotes, kind, variants[kind])
        runs = called(runs, variants[kind], kind, asked) if asked or not names else runs[:0]
        quotes = named(quotes, kind, names)
    runs = runs[runs.validation.notna() == (filters.split == "validation")]

    rows = _checkpoints(runs, found, variants["model"], filters)
    if filters.step != "all":
        _place_external(rows, variants["dataset"])
    keys = ["run", "step", "split"]
    place = rows[keys].assign(row=rows.index)
    found, values = found.merge(place, on=keys), np.full((len(rows), len(outputs)), np.nan)
    values[found.row, found.column] = found.value
    results = Results(
        database,
        rows.drop(columns="run"),
        pd.DataFrame(values),
        remarks.merge(place, on=keys).drop(columns=keys),
        variants,
        outputs,
        {},
        methods,
        foreign=foreign,
        quotes=quotes,
    )
    results = narrowed(results, filters.conditions, results.rows[["seed"]])
    used = set(members.study[members.run_id.isin(results.rows.run_id)]) if notes else set()
    return replace(results, study_notes={s: notes[s] for s in studies or notes if s in used})


def _frame(connection: Connection, query: str) -> pd.DataFrame:
    result = connection.exec_driver_sql(query)
    parts = [np.array(list(map(tuple, part)), object) for part in result.partitions(_CHUNK)]
    return pd.DataFrame(
        np.concatenate(parts) if parts else [], columns=list(result.keys()), dtype=object
    )


def _outputs(
    connection: Connection, studies: list[str]
) -> tuple[list[ScoreColumn], frozenset[str]]:
    """Every score, and the keys of the estimators that only other studies ask for."""
    asked: dict[bool, set[str]] = defaultdict(set)
    last = {key: pd.Timestamp(time).value for key, time in connection.exec_driver_sql(_SAVED)}
    query = "SELECT name, file, wanted FROM studies WHERE wanted IS NOT NULL"
    for name, file, wanted in connection.exec_driver_sql(query):
        by_data = Wanted.from_dict(json.loads(wanted)).estimators
        for key in (estimator.key for found in by_data.values() for estimator in found):
            asked[name in studies].add(key)
            last[key] = max(last.get(key, 0), time_of(file))
    met = defaultdict(set)
    for key, *data in connection.exec_driver_sql(_WITNESSED):
        met[key].add(tuple(data))
    query = "SELECT name, params, version, directions FROM estimators"
    query += " WHERE version != 'quoted' ORDER BY rowid"
    stored = [
        (estimator, names, directions)
        for name, params, version, text in connection.exec_driver_sql(query)
        for directions in [json.loads(text)]
        for estimator, names in true_names(Estimator(name, json.loads(params), version), directions)
    ]
    # One that no study asks for any more counts by the order in which they were stored.
    uses = [(e, Use(last.get(e.key, i), met[e.key])) for i, (e, *_) in enumerate(stored)]
    outputs: list[ScoreColumn] = []
    for (estimator, names, directions), old in zip(stored, old_estimators(uses), strict=True):
        for position, (metric, source) in enumerate(names.items()):
            facts = 1 if directions[source] == "higher" else -1, position == 0, old
            outputs.append(ScoreColumn(len(outputs), metric, metric, estimator, *facts, source))
    return outputs, frozenset(asked[False] - asked[True] if asked[True] else ())


def _scores(
    connection: Connection, run_ids: pd.Index, outputs: list[ScoreColumn], split: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and the reasons and warnings, by the positions of their run and output."""
    run_of = {run_id: position for position, run_id in enumerate(run_ids)}
    columns_of = defaultdict(list)
    for score in outputs:
        columns_of[score.estimator.key, score.stored_as].append(score.column)
    runs, steps, splits, columns, values, remarks = [], [], [], [], [], []
    names: dict[str, str] = {}  # one object for each split's name, not one for each score
    for part in connection.exec_driver_sql(_SCORES, {"split": split}).partitions(_CHUNK):
        for run_id, step, name, estimator, metric, value, reason, warnings in part:
            for column in columns_of[estimator, metric]:
                runs.append(run := run_of[run_id])
                steps.append(step)
                splits.append(names.setdefault(name, name))
                columns.append(column)
                values.append(value)
                if value is None:
                    remarks.append((run, step, name, column, "skipped", reason))
                if warnings and outputs[column].headline:
                    texts = json.loads(warnings)
                    remarks += [(run, step, name, column, "warning", text) for text in texts]
    found = {
        "run": np.array(runs, int),
        "step": np.array(steps, int),
        "split": pd.Series(splits, dtype=object),
        "column": np.array(columns, int),
        "value": np.array(values, float),
    }
    types = dict(run=int, step=int, split=object, column=int, kind=object, text=object)  # noqa: C408
    return pd.DataFrame(found), pd.DataFrame(remarks, columns=list(types)).astype(types)


def _name_own_data(database: Database, runs: pd.DataFrame, datasets: list[Named]) -> None:
    """Release 1 kept the data's path only in the run folders."""
    trained = runs[(runs.dataset == "user") & (runs.status == "trained")]
    for i, run_id in trained.groupby("dataset_id").run_id.first().items():
        with suppress(TypeError, KeyError):
            path = Path(read_json(database.folder.run(run_id).training)["data_source"]["path"])
            datasets[i] = datasets[i]._replace(label=datasets[i].label or data_label(path))


def _in_studies(
    runs: pd.DataFrame, members: pd.DataFrame, chosen: list[str], only_current: bool
) -> pd.DataFrame:
    """The runs of the chosen studies, each once. One that was dropped unfinished is not planned."""
    studies, current = defaultdict(list), set()
    for study, run_id, is_current in members.itertuples(index=False):
        if not chosen or study in chosen:
            studies[run_id].append(study)
            if is_current:
                current.add(run_id)
    keep = np.array([run_id in current for run_id in runs.run_id], bool)
    keep |= runs.kind == "external" if only_current else runs.status != "planned"
    names = [", ".join(sorted(studies.get(run_id, ()))) for run_id in runs.run_id]
    if chosen:
        keep &= np.array(names, object) != ""
    runs = runs.assign(study=names, current=runs.run_id.isin(current))
    return runs.astype({"seed": int, "seconds": float})[keep]


def _checkpoints(
    runs: pd.DataFrame, found: pd.DataFrame, models: list[Named], filters: Filters
) -> pd.DataFrame:
    runs = runs.assign(run=runs.index)
    if filters.step == "all":
        scored = found[["run", "step", "split"]].drop_duplicates()
        return runs.merge(scored, on="run").sort_values(["run", "step", "split"], ignore_index=True)
    if filters.step is None:  # not the latest that is scored, which may be an earlier one
        last = [model.params["steps"] if model.kind == "method" else 0 for model in models]
        steps = np.array(last, int)[runs.model_id]
    else:
        steps = np.full(len(runs), filters.step)
    split = pd.Series(filters.split, runs.index, object)
    return runs.assign(step=steps, split=split).reset_index(drop=True)


def _place_external(rows: pd.DataFrame, datasets: list[Named]) -> None:
    """An external run knows its data set and regime by name alone. Where that name means one
    thing among our runs, and it was scored on the same factors, it joins their table."""
    external = rows.kind == "external"
    usual = external & np.array([not v.mark for v in datasets], bool)[rows.dataset_id]
    for kind, movable in [("dataset", usual), ("regime", external)] if external.any() else ():
        for name, ids in rows[~external].groupby(kind)[f"{kind}_id"].unique().items():
            if len(ids) == 1:
                rows.loc[movable & (rows[kind] == name), f"{kind}_id"] = ids[0]
