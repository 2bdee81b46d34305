"""Published scores beside ours. They are no rows of `Results` until a table asks for them."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from disbench.base.errors import listed
from disbench.base.text import fold
from disbench.reports.names import Named
from disbench.reports.results import Results, ScoreColumn
from disbench.spec import Estimator
from disbench.store.quotes import MARK, QUOTED, SOURCE_KEY, known_scores

_QUOTES = f"""
SELECT study, run_id, dataset, regime, model, runs.params, metric, value, directions
FROM runs CROSS JOIN study_runs USING (run_id) CROSS JOIN evaluations USING (run_id)
    JOIN estimators USING (estimator_id) JOIN scores USING (evaluation_id)
WHERE kind = '{QUOTED}' ORDER BY runs.rowid, study, evaluation_id
"""


def read_quotes(connection: Connection) -> pd.DataFrame:
    """A row for each quoted score and each study that has it."""
    result = connection.exec_driver_sql(_QUOTES)
    return pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)


def named(quotes: pd.DataFrame, kind: str, names: list[str]) -> pd.DataFrame:
    """Those with one of these studies, data sets, regimes or models. With no names, all."""

    def plain(name: str) -> str:
        return name if kind == "study" else fold(name.removesuffix(MARK))

    return quotes[quotes[kind].map(plain).isin(list(map(plain, names)))] if names else quotes


def of_runs(names: list[str], quotes: pd.DataFrame, kind: str, ours: list[Named]) -> list[str]:
    """Without the names that only quotes have."""
    known = {fold(text) for v in ours for text in (v.name, v.label) if text} if names else ()
    return [name for name in names if fold(name) in known or named(quotes, kind, [name]).empty]


def beside(results: Results) -> Results:
    """With a row for each quoted model, under our data set and regime of that name, if just one."""
    if (quotes := results.quotes).empty:
        return results
    ours, variants = results.rows, {kind: list(found) for kind, found in results.variants.items()}

    def place(kind: str, name: str, among: pd.DataFrame) -> int:
        def is_so_called(i: int) -> bool:
            return fold(name) in (fold(variants[kind][i].name), fold(variants[kind][i].label or ""))

        same = list(filter(is_so_called, among[f"{kind}_id"].unique()))
        if len(same) == 1:
            return same[0]
        clashes = any(map(is_so_called, ours[f"{kind}_id"].unique()))
        return added(kind, Named(name, {}, None, kind, MARK.strip() if clashes else ""))

    def added(kind: str, named: Named) -> int:
        new = variants[kind][len(results.variants[kind]) :]
        if named not in new:
            variants[kind].append(named)
        return len(results.variants[kind]) + [*new, named].index(named)

    rows, outputs, values = [], list(results.outputs), []
    columns = _columns(results, quotes, outputs)
    for _, own in quotes.groupby("run_id", sort=False):
        first = own.iloc[0]
        dataset = place("dataset", first.dataset, ours)
        ids = {
            "dataset_id": dataset,
            "regime_id": place("regime", first.regime, ours[ours.dataset_id == dataset]),
            "model_id": added("model", Named(first.model, json.loads(first.params), None, QUOTED)),
        }
        rows.append(
            dict(first[["run_id", "dataset", "regime", "model"]])
            | {"study": ", ".join(own.study.unique()), "seed": 0, "step": 0, "split": "test"}
            | {"kind": QUOTED, "status": QUOTED, "current_code": True, "method": first.model}
            | ids
        )
        values.append(
            {c: v for m, v in zip(own.metric, own.value, strict=True) for c in columns[m]}
        )
    index = np.arange(len(rows)) + (ours.index.max() + 1 if len(ours) else 0)
    every = range(len(outputs))
    return replace(
        results,
        rows=pd.concat([part for part in (ours, pd.DataFrame(rows, index)) if len(part)]).reindex(
            columns=ours.columns
        ),
        values=pd.concat(
            [results.values.reindex(columns=every), pd.DataFrame(values, index, every, float)]
        ),
        variants=variants,
        outputs=outputs,
    )


def _columns(
    results: Results, quotes: pd.DataFrame, outputs: list[ScoreColumn]
) -> dict[str, list[int]]:
    """A quote goes under our scores of its name, or else under one that is added to `outputs`."""
    columns, known = {}, known_scores(results.database)
    for name, directions in dict(zip(quotes.metric, quotes.directions, strict=True)).items():
        same = [score for score in results.scores if score.metric == name]
        columns[name] = [score.column for score in [s for s in same if not s.old] or same]
        if not same:
            metric = next((metric for metric, scores in known.items() if name in scores), name)
            sign = 1 if json.loads(directions)[name] == "higher" else -1
            facts = sign, name == next(iter(known.get(metric, [name]))), False, name
            columns[name] = [len(outputs)]
            outputs.append(
                ScoreColumn(len(outputs), name, name, Estimator(metric, {}, QUOTED), *facts)
            )
    return columns


def cited(model: Named) -> dict[str, object]:
    """What a quoted model's record in a CSV file says: its source, and no number of seeds."""
    return {"n": np.nan, SOURCE_KEY: model.params[SOURCE_KEY]} if model.kind == QUOTED else {}


def sources(results: Results) -> list[str]:
    """The note that goes with any table that has quoted rows."""
    models = defaultdict(list)
    for model in results.at_hand("model").values():
        if model.kind == QUOTED:
            models[model.params[SOURCE_KEY]].append(model.name.removesuffix(MARK))
    cited = "; ".join(f"{listed(names)} from {source}" for source, names in models.items())
    note = (
        f"Quoted: {cited.rstrip('.')}. These were not run here, and their data, training and "
        "metric implementations may differ from ours. They are left out of rankings and tests."
    )
    return [note] if models else []
