"""Two quantities against each other, with the settings that no other beats in both."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from disbench.base.errors import UsageError, suggest
from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.names import is_number, slug
from disbench.reports.plots.comparisons import draw_tradeoff
from disbench.reports.results import Results
from disbench.reports.statistics import estimate, pareto_front

SECONDS = "seconds"


class Quantity(NamedTuple):
    name: str
    sign: int  # 1 if higher is better, -1 if lower is, 0 for a setting
    values: pd.Series


def _is_ratio(results: Results, name: str) -> bool:
    return name.count("/") == 1 and all(map(results.find_setting, name.split("/")))


def _quantity(results: Results, name: str) -> Quantity | None:
    """A score, a numeric setting, the ratio of two settings, or the seconds of training."""
    if score := results.one(name):
        return Quantity(score.name, score.sign, results[score])
    if name == SECONDS:
        return Quantity(name, -1, results.rows.seconds)
    if column := results.find_setting(name):
        values = results.setting(column)
        if not values.dropna().map(is_number).all():
            raise UsageError(f"the setting '{name}' is not a number. Try --sweep {name}.")
        return Quantity(column, 0, values.astype(float))
    if _is_ratio(results, name):
        above, below = (_quantity(results, part) for part in name.split("/"))
        assert above and below
        ratio = above.values.where(above.values > 0) / below.values.where(below.values > 0)
        return Quantity(f"ln({name})", 0, ratio.map(np.log))
    return None


def tradeoff(results: Results, pair: Sequence[str]) -> Analysis:
    for name in pair:
        setting = results.find_setting(name) or _is_ratio(results, name)
        if not (results.chosen([name]) or name == SECONDS or setting):
            known = [*(score.name for score in results.scores), SECONDS, *results.setting_columns]
            raise UsageError(
                f"these runs have no score or setting '{name}'. {suggest(name, known)}"
            )
    analysis = Analysis(slug("tradeoff", *pair), f"Trade-off of {pair[0]} and {pair[1]}")
    frames = []
    for dataset, part in results.by("dataset"):
        x, y = (_quantity(part, name) for name in pair)
        if x is None or y is None or not (x.values.notna() & y.values.notna()).any():
            analysis.notes.append(f"{dataset}: no run has both values.")
            continue
        points = _points(part, x, y)
        frames.append(points.drop(columns="method").assign(dataset=dataset, x=x.name, y=y.name))
        analysis.tables.append(_table(dataset, points, x, y))
        draw = partial(draw_tradeoff, dataset, part, points, x[:2], y[:2])
        caption = f"{dataset}: means over seeds, with 95% intervals."
        analysis.plots.append(Plot(slug(analysis.name, dataset), caption, draw))
    if frames:
        data = pd.concat(frames, ignore_index=True)
        analysis.data = data[list(dict.fromkeys(["dataset", "regime", "model", "x", "y", *data]))]
        front = (
            "A setting is on the Pareto front if no other setting in its regime has a better "
            "mean on both axes. The front takes no account of the intervals."
            if data.pareto.any()
            else "There is no Pareto front, because one axis is a setting, for which neither "
            "higher nor lower is better."
        )
        analysis.notes[:0] = ["Mean ± 95% interval over the n seeds that have both.", front]
    if any(_is_ratio(results, name) for name in pair):
        analysis.notes.append("A ratio leaves out the runs in which either setting is not above 0.")
    return analysis


def _points(results: Results, x: Quantity, y: Quantity) -> pd.DataFrame:
    regimes, models, records = results.titles("regime"), results.titles("model"), []
    both = results.rows[x.values.notna() & y.values.notna()]
    for (regime, model), rows in both.groupby(["regime_id", "model_id"]):
        a, b = (estimate(quantity.values[rows.index].to_numpy()) for quantity in (x, y))
        records.append(
            {"regime": regimes[regime], "model": models[model], "method": rows.method.iloc[0]}
            | {"n": a.n, "x_mean": a.mean, "x_standard_error": a.error}
            | {"y_mean": b.mean, "y_standard_error": b.error, "pareto": False}
            | {"x_ci95_margin": a.margin, "y_ci95_margin": b.margin}
        )
    points = pd.DataFrame(records)
    if x.sign and y.sign:
        for _, rivals in points.groupby("regime"):
            aligned = rivals[["x_mean", "y_mean"]].to_numpy() * [x.sign, y.sign]
            points.loc[rivals.index, "pareto"] = pareto_front(aligned)
    return points


def _table(title: str, points: pd.DataFrame, x: Quantity, y: Quantity) -> Tabular:
    def cells(quantity: Quantity, means: pd.Series, margins: pd.Series) -> list[Cell]:
        style = number_format(means) if quantity.sign else "g"
        return [
            Cell(plus_minus(mean, margin if quantity.sign else np.nan, style))
            for mean, margin in zip(means, margins, strict=True)
        ]

    xs = cells(x, points.x_mean, points.x_ci95_margin)
    ys = cells(y, points.y_mean, points.y_ci95_margin)
    rows = []
    for regime, group in points.groupby("regime", sort=False):
        rows.append([Cell(regime)])
        for point in group.itertuples():
            front = Cell("front" if point.pareto else "", strong=point.pareto)
            rows.append(
                [Cell(point.model), Cell(str(point.n)), xs[point.Index], ys[point.Index], front]
            )
    return Tabular(
        title, ["model", "n", x.name, y.name, "Pareto" if x.sign and y.sign else ""], rows
    )
