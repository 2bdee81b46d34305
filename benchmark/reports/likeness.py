"""The one rule for which runs are alike: in settings, versions, weights and the factors scored.

`number_variants` gives each data set, regime and model the `mark` that its titles carry. From then
on, analyses compare `Named.likeness`, and pool a model's settings by `Named.lineage`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from disbench import departures
from disbench.base.text import known_name
from disbench.reports.names import KINDS, OLD, PARAMS, Named, is_number, spelled, titles, trial_mark
from disbench.spec import (
    CODES_KEY,
    INPUT_KEY,
    WITNESS_KEY,
    Estimator,
    RunSpec,
    to_json,
    whole_numbers,
)
from disbench.store.labels import Labels, Variant, variant

BASELINE = "independent"
_UNLABELLED = f"""
SELECT DISTINCT file, {", ".join(f"{kind}, {PARAMS[kind]}" for kind in KINDS)}
FROM runs JOIN study_runs USING (run_id) JOIN studies ON name = study
WHERE "current" AND study NOT IN (SELECT study FROM labels)
"""


class Use(NamedTuple):
    """When something was last asked for, and the data sets that it has met."""

    last: int
    data: set[Any]


def time_of(file: str) -> int:
    """Of a study's record, in nanoseconds."""
    return int(file.removeprefix("studies/").partition("-")[0] or 0)


def last_uses(connection: Connection) -> dict[Variant, int]:
    """Release 1 recorded only each study's latest `bench run`."""
    query = "SELECT file, kind, name, params FROM labels"
    uses = [(file, tuple(key)) for file, *key in connection.exec_driver_sql(query)]
    for file, *row in connection.exec_driver_sql(_UNLABELLED):
        parts = zip(KINDS, row[::2], map(json.loads, row[1::2]), strict=True)
        uses += [(file, variant(*part)) for part in parts]
    return {key: time_of(file) for file, key in sorted(uses)}


def number_variants(
    runs: pd.DataFrame, kind: str, labels: Labels, last: Mapping[Variant, int] | None
) -> list[Named]:
    """The distinct ones of one of the `KINDS`, in the order of tables. Adds their column of ids.

    `runs` are rows of that table, as first stored. Without `last`, all are being asked for now.
    """
    kinds = runs.kind if kind == "model" else [kind] * len(runs)
    marks = _factor_marks(runs) if kind == "dataset" else [""] * len(runs)
    if kind == "model" and "validation" in runs:
        marks = list(map(trial_mark, runs.validation))
    data = [None] * len(runs) if kind == "dataset" else runs.dataset_id.tolist()
    on = runs.dataset if kind == "model" else [""] * len(runs)
    stored = list(zip(runs[kind], runs.pop(PARAMS[kind]), kinds, marks, on, strict=True))
    keys, distinct, met = {}, {}, defaultdict(set)
    for entry in dict.fromkeys(stored):
        name, text, own, mark, data_name = entry
        named = Named(name, whole_numbers(json.loads(text)), None, own, mark)
        named = named.without(CODES_KEY) if own == "external" else named
        as_stored = variant(kind, name, named.params)
        named = _as_trained(named, data_name) if own in ("method", "encoder") else named
        keys[entry] = as_stored, mark, named.departures
        distinct[keys[entry]] = named._replace(label=labels.get(as_stored))
    for entry, dataset in set(zip(stored, data, strict=True)):
        met[keys[entry]].add(dataset)
    uses = [Use(0 if last is None else last.get(k[0], i), met[k]) for i, k in enumerate(distinct)]
    found = dict(zip(distinct, _judged(list(distinct.values()), uses), strict=True))
    first = {name: position for position, name in enumerate(runs[kind].unique())}

    def order(named: Named) -> tuple:
        values = [
            (key, 0, value, "") if is_number(value) else (key, 1, 0, spelled(value))
            for key, value in named.settings.items()
        ]
        return kind == "regime" and named.name != BASELINE, first[named.name], values

    position = {key: i for i, key in enumerate(sorted(found, key=lambda key: order(found[key])))}
    ids = {entry: position[key] for entry, key in keys.items()}
    runs[f"{kind}_id"] = np.array([ids[entry] for entry in stored], int)
    return [found[key] for key in position]


def _as_trained(model: Named, dataset: str) -> Named:
    """With the settings that it implies, and its departures from its source on this data."""
    params = model.params
    if model.name == "intervention" and model.name not in model.plugins:
        params = dict(sorted((departures.implied_translator(params) | params).items()))
    return model._replace(params=params, departures=departures.of_run(model.name, params, dataset))


