"""Figures that set models side by side: trade-offs, sweeps, curves, variance and differences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from disbench.reports.names import spelled
from disbench.reports.plots import style
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMED = 10  # with more points, only those on the front are named
_INTERVALS = "Mean over seeds. Bars: 95% intervals."


def _line_styles(results: Results, lines: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each label in `model`: a tint of its method's colour, and dashes to tell tints apart."""
    styles = {}
    for method, group in lines.groupby("method", sort=False):
        (colour, marker), labels = style.look(results, method), group.model.unique()
        for i, tint in enumerate(style.shades(colour, len(labels))):
            dashes = style.DASHES[i % len(style.DASHES)]
            styles[labels[i]] = {"color": tint, "marker": marker, "linestyle": dashes}
    return styles


def _by_regime(
    title: str, points: pd.DataFrame, x: str, y: str
) -> tuple["Figure", list[tuple["Axes", pd.DataFrame]]]:
    groups = list(points.groupby("regime", sort=False))
    figure, panels = style.grid(title, len(groups), (4.3, 3.6), sharex=True, sharey=True)
    for axes, (regime, _) in zip(panels, groups, strict=True):
        axes.set(title=style.wrapped(regime, 45), xlabel=x, ylabel=y)
        axes.tick_params(labelbottom=True, labelleft=True)
    return figure, [(axes, group) for axes, (_, group) in zip(panels, groups, strict=True)]


def draw_tradeoff(
    title: str, results: Results, points: pd.DataFrame, x: tuple[str, int], y: tuple[str, int]
) -> "Figure":
    """`x` and `y` are each a name and the sign of its better direction."""
    figure, panels = _by_regime(title, points, style.axis_name(*x), style.axis_name(*y))
    front_style: dict[str, Any] = {"color": style.GREY, "linestyle": "--", "linewidth": 1}
    for axes, group in panels:
        for method, own in group.groupby("method", sort=False):
            errors = {"xerr": own.x_ci95_margin.fillna(0), "yerr": own.y_ci95_margin.fillna(0)}
            look = style.look(results, method)._asdict()
            axes.errorbar(own.x_mean, own.y_mean, ls="", ms=5, elinewidth=0.9, **errors, **look)
        front = group[group.pareto].sort_values("x_mean")
        # The steps outline what the front dominates. A straight line would claim points between.
        corner = "steps-pre" if x[1] > 0 else "steps-post"
        axes.plot(front.x_mean, front.y_mean, drawstyle=corner, zorder=1, **front_style)
        axes.plot(front.x_mean, front.y_mean, "o", color=style.GREY, mfc="none", ms=10, mew=0.8)
        axes.margins(0.16)
        axes.locator_params(axis="x", nbins=6)
    style.footnote(figure, _INTERVALS)
    entries = style.model_entries(results)
    entries = {method: entries[method] for method in points.method.unique()}
    ring = {"marker": "o", "markerfacecolor": "none", "markersize": 10}
    style.legend(
        figure, entries | ({"Pareto front": front_style | ring} if points.pareto.any() else {})
    )
    for axes, group in panels:
        ordered = group.sort_values("pareto", ascending=False, kind="stable")
        crowded = len(group) > _MOST_NAMED and group.pareto.any()
        texts = [
            "\n".join(p.model.removeprefix(p.method).split()) if p.pareto or not crowded else ""
            for p in ordered.itertuples()
        ]
        style.label_points(axes, list(zip(ordered.x_mean, ordered.y_mean, strict=True)), texts)
    return figure


def draw_sweep(
    title: str,
    results: Results,
    points: pd.DataFrame,
    setting: str,
    score: ScoreColumn,
    numeric: bool,
) -> "Figure":
    """As in Creager et al. (2019), figures 6 and 7: a brighter line has a larger second setting."""
    figure, panels = _by_regime(title, points, setting, style.axis_name(score.name, score.sign))
    values, styles = sorted(set(points.value.tolist())), _line_styles(results, points)
    place = {value: value if numeric else i for i, value in enumerate(values)}
    logarithmic = numeric and values[0] > 0 and values[-1] >= 16 * values[0]
    for axes, group in panels:
        for model, line in group.sort_values("value").groupby("model", sort=False):
            x, errors = line.value.map(place), line.ci95_margin.fillna(0)
            axes.errorbar(x, line["mean"], errors, ms=4, elinewidth=0.8, **styles[model])
        if logarithmic:
            axes.set_xscale("log")
            axes.minorticks_off()
        ticks = _spaced(values, logarithmic) if numeric else values
        axes.set_xticks([place[v] for v in ticks], [style.wrapped(spelled(v), 14) for v in ticks])
    style.footnote(figure, _INTERVALS)
    style.legend(figure, styles)
    return figure


