"""The one rule for which runs are alike: in settings, versions, weights and the factors scored.

`judged` gives each data set, regime, model or metric the `mark` that its titles carry. From then
on, analyses compare `Named.likeness`, and pool a model's settings by `Named.lineage`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy import Connection

from disbench.base.errors import listed
from disbench.base.text import known_name
from disbench.reports.names import KINDS, OLD, PARAMS, Named, titles
from disbench.spec import Estimator, RunSpec, to_json
from disbench.store.labels import Labels, Variant, variant

_UNLABELLED = f"""
SELECT DISTINCT file, {", ".join(f"{kind}, {PARAMS[kind]}" for kind in KINDS)}
FROM runs JOIN study_runs USING (run_id) JOIN studies ON name = study
WHERE "current" AND study NOT IN (SELECT study FROM labels)
"""


class Use(NamedTuple):
    """When something was last asked for, and the data sets that it has met."""

    last: int
    data: Collection[Any] = (None,)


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


def judged(variants: Sequence[Named], uses: Sequence[Use]) -> list[Named]:
    """Distinct variants of one kind, with what tells the unlike ones apart."""
    ends: dict[str, set[int]] = defaultdict(set)  # when replaced witnesses were last used
    twins: dict[str, bool] = {}  # of those asked for together: whether labels tell them apart
    for a, b in _clashes(variants, uses):
        code = _code(variants[a])
        if uses[a].last != uses[b].last:
            ends[code].add(min(uses[a].last, uses[b].last))
        else:
            twins[code] = twins.get(code, True) and variants[a].label != variants[b].label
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
    return to_json([v.name, v.params.get("version"), v.plugins or v.params.get("source")])


def _clashes(variants: Sequence[Named], uses: Sequence[Use]) -> Iterator[tuple[int, int]]:
    """Pairs that computed different things, from the same source, settings and data."""
    groups = defaultdict(list)
    for i, v in enumerate(variants):
        groups[v.likeness, _code(v)].append(i)
    for a, b in (pair for group in groups.values() for pair in combinations(group, 2)):
        if set(uses[a].data) & set(uses[b].data):
            yield a, b


def _old_marks(
    variants: Sequence[Named], uses: Sequence[Use], ends: Mapping[str, set[int]]
) -> list[str]:
    """Nothing for a current version. Several old ones of a name are numbered from the oldest."""
    order = sorted(range(len(variants)), key=lambda i: uses[i].last)
    sources = {name: source for i in order for name, source in variants[i].plugins.items()}
    newest = {v.name: v.version for v in sorted(variants, key=lambda v: v.version)}
    outdated: dict[int, str] = {}
    versions: dict[str, list[str]] = defaultdict(list)
    for i in order:
        v = variants[i]
        reasons = (
            [v.version] if v.version and v.version < newest[v.name] else [],
            sorted(v.plugins.items() - sources.items()),
            sorted(end for end in ends.get(_code(v), ()) if end >= uses[i].last)[:1],
        )
        if any(reasons):
            outdated[i] = repr(reasons)
            if outdated[i] not in versions[v.name]:
                versions[v.name].append(outdated[i])
    marks = [""] * len(variants)
    for i, version in outdated.items():
        known = versions[variants[i].name]
        marks[i] = f"{OLD} #{known.index(version) + 1}" if len(known) > 1 else OLD
    return marks


def old_estimators(estimators: Sequence[Estimator], last: Mapping[str, int]) -> set[str]:
    """The keys of the earlier versions. `estimators` are in the order of their first use."""
    variants = []
    for estimator in estimators:
        version, source, witness = [*estimator.version.split("+"), "", ""][:3]
        plugins = {estimator.name: source} if source else {}
        code = {"version": version, "plugins": plugins, "witness": witness}
        variants.append(Named(estimator.name, code | {"of": estimator.params}, kind="metric"))
    found = judged(variants, [Use(last.get(e.key, i)) for i, e in enumerate(estimators)])
    return {e.key for e, v in zip(estimators, found, strict=True) if v.old}


def factor_marks(runs: pd.DataFrame) -> pd.Series:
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
        usual = ours or set(scored.values())
        for text, factors in scored.items():
            if usual != {factors}:
                shown = listed(sorted(factors), 8) or "none"
                marks[theirs.index[theirs == text]] = f"(factors: {shown})"
    return marks


def run_titles(
    runs: Sequence[RunSpec], labels: Labels, last: Mapping[Variant, int] | None = None
) -> dict[str, list[str]]:
    """For each of the `KINDS`, every run's title. Without `last`, all are asked for now."""
    found = {}
    for kind in KINDS:
        keys = [variant(kind, getattr(run, kind), getattr(run, PARAMS[kind])) for run in runs]
        named: dict[Variant, Named] = {}
        data = defaultdict(set)
        for key, run in zip(keys, runs, strict=True):
            own = run.kind if kind == "model" else kind
            named[key] = Named(key[1], json.loads(key[2]), labels.get(key), own)
            data[key].add(None if kind == "dataset" else run.data_key)
        uses = [Use((last or {}).get(key, 0), data[key]) for key in named]
        title = dict(zip(named, titles(judged(list(named.values()), uses)), strict=True))
        found[kind] = [title[key] for key in keys]
    return found
