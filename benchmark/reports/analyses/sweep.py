"""A score against one setting, with a line for each combination of the other settings."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import pandas as pd

from disbench.base.errors import UsageError, suggest
from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.names import KINDS, is_number, slug, spelled, titles
from disbench.reports.plots.comparisons import draw_sweep
from disbench.reports.results import Results
from disbench.reports.statistics import estimate
from disbench.spec import CODE_KEYS

STEP = "step"
_ESTIMATE = ["n", "mean", "standard_error", "ci95_margin"]


def swept_settings(results: Results) -> list[str]:
    """The numeric settings in which two models, regimes or data sets differ, and in no other."""
    found = []
    for column, (kind, key) in results.setting_columns.items():
        variants = [v for v in results.at_hand(kind).values() if is_number(v.params.get(key))]
        lines = {v.without(key).likeness for v in variants}
        if len(lines) < len({v.likeness for v in variants}) and key not in CODE_KEYS:
            found.append(column)
    return found


def sweep(results: Results, setting: str, metrics: Sequence[str]) -> Analysis:
    """For `step`, the results hold every scored checkpoint, and a line follows the same runs."""
    column = STEP if setting == STEP else results.find_setting(setting)
    if column is None:
        known = suggest(setting, [STEP, *results.setting_columns])
        raise UsageError(f"these runs have no setting '{setting}'. {known}")
    analysis, frames = Analysis(slug("sweep", column), f"Scores against {column}"), []
    values = results.setting(column).dropna()
    results = results.take(values.index)
    numeric = bool(values.map(is_number).all())
    places = _places(results, column).assign(value=values if numeric else values.map(spelled))
    for dataset, rows in places.groupby("dataset", sort=False):
        part = results.take(rows.index)
        for score in part.chosen(metrics):
            points = _points(rows[part[score].notna()], part[score])
            if points.empty:
                continue
            frames.append(points.assign(dataset=dataset, metric=score.name, setting=column))
            title = f"{dataset}: {score.described}"
            analysis.tables.append(_table(title, column, points))
            draw = partial(draw_sweep, dataset, part, points, column, score, numeric)
            caption = f"{dataset}: {score.name} against {column}, with 95% intervals."
            analysis.plots.append(Plot(slug(analysis.name, dataset, score.name), caption, draw))
    if not frames:
        analysis.notes.append(f"No run that has the setting {column} has a score.")
        return analysis
    order = ["dataset", "regime", "model", "metric", "setting", "value"]
    analysis.data = pd.concat(frames)[[*order, *_ESTIMATE]]
    lone = " One seed gives no interval." if (analysis.data.n == 1).any() else ""
    analysis.notes.append(f"Mean ± 95% interval over seeds.{lone}")
    if analysis.data.value.nunique() == 1:
        analysis.notes.append(f"These runs have only one value of {column}.")
    return analysis


def _places(results: Results, column: str) -> pd.DataFrame:
    """Each row's data set, regime and model, as titles that ignore the swept setting."""
    swept_kind, key = results.setting_columns.get(column, ("", ""))
    rows = results.rows.sort_values([f"{kind}_id" for kind in KINDS], kind="stable")
    places = pd.DataFrame(index=rows.index)
    for kind in KINDS:
        ids = results.at_hand(kind)
        rest = [v.without(key if kind == swept_kind else "") for v in ids.values()]
        # Values of the setting that have a label each still make one line.
        labels = defaultdict(list)
        for v in rest:
            labels[v.likeness].append(v.label or v.name)
        joined = {line: " / ".join(dict.fromkeys(found)) for line, found in labels.items()}
        names = titles([v._replace(label=joined[v.likeness]) for v in rest])
        places[kind] = rows[f"{kind}_id"].map(dict(zip(ids, names, strict=True)))
    return places.assign(method=rows.method.groupby(places.model).transform("first"))


def _points(places: pd.DataFrame, scores: pd.Series) -> pd.DataFrame:
    keys = ["regime", "model", "method", "value"]
    records = [
        (*key, *estimate(scores[rows.index].to_numpy()))
        for key, rows in places.groupby(keys, sort=False)
    ]
    return pd.DataFrame(records, columns=[*keys, *_ESTIMATE])


def _table(title: str, column: str, points: pd.DataFrame) -> Tabular:
    values, style, rows = sorted(set(points.value.tolist())), number_format(points["mean"]), []
    for regime, in_regime in points.groupby("regime", sort=False):
        rows.append([Cell(regime)])
        for model, line in in_regime.groupby("model", sort=False):
            texts = {p.value: plus_minus(p.mean, p.ci95_margin, style) for p in line.itertuples()}
            rows.append([Cell(model), *(Cell(texts.get(value, "")) for value in values)])
    name = column.rpartition(".")[2]
    return Tabular(title, ["model", *(f"{name}={spelled(value)}" for value in values)], rows)
