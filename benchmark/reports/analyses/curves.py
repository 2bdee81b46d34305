"""The losses during training."""

import json
from functools import partial

import pandas as pd

from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format
from disbench.reports.names import slug
from disbench.reports.plots.comparisons import draw_curves
from disbench.reports.plots.style import MOST_SETTINGS
from disbench.reports.results import Results
from disbench.store import schema


def training_curves(results: Results, *, diverged: bool = False) -> Analysis:
    """Runs that `diverged` are left out unless asked for, since they would end a mean early."""
    analysis, frames = Analysis("curves", "Training curves"), []
    for dataset, regime, part in results.conditions():
        title, lines = f"{dataset}, {regime}", _lines(part, diverged)
        if lines.empty:
            continue
        frames.append(lines.drop(columns="method").assign(dataset=dataset, regime=regime))
        analysis.tables.append(_table(title, lines))
        caption = f"{title}: the mean over seeds, in a band from the lowest to the highest."
        if lines.model.nunique() > MOST_SETTINGS:
            caption = f"{title}: the mean over seeds."
        draw = partial(draw_curves, title, part, lines)
        analysis.plots.append(Plot(slug("curves", title), caption, draw))
    if not frames:
        analysis.notes.append("No run that finished training has curves.")
        return analysis
    data = pd.concat(frames)
    analysis.data = data[list(dict.fromkeys(["dataset", "regime", *data]))]
    analysis.notes.append(
        "The table gives each term at the end of training, as the mean over the seeds that did "
        "not diverge. Models weight their terms differently, so their losses are not comparable."
    )
    return analysis


def _lines(results: Results, diverged: bool) -> pd.DataFrame:
    rows = results.rows if diverged else results.rows[results.rows.status == "trained"]
    models = dict(zip(rows.run_id, rows.model_id, strict=True))
    found = results.take(rows.index).stored(schema.curves, "run_id", "term", "points")
    points = [(models[i], term, *point) for i, term, text in found for point in json.loads(text)]
    by_step = pd.DataFrame(points, columns=["model", "term", "step", "value"]).groupby(
        ["model", "term", "step"]
    )
    lines = by_step.value.agg(n="count", mean="mean", lowest="min", highest="max").reset_index()
    methods = lines.model.map(dict(zip(rows.model_id, rows.method, strict=True)))
    return lines.assign(model=lines.model.map(results.titles("model")), method=methods)


def _table(title: str, lines: pd.DataFrame) -> Tabular:
    last = lines.groupby(["model", "term"], sort=False)["mean"].last()
    styles = {term: number_format(values) for term, values in last.groupby("term", sort=False)}
    ends = {key: f"{value:z{styles[key[1]]}}" for key, value in last.items()}
    rows = [[Cell(m), *(Cell(ends.get((m, t), "")) for t in styles)] for m in lines.model.unique()]
    return Tabular(title, ["model", *styles], rows)
