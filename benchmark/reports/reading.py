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

from disbench.base.errors import UsageError, suggest
from disbench.reports.names import KINDS, Named, is_number, spelled, split_list, titles
from disbench.reports.results import Results, ScoreColumn
from disbench.spec import CODES_KEY, Estimator, Wanted, to_json, whole_numbers
from disbench.store.database import Database
from disbench.store.files import read_json
from disbench.store.labels import Labels, data_label, read_labels, variant

BASELINE = "independent"
Names = str | Sequence[str] | None

_RUNS = """
SELECT run_id, dataset, dataset_params, regime, regime_params, model, params, seed,
    coalesce(status, 'planned') AS status, seconds
FROM runs LEFT JOIN trainings USING (run_id) ORDER BY runs.rowid
"""
_MEMBERS = """
SELECT study, run_id, "current" FROM study_runs JOIN studies ON name = study ORDER BY file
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
    where: Names | Mapping[str, Any] = None  # KEY=A,B or {KEY: [A, B]}
    current: bool = False  # only the runs that a study named when it was last run
    step: int | Literal["all"] | None = None  # None for each run's last
    split: str | None = "test"  # None for all, which goes with step="all"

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
        foreign = _foreign(connection, studies)
        labels, outputs = read_labels(connection, studies), _outputs(connection)
        found, remarks = _scores(connection, pd.Index(runs.run_id), outputs, filters.split)

    variants = {kind: _number_variants(runs, kind) for kind in KINDS}
    runs["current_code"] = True
    named = pd.Index(runs.run_id).get_indexer(members.run_id[members.current == 1])
    for kind, plain in variants.items():
        ids = runs[f"{kind}_id"].to_numpy()
        variants[kind] = _labelled(kind, plain, [*pd.unique(ids), *ids[named]], labels)
        runs["current_code"] &= ~np.array([v.old for v in variants[kind]], bool)[ids]
    _name_own_data(database, runs, variants["dataset"])
    methods = titles([v._replace(params={}) for v in variants["model"]])
    runs["method"] = np.array(methods, object)[runs.model_id]
    methods = runs.method.unique().tolist()

    _require("study", studies, list(notes))
    runs = _in_studies(runs, members, studies, filters.current)
    for kind in KINDS:
        if names := many(getattr(filters, kind)):
            called = {i: variants[kind][i] for i in runs[f"{kind}_id"].unique()}
            _require(
                kind, names, [*{n: 0 for v in called.values() for n in (v.name, v.label) if n}]
            )
            ids = [i for i, v in called.items() if v.name in names or v.label in names]
            runs = runs[runs[f"{kind}_id"].isin(ids)]

    rows = _checkpoints(runs, found, variants["model"], filters)
    if filters.step != "all":
        _place_external(rows)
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
    )
    for condition in filters.conditions:
        results = _where(results, condition)
    used = set(members.study[members.run_id.isin(results.rows.run_id)]) if notes else set()
    return replace(results, study_notes={s: notes[s] for s in studies or notes if s in used})


def _frame(connection: Connection, query: str) -> pd.DataFrame:
    result = connection.exec_driver_sql(query)
    parts = [np.array(list(map(tuple, part)), object) for part in result.partitions(_CHUNK)]
    return pd.DataFrame(
        np.concatenate(parts) if parts else [], columns=list(result.keys()), dtype=object
    )


def _foreign(connection: Connection, studies: list[str]) -> frozenset[str]:
    asked: dict[bool, set[str]] = defaultdict(set)
    query = "SELECT name, wanted FROM studies WHERE wanted IS NOT NULL"
    for name, wanted in connection.exec_driver_sql(query):
        for estimators in Wanted.from_dict(json.loads(wanted)).estimators.values():
            asked[name in studies].update(estimator.key for estimator in estimators)
    return frozenset(asked[False] - asked[True] if asked[True] else ())


def _outputs(connection: Connection) -> list[ScoreColumn]:
    query = "SELECT name, params, version, directions FROM estimators ORDER BY rowid"
    outputs: list[ScoreColumn] = []
    for name, params, version, directions in connection.exec_driver_sql(query):
        estimator = Estimator(name, json.loads(params), version)
        for position, (metric, better) in enumerate(json.loads(directions).items()):
            sign = 1 if better == "higher" else -1
            outputs.append(
                ScoreColumn(len(outputs), metric, metric, estimator, sign, position == 0)
            )
    return outputs


def _scores(
    connection: Connection, run_ids: pd.Index, outputs: list[ScoreColumn], split: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and the reasons and warnings, by the positions of their run and output."""
    run_of = {run_id: position for position, run_id in enumerate(run_ids)}
    column_of = {(score.estimator.key, score.metric): score.column for score in outputs}
    runs, steps, splits, columns, values, remarks = [], [], [], [], [], []
    names: dict[str, str] = {}  # one object for each split's name, not one for each score
    for part in connection.exec_driver_sql(_SCORES, {"split": split}).partitions(_CHUNK):
        for run_id, step, name, estimator, metric, value, reason, warnings in part:
            run, column = run_of[run_id], column_of[estimator, metric]
            runs.append(run)
            steps.append(step)
            splits.append(names.setdefault(name, name))
            columns.append(column)
            values.append(value)
            if value is None:
                remarks.append((run, step, name, column, "skipped", reason))
            if warnings and outputs[column].headline:
                remarks += [(run, step, name, column, "warning", w) for w in json.loads(warnings)]
    found = {
        "run": np.array(runs, int),
        "step": np.array(steps, int),
        "split": pd.Series(splits, dtype=object),
        "column": np.array(columns, int),
        "value": np.array(values, float),
    }
    types = dict(run=int, step=int, split=object, column=int, kind=object, text=object)  # noqa: C408
    return pd.DataFrame(found), pd.DataFrame(remarks, columns=list(types)).astype(types)


