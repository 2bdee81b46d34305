"""The charts, as Bokeh's JSON. They show stored values, and compute none."""

from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bokeh import models
from bokeh.embed import json_item
from bokeh.plotting import figure

from disbench.reports.analyses.curves import training_curves
from disbench.reports.listing import RunList
from disbench.reports.plots.style import COLOURS, MARKERS, look
from disbench.spec import digest

_SHAPES = "circle square triangle diamond inverted_triangle plus star hex square_pin"
_MARKS = dict(zip(MARKERS, zip(_SHAPES.split(), "●■▲◆▼✚★⬢✖", strict=True), strict=True))
_MOST_TICKS = 40


class _Axis(NamedTuple):
    label: str
    kind: str  # linear, log, datetime or names
    names: list[str]  # at 0, 1, ...


def _figure(height: int, x: str, y: str, **options: Any) -> figure:
    chart = figure(height=height, sizing_mode="stretch_width", toolbar_location="above", **options)
    chart.toolbar.update(logo=None, active_scroll=None)
    for axis, name in (chart.xaxis, x), (chart.yaxis, y):
        axis.axis_label = models.PlainText(text=name)  # a $$ in a name is no TeX
        axis.axis_label_text_font_style = "normal"
    return chart


def _axis(runs: RunList, column: str, log: bool) -> tuple[pd.Series, str, list[str]]:
    """Each run's place, with the axis's kind and names."""
    values = runs.results.rows.method if column == "model" else runs.frame[column]
    if values.dtype.kind == "M":
        return (values - pd.Timestamp(0, tz="UTC")).dt.total_seconds() * 1000, "datetime", []
    if values.dtype.kind in "if":
        return (values.where(values > 0), "log", []) if log else (values, "linear", [])
    places, names = pd.factorize(values)
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(places))
    return pd.Series(places + spread, values.index).where(places >= 0), "names", [*map(str, names)]


def scatter(runs: RunList, x: str, y: str, log: list[str], shown: str) -> dict[str, Any]:
    """A point for each run that has both values, and an empty chart unless that is `shown`."""
    places, axes = {}, {}
    for key, column in ("x", x), ("y", y):
        places[key], kind, names = _axis(runs, column, key in log)
        axes[key] = _Axis(runs.described(column), kind, names)
    points = pd.DataFrame(places, dtype=float).dropna()
    rows = runs.results.rows.loc[points.index]
    groups, methods = pd.factorize(rows.method)
    looks = [(method, *look(runs.results, method)) for method in methods]
    return {
        "name": (name := digest(axes)),
        "item": None if name == shown else json_item(_empty_scatter(axes)),
        "kinds": {key: axis.kind for key, axis in axes.items()},
        "points": points.join(rows[["run_id", "model_id", "seed"]]).to_dict("list"),
        "groups": groups.tolist(),
        "legend": [[method, colour, *_MARKS[marker]] for method, colour, marker in looks],
        "titles": runs.results.titles("model"),
    }


def _empty_scatter(axes: dict[str, _Axis]) -> figure:
    types = {f"{k}_axis_type": "linear" if a.kind == "names" else a.kind for k, a in axes.items()}
    chart = _figure(
        380, axes["x"].label, axes["y"].label, tools="pan,wheel_zoom,reset,save", **types
    )
    columns = "x", "y", "run_id", "model", "seed", "colour", "shape"
    source = models.ColumnDataSource({column: [] for column in columns}, name="runs")
    style: dict[str, Any] = {"fill_color": "colour", "fill_alpha": 0.7, "line_color": None}
    style |= {"marker": "shape", "nonselection_fill_alpha": 0.7}
    drawn = chart.scatter("x", "y", source=source, name="dots", **style)
    marked = models.ColumnDataSource({"x": [], "y": []}, name="marked")
    chart.scatter("x", "y", source=marked, size=17, fill_color=None, color="black", line_width=2)

    tips = [("run", "@run_id"), ("model", "@model"), ("seed", "@seed")]
    tips += [(key, f"@{key}") for key, axis in axes.items() if axis.kind in ("linear", "log")]
    for (_, _, names), axis in zip(axes.values(), (chart.xaxis, chart.yaxis), strict=True):
        if names:
            ticks = range(0, len(names), len(names) // _MOST_TICKS + 1)
            axis.ticker = models.FixedTicker(ticks=list(ticks))
            texts: Any = {k: models.PlainText(text=fill(names[k], 32, max_lines=3)) for k in ticks}
            axis.major_label_overrides = texts
    if len(axes["x"].names) > 3:
        chart.xaxis.major_label_orientation = 0.6
    chart.add_tools(models.HoverTool(renderers=[drawn], tooltips=tips, limit=3, visible=False))
    chart.add_tools(models.TapTool(renderers=[drawn], visible=False))
    if ranged := "".join(key for key, axis in axes.items() if axis.kind != "names"):
        across: Any = {"x": "width", "y": "height", "xy": "both"}[ranged]
        chart.add_tools(box := models.BoxSelectTool(renderers=[], dimensions=across))
        chart.toolbar.active_drag = box
    return chart


def run_colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def curves(runs: RunList) -> list[Any]:
    """A chart for each term of the loss, with a line for each run."""
    charts: dict[str, figure] = {}
    for position, row in enumerate(runs.results.rows.index):
        points = training_curves(runs.results.take(pd.Index([row])), diverged=True).data
        for term, line in points.groupby("term", sort=False) if len(points) else ():
            if term not in charts:
                tips = [("step", "@x"), ("value", "@y")]
                charts[term] = _figure(230, "step", term, tools="box_zoom,reset", tooltips=tips)
                charts[term].xaxis.ticker = models.BasicTicker(desired_num_ticks=4)
            draw: Any = charts[term].line if len(line) > 1 else charts[term].scatter
            draw(line.step, line["mean"], color=run_colour(position), line_width=1.5)
    return [json_item(chart) for chart in charts.values()]
