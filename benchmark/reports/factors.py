"""Scores by factor, and which factors a regime tied together."""

import json
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from disbench.base.text import known_name
from disbench.reports.results import Results
from disbench.store import schema
from disbench.store.upgrades import is_tied

_PLACE = ["dataset_id", "regime_id"]


class Tie(NamedTuple):
    factors: tuple[str, str]
    correlation: float | None  # Pearson's, in the training rows

    def __str__(self) -> str:
        found = "" if self.correlation is None else f" (r = {self.correlation:z.2f})"
        return " and ".join(self.factors) + found


def read_factors(results: Results) -> pd.DataFrame:
    """Indexed by row and factor, with the `column` of each score that some factor has.

    Factors go by name, in the order in which they were scored. One that was left out has NaN.
    """
    rows, scores = results.rows, defaultdict(list)
    for score in results.scores:
        scores[score.estimator.key, score.stored_as].append(score.column)
    places: dict[tuple[str, int, str], int] = {}
    names = _factor_names(results)
    together = rows.get("scored_as", rows.run_id.map(lambda run_id: (run_id,)))
    for row, run_ids, step, split in zip(rows.index, together, rows.step, rows.split, strict=True):
        places |= {(run_id, step, split): row for run_id in run_ids}
    found = []
    columns = "run_id", "step", "split", "estimator_id", "per_factor"
    for run_id, step, split, key, text in results.stored(schema.evaluations, *columns):
        if text is None or (row := places.get((run_id, step, split))) is None:
            continue
        for metric, values in json.loads(text).items():
            if len(values) == len(names[run_id]):  # a user's metric may list something else
                pairs = list(zip(names[run_id], values, strict=True))
                found += [(row, f, column, v) for column in scores[key, metric] for f, v in pairs]
    long = pd.DataFrame(found, columns=["row", "factor", "column", "value"])
    index = pd.MultiIndex.from_frame(long[["row", "factor"]].drop_duplicates())
    means = long.astype({"value": float}).groupby(["row", "factor", "column"]).value.mean()
    return means.unstack().reindex(index).dropna(axis=1, how="all")


def _factor_names(results: Results) -> dict[str, list[str]]:
    """By run. An external one that joined our table takes our spelling."""
    stored = results.stored(schema.trainings, "run_id", "factor_names")
    names, rows = {run_id: json.loads(text) for run_id, text in stored}, results.rows
    for _, own in rows[rows.run_id.isin(names)].groupby("dataset_id"):
        usual = names[own.run_id[(own.kind == "external").idxmin()]]
        external = own[own.kind == "external"]
        for run_id in np.hstack([[], *external.get("scored_as", external.run_id)]):
            names[run_id] = [known_name(name, usual) for name in names[run_id]]
    return names


def read_ties(results: Results) -> dict[tuple[int, int], list[Tie]]:
    """By the ids of data set and regime, where a run recorded them."""
    rows = results.rows
    one_each = results.take(
        rows[rows.status == "trained"].drop_duplicates(_PLACE, keep="last").index
    )
    summaries = dict(map(tuple, one_each.stored(schema.trainings, "run_id", "data_summary")))
    ties = {}
    for row in one_each.rows.itertuples():
        regime = results.variants["regime"][row.regime_id]
        joints = json.loads(summaries[row.run_id]).get("joints")
        tied = [is_tied(joint, regime.name, regime.params) for joint in joints or ()]
        if joints is not None and None not in tied:
            ties[row.dataset_id, row.regime_id] = [
                Tie(tuple(joint["factors"]), joint["correlation"])
                for joint, is_so in zip(joints, tied, strict=True)
                if is_so
            ]
    return ties


def tied_factors(ties: list[Tie]) -> set[str]:
    return {factor for tie in ties for factor in tie.factors}


def by_factor(results: Results) -> pd.DataFrame:
    """The table of `load_results`, with a row for each factor and the scores that factors have."""
    values = read_factors(results).sort_index(level="row", sort_remaining=False, kind="stable")
    row, factors = (values.index.get_level_values(level) for level in ("row", "factor"))
    frame = results.wide().iloc[results.rows.index.get_indexer(row)].reset_index(drop=True)
    for name, score in results.score_columns.items():
        if score.column in values:
            frame[name] = values[score.column].to_numpy()
        else:
            del frame[name]
    tied = {place: tied_factors(ties) for place, ties in read_ties(results).items()}
    places = results.rows.loc[row, _PLACE].itertuples(index=False, name=None)
    marks = [f in tied[p] if p in tied else None for f, p in zip(factors, places, strict=True)]
    frame = frame.rename(columns={name: f"model.{name}" for name in ("factor", "tied")})
    after = frame.columns.get_loc("split") + 1
    frame.insert(after, "factor", factors)
    frame.insert(after + 1, "tied", pd.array(marks, "boolean"))
    return frame