def _number_variants(runs: pd.DataFrame, kind: str) -> list[Named]:
    """The distinct settings of one kind, in the order of tables. Adds their column of ids."""
    stored = runs.pop("params" if kind == "model" else f"{kind}_params")
    keys = list(zip(runs[kind], stored, runs.status == "external", strict=True))
    parsed = {}
    for name, text, external in dict.fromkeys(keys):
        named = Named(name, whole_numbers(json.loads(text)))
        parsed[name, text, external] = named.without(CODES_KEY) if external else named
    first = {name: position for position, name in enumerate(runs[kind].unique())}

    def order(named: Named) -> tuple:
        values = [
            (key, 0, value, "") if is_number(value) else (key, 1, 0, spelled(value))
            for key, value in named.params.items()
        ]
        return kind == "regime" and named.name != BASELINE, first[named.name], values

    distinct = {to_json(named): named for named in sorted(parsed.values(), key=order)}
    position = {text: i for i, text in enumerate(distinct)}
    ids = {key: position[to_json(named)] for key, named in parsed.items()}
    runs[f"{kind}_id"] = np.array([ids[key] for key in keys], int)
    return list(distinct.values())


def _labelled(kind: str, variants: list[Named], used: list[int], labels: Labels) -> list[Named]:
    """`used` has positions in `variants`, oldest first. A plugin's last version is its current."""
    keys = [variant(kind, v.name, v.params) for v in variants]
    age = {key: position for position, key in enumerate(labels)}
    order = sorted(used, key=lambda i: age.get(keys[i], -1))  # release 1 kept no labels
    plugins = [v.params.get("plugins", {}) for v in variants]
    current = {name: source for i in order for name, source in plugins[i].items()}
    return [
        v._replace(label=labels.get(key), old=not own.items() <= current.items())
        for v, key, own in zip(variants, keys, plugins, strict=True)
    ]


def _name_own_data(database: Database, runs: pd.DataFrame, datasets: list[Named]) -> None:
    """Release 1 kept the data's path only in the run folders."""
    trained = runs[(runs.dataset == "user") & (runs.status == "trained")]
    for i, run_id in trained.groupby("dataset_id").run_id.first().items():
        with suppress(TypeError, KeyError):
            path = Path(read_json(database.folder.run(run_id).training)["data_source"]["path"])
            datasets[i] = datasets[i]._replace(label=datasets[i].label or data_label(path))


def _require(what: str, names: Sequence[Any], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise UsageError(f"no selected run has the {what} '{name}'. {suggest(name, known)}")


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
    keep |= runs.status == "external" if only_current else runs.status != "planned"
    names = [", ".join(sorted(studies.get(run_id, ()))) for run_id in runs.run_id]
    if chosen:
        keep &= np.array(names, object) != ""
    return runs.assign(study=names).astype({"seed": int, "seconds": float})[keep]


def _checkpoints(
    runs: pd.DataFrame, found: pd.DataFrame, models: list[Named], filters: Filters
) -> pd.DataFrame:
    runs = runs.assign(run=runs.index)
    if filters.step == "all":
        scored = found[["run", "step", "split"]].drop_duplicates()
        return runs.merge(scored, on="run").sort_values(["run", "step", "split"], ignore_index=True)
    if filters.step is None:  # not the latest that is scored, which may be an earlier one
        last = np.array([model.params.get("steps", 0) for model in models], object)
        steps = np.where(runs.status == "external", 0, last[runs.model_id]).astype(int)
    else:
        steps = np.full(len(runs), filters.step)
    split = pd.Series(filters.split, runs.index, object)
    return runs.assign(step=steps, split=split).reset_index(drop=True)


def _place_external(rows: pd.DataFrame) -> None:
    """An external run knows its data set and regime by name alone. Where that name means one
    thing among our runs, it joins their table. Its model's settings still keep it apart."""
    external = rows.status == "external"
    for kind in ("dataset", "regime") if external.any() else ():
        for name, ids in rows[~external].groupby(kind)[f"{kind}_id"].unique().items():
            if len(ids) == 1:
                rows.loc[external & (rows[kind] == name), f"{kind}_id"] = ids[0]


def _where(results: Results, condition: str) -> Results:
    key, _, text = (part.strip() for part in condition.partition("="))
    if not key or not split_list(text):
        raise UsageError(f"--where takes KEY=VALUE, as in beta=4 or beta=2,4, not '{condition}'")
    column = "seed" if key == "seed" else results.find_setting(key)
    if column is None:
        _require("setting", [key], ["seed", *results.setting_columns])
    spellings = results.setting(column or key).dropna().map(spelled)
    known = spellings.unique().tolist()
    wanted = [value if value in known else _respelled(value) for value in split_list(text)]
    _require(f"{key} value", wanted, known)
    return results.take(spellings.index[spellings.isin(wanted)])


def _respelled(text: str) -> str:
    """1e-3 as 0.001, True as true, and [a, b] as [a,b]."""
    try:
        return spelled(float(text))
    except ValueError:
        return text.lower() if text in ("True", "False") else text.replace(" ", "")
