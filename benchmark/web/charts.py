"""The charts, as Bokeh's JSON. They show stored values, and compute none."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh import models
from bokeh.core.property.validation import without_property_validation
from bokeh.embed import json_item
from bokeh.plotting import figure

from disbench.reports.analyses.curves import training_curves
from disbench.reports.listing import RunList
from disbench.reports.plots.style import COLOURS, MARKERS, look

_SHAPES = "circle square triangle diamond inverted_triangle plus star hex square_pin"
_MARKS = dict(zip(MARKERS, zip(_SHAPES.split(), "●■▲◆▼✚★⬢✖", strict=True), strict=True))
_MOST_TICKS, _TICK_LENGTH = 40, 60


def _figure(height: int, x: str, y: str, **options: Any) -> figure:
    chart = figure(height=height, sizing_mode="stretch_width", toolbar_location="above", **options)
    chart.toolbar.logo = None
    for axis, name in (chart.xaxis, x), (chart.yaxis, y):
        axis.axis_label = models.PlainText(text=name)  # a $$ in a name is no TeX
        axis.axis_label_text_font_style = "normal"
    return chart


def _axis(runs: RunList, column: str, log: bool) -> tuple[pd.Series, str, list[str]]:
    """Each run's place, the kind of axis, and the names at 0, 1, ... if it holds no numbers."""
    values = runs.results.rows.method if column == "model" else runs.frame[column]
    if values.dtype.kind == "M":
        return (values - pd.Timestamp(0, tz="UTC")).dt.total_seconds() * 1000, "datetime", []
    if values.dtype.kind in "if":
        return (values.where(values > 0), "log", []) if log else (values, "linear", [])
    places, names = pd.factorize(values)
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(places))
    return pd.Series(places + spread, values.index).where(places >= 0), "names", [*map(str, names)]


@without_property_validation
def scatter(runs: RunList, x: str, y: str, log: list[str]) -> dict[str, Any]:
    """A point for each run that has both values, in its model's colour."""
    axes = {key: _axis(runs, column, key in log) for key, column in {"x": x, "y": y}.items()}
    kinds = {key: kind for key, (_, kind, _) in axes.items()}
    types = {f"{k}_axis_type": "linear" if kind == "names" else kind for k, kind in kinds.items()}
    tools = "pan,wheel_zoom,reset,save"
    chart = _figure(380, runs.described(x), runs.described(y), tools=tools, **types)
    points = pd.DataFrame({key: places.astype(float) for key, (places, _, _) in axes.items()})
    points = points.join(runs.frame[["run_id", "model_label", "seed"]]).dropna()
    size, legend, drawn = 9 if len(points) < 500 else 4, [], []
    for method, own in points.groupby(runs.results.rows.method, sort=False):
        colour, marker = look(runs.results, method)
        shape, sign = _MARKS[marker]
        source = models.ColumnDataSource(own.to_dict("series"), tags=["runs"])
        style = {"color": colour, "alpha": 0.7, "line_color": None, "nonselection_alpha": 0.7}
        drawn.append(chart.scatter("x", "y", source=source, marker=shape, size=size, **style))
        legend.append({"name": method, "colour": colour, "sign": sign})
    marked = models.ColumnDataSource({"x": [], "y": []}, name="marked")
    chart.scatter("x", "y", source=marked, size=17, fill_color=None, color="black", line_width=2)

    tips = [("run", "@run_id"), ("model", "@model_label"), ("seed", "@seed")]
    for (key, (_, kind, names)), axis in zip(axes.items(), (chart.xaxis, chart.yaxis), strict=True):
        if kind == "names":
            ticks = range(0, len(names), len(names) // _MOST_TICKS + 1)
            axis.ticker = models.FixedTicker(ticks=list(ticks))
            texts = {k: models.PlainText(text=names[k][:_TICK_LENGTH]) for k in ticks}
            axis.major_label_overrides = texts
        elif kind != "datetime":
            tips.append((key, f"@{key}"))
    if kinds["x"] == "names":
        chart.xaxis.major_label_orientation = 0.6
    chart.add_tools(models.HoverTool(renderers=drawn, tooltips=tips, limit=3, visible=False))
    chart.add_tools(models.TapTool(renderers=drawn, visible=False))
    if ranged := [key for key, kind in kinds.items() if kind != "names"]:
        across = {"x": "width", "y": "height", "xy": "both"}["".join(ranged)]
        chart.add_tools(box := models.BoxSelectTool(renderers=[], dimensions=across))
        chart.toolbar.active_drag = box
    return {"item": json_item(chart), "legend": legend, "kinds": kinds, "points": len(points)}


def run_colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


@without_property_validation
def curves(runs: RunList) -> list[Any]:
    """A chart for each term of the loss, with a line for each run."""
    charts: dict[str, figure] = {}
    for position, row in enumerate(runs.results.rows.index):
        points = training_curves(runs.results.take(pd.Index([row])), diverged=True).data
        for term, line in points.groupby("term", sort=False) if len(points) else ():
            if term not in charts:
                tips = [("step", "@x"), ("value", "@y")]
                charts[term] = _figure(230, "step", term, tools="box_zoom,reset", tooltips=tips)
                charts[term].xaxis.ticker.desired_num_ticks = 4
            draw = charts[term].line if len(line) > 1 else charts[term].scatter
            draw(line.step, line["mean"], color=run_colour(position), line_width=1.5)
    return [json_item(chart) for chart in charts.values()]