def _judged(variants: Sequence[Named], uses: Sequence[Use]) -> list[Named]:
    ends: dict[str, set[int]] = defaultdict(set)  # when replaced witnesses were last used
    twins: dict[str, bool] = {}  # of those asked for together: whether labels tell them apart
    for a, b in _clashes(variants, uses):
        codes = {_code(variants[a]), _code(variants[b])}
        if uses[a].last == uses[b].last:
            twins |= {
                c: twins.get(c, True) and variants[a].label != variants[b].label for c in codes
            }
        elif len(codes) == 1:
            ends[codes.pop()].add(min(uses[a].last, uses[b].last))
    found, ours = [], {v.name for v in variants if v.kind != "external"}
    for v, mark in zip(variants, _old_marks(variants, uses, ends), strict=True):
        if (labelled := twins.get(_code(v))) is not None:
            v = v._replace(twin=v.shown) if labelled else v._replace(pinned=True)
        if v.kind == "external" and v.name in ours:
            mark = "(external)"
        found.append(v._replace(mark=" ".join(filter(None, [v.mark, mark]))))
    return found


def _code(v: Named) -> str:
    """What all its settings share, so that new weights under one outdate those of the others."""
    own = v.name, v.params.get("version"), v.plugins or v.params.get("source")
    return to_json([*own, v.params.get(INPUT_KEY), v.params.get(f"{INPUT_KEY}.source")])


def _clashes(variants: Sequence[Named], uses: Sequence[Use]) -> Iterator[tuple[int, int]]:
    """Pairs that differ in their source or its witness alone, and have met the same data."""
    groups = defaultdict(list)
    for i, v in enumerate(variants):
        groups[v.likeness].append(i)
    for a, b in (pair for group in groups.values() for pair in combinations(group, 2)):
        if uses[a].data & uses[b].data:
            yield a, b


def _old_marks(
    variants: Sequence[Named], uses: Sequence[Use], ends: Mapping[str, set[int]]
) -> list[str]:
    """Nothing for a current version. Several old ones of a name are numbered from the oldest."""
    order = sorted(zip(variants, (use.last for use in uses), strict=True), key=lambda pair: pair[1])
    seen = {plugin: last for v, last in order for plugin in v.plugins.items()}
    latest = {name: last for v, last in order for name in v.plugins}
    newest = {_versioned(v): v.version for v in sorted(variants, key=lambda v: v.version)}

    def reasons(v: Named, last: int) -> tuple[tuple, ...]:
        return (
            (v.version,) if 0 < v.version < newest[_versioned(v)] else (),
            tuple(plugin for plugin in v.plugins.items() if seen[plugin] < latest[plugin[0]]),
            tuple(sorted(end for end in ends.get(_code(v), ()) if end >= last)[:1]),
        )

    numbers: dict[str, dict[tuple, int]] = defaultdict(dict)
    for v, last in order:
        if any(why := reasons(v, last)):
            numbers[v.name].setdefault(why, len(numbers[v.name]) + 1)
    marks = []
    for v, use in zip(variants, uses, strict=True):
        number = numbers[v.name].get(reasons(v, use.last))
        marks.append("" if not number else f"{OLD} #{number}" if len(numbers[v.name]) > 1 else OLD)
    return marks


def _versioned(v: Named) -> str:
    """What a `version` counts within: it includes the network's, or is a pretrained model's own."""
    if v.name == "pretrained" and not v.plugins:
        return to_json([v.name, *map(v.params.get, ("source", "subfolder", "pool"))])
    return to_json([v.name, v.params.get("architecture"), v.plugins])


def old_estimators(uses: Sequence[tuple[Estimator, Use]]) -> list[bool]:
    """Whether each is an earlier version of another."""
    variants = []
    for estimator, _ in uses:
        version, source, witness = [*estimator.version.split("+"), "", ""][:3]
        plugins = {estimator.name: source} if source else {}
        code = {"version": version, "plugins": plugins, WITNESS_KEY: witness}
        variants.append(Named(estimator.name, code | {"of": estimator.params}, kind="metric"))
    return [v.old for v in _judged(variants, [use for _, use in uses])]


def _factor_marks(runs: pd.DataFrame) -> pd.Series:
    """An external run's data is a name alone, so it is marked where its factors are not usual."""
    marks, external = pd.Series("", runs.index, object), runs.kind == "external"
    for name, theirs in runs[external].groupby("dataset").factor_names:
        stored = runs.factor_names[~external & (runs.dataset == name)].dropna().unique()
        ours = {frozenset(json.loads(text)) for text in stored}
        known = sorted(frozenset().union(*ours))
        scored = {
            text: frozenset(known_name(factor, known) for factor in json.loads(text))
            for text in theirs.dropna().unique()
        }
        for text, factors in scored.items():
            if (ours or set(scored.values())) != {factors}:
                shown = ", ".join(sorted(factors)) or "none"
                marks[theirs.index[theirs == text]] = f"(factors: {shown})"
    return marks


def run_titles(
    runs: Sequence[RunSpec], labels: Labels, last: Mapping[Variant, int] | None = None
) -> dict[str, list[str]]:
    """For each of the `KINDS`, every run's title."""
    rows, found = pd.DataFrame([run.as_row() for run in runs]).assign(factor_names=None), {}
    for kind in KINDS if runs else ():
        names = titles(number_variants(rows, kind, labels, last))
        found[kind] = [names[i] for i in rows[f"{kind}_id"]]
    return found