def _spaced(values: list[float], logarithmic: bool) -> list[float]:
    """Those of the sorted values whose labels have room on the axis."""
    at = np.log(values) if logarithmic else np.array(values)
    room = np.ptp(at) * (max(len(spelled(value)) for value in values) + 1) / 45
    kept = [0]
    for i in range(1, len(values)):
        if at[i] - at[kept[-1]] >= room:
            kept.append(i)
    return [values[i] for i in kept]


def draw_curves(title: str, results: Results, lines: pd.DataFrame) -> "Figure":
    terms, styles = list(lines.groupby("term", sort=False)), _line_styles(results, lines)
    figure, panels = style.grid(title, len(terms), (3.1, 2.4))
    crowded = len(styles) > style.MOST_SETTINGS
    for axes, (term, group) in zip(panels, terms, strict=True):
        for model, line in group.groupby("model", sort=False):
            if crowded:
                axes.plot(line.step.array, line["mean"].array, lw=0.4, c=styles[model]["color"])
                continue
            every = len(line) // 5 + 1
            axes.plot(line.step, line["mean"], lw=1.1, ms=3.5, markevery=every, **styles[model])
            colour = styles[model]["color"]
            axes.fill_between(line.step, line.lowest, line.highest, color=colour, alpha=0.15, lw=0)
        axes.set(xlabel="step", ylabel=style.wrapped(term, 28))
        axes.locator_params(axis="x", nbins=4)
        # The first steps' huge losses would flatten the rest, so they may leave the panel.
        later = group[group.step > 0.05 * group.groupby("model").step.transform("max")]
        low, high = later.lowest.min(), later.highest.max()
        if high > low:
            axes.set_ylim(low - 0.08 * (high - low), high + 0.25 * (high - low))
    bands = "" if crowded else " Bands: lowest to highest seed."
    style.footnote(figure, f"Mean over seeds.{bands}")
    entries = {model: look | {"markersize": 4} for model, look in styles.items()}
    style.legend(figure, style.model_entries(results) if crowded else entries)
    return figure


def draw_variance(title: str, shares: dict[str, np.ndarray], sources: Sequence[str]) -> "Figure":
    """In greys, since colours stand for models."""
    figure, (axes,) = style.grid(title, 1, (5, 0.7 + 0.28 * len(shares)))
    table, greys = 100 * np.nan_to_num(list(shares.values())), ("0.2", "0.55", "0.85")
    for column, left, grey in zip(table.T, (table.cumsum(axis=1) - table).T, greys, strict=True):
        axes.barh(range(len(shares)), column, left=left, color=grey, edgecolor="w")
    axes.set_yticks(range(len(shares)), list(shares))
    axes.set(xlabel="share of variance (%)", xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    bars = [{"color": grey, "linewidth": 8, "solid_capstyle": "butt"} for grey in greys]
    style.legend(figure, dict(zip(sources, bars, strict=True)))
    return figure


def draw_differences(title: str, data: pd.DataFrame) -> "Figure":
    models, groups = list(data.model.unique()), data.groupby(["metric", "better"], sort=False)
    heading = f"{title}: difference from {data.baseline.iloc[0]}"
    figure, panels = style.grid(heading, len(groups), (3.2, 1.2 + 0.3 * len(models)), sharey=True)
    for axes, ((metric, better), rows) in zip(panels, groups, strict=True):
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        for row in rows.itertuples():
            at, fill = models.index(row.model), "full" if row.p_holm < 1 - LEVEL else "none"
            axes.plot([row.ci95_low, row.ci95_high], [at, at], color=style.COLOURS[0])
            axes.plot(row.difference, at, "o", color=style.COLOURS[0], fillstyle=fill)
        axes.set_xlabel(style.axis_name(metric, 1 if better == "higher" else -1, 30))
        axes.set_yticks(range(len(models)), [style.wrapped(model, 35) for model in models])
        axes.set_ylim(len(models) - 0.5, -0.5)
    style.footnote(figure, "Bars: 95% intervals over seeds. Filled: Holm-corrected p < 0.05.")
    return figure
