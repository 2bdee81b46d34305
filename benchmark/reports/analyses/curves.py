"""The losses during training."""

import json
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
from sqlalchemy import select

from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format
from disbench.reports.names import slug
from disbench.reports.plots.comparisons import draw_curves
from disbench.reports.results import Results
from disbench.store import schema

_BATCH = 500  # SQLite limits the parameters of a query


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
        draw = partial(draw_curves, title, part, lines)
        analysis.plots.append(Plot(slug("curves", title), caption, draw))
    if not frames:
        analysis.notes.append("No run that finished training has curves.")
        return analysis
    data = pd.concat(frames)
    analysis.data = data[list(dict.fromkeys(["dataset", "regime", *data]))]
    analysis.notes.append(
        "The table gives each term at the end of training, as the mean over the seeds that did not "
        "diverge. Models weigh their terms differently, so their losses do not compare."
    )
    return analysis


def _read_curves(results: Results, run_ids: list[str]) -> dict[str, list[np.ndarray]]:
    """By term, each run's [points, 2] steps and values."""
    c, curves = schema.curves.c, defaultdict(list)
    for start in range(0, len(run_ids), _BATCH):
        query = select(c.term, c.points).where(c.run_id.in_(run_ids[start : start + _BATCH]))
        with results.database.reading() as connection:
            found = connection.execute(query).all()
        for term, points in found:
            curves[term].append(np.array(json.loads(points), float).reshape(-1, 2))
    return curves


def _lines(results: Results, diverged: bool) -> pd.DataFrame:
    labels, frames = results.titles("model"), []
    rows = results.rows if diverged else results.rows[results.rows.status == "trained"]
    for model, runs in rows.groupby("model_id"):
        for term, curves in _read_curves(results, runs.run_id.tolist()).items():
            steps, values = np.concatenate(curves).T
            by_step = pd.Series(values).groupby(steps.astype(int))
            line = by_step.agg(n="count", mean="mean", lowest="min", highest="max")
            names = {"model": labels[model], "method": runs.method.iloc[0], "term": term}
            frames.append(pd.DataFrame(names | dict(line.rename_axis("step").reset_index())))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def _table(title: str, lines: pd.DataFrame) -> Tabular:
    last = lines.groupby(["model", "term"], sort=False)["mean"].last()
    styles = {term: number_format(values) for term, values in last.groupby("term", sort=False)}
    rows = [
        [
            Cell(model),
            *(
                Cell(f"{ends[model, t]:z{s}}" if (model, t) in ends else "")
                for t, s in styles.items()
            ),
        ]
        for model, ends in last.groupby("model", sort=False)
    ]
    return Tabular(title, ["model", *styles], rows)
