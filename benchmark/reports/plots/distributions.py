"""Every seed's score or learned values."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from disbench.reports.plots import style
from disbench.reports.results import Results, ScoreColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_VIOLIN_SEEDS = 10
_FILLS = ("full", "none", "left", "bottom", "right", "top")


def draw_distributions(title: str, results: Results, scores: list[ScoreColumn]) -> "Figure":
    """A panel for each score and a band for each model, in which each regime has a line."""
    titles, regimes = results.titles("model"), results.titles("regime")
    rows = results.rows.sort_values("model_id", kind="stable")
    bands = rows.method if len(titles) > style.MOST_SETTINGS else rows.model_id.map(titles)
    models = bands.unique()
    names = [style.wrapped(model, 40) for model in models]
    lines = max(len(regimes), *(name.count("\n") + 1 for name in names))
    height = 0.8 + len(models) * (0.1 + 0.15 * lines)
    figure, panels = style.grid(title, len(scores), (2.1, height + 0.15), columns=4, sharey=True)
    longest = max(len(line) for name in names for line in name.split("\n"))
    figure.set_figwidth(figure.get_figwidth() + 0.075 * longest)
    band = {model: position for position, model in enumerate(models)}
    line = {regime: position for position, regime in enumerate(regimes)}
    width = 0.8 / len(regimes)
    for (model, regime), index in rows.groupby([bands, "regime_id"]).groups.items():
        colour, marker = style.look(results, rows.method[index[0]])
        y = band[model] - 0.4 + width * (line[regime] + 0.5)
        for axes, score in zip(panels, scores, strict=True):
            values = results[score][index].dropna().to_numpy()
            if not len(values):
                continue
            many = len(values) >= _VIOLIN_SEEDS
            if many and np.ptp(values) > 0:
                _violin(axes, values, y, width, colour)
            spread = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1] * width
            fill = _FILLS[line[regime] % len(_FILLS)]
            size = 3 if many else 5
            axes.plot(values, y + spread, marker, color=colour, ms=size, mew=0.7, fillstyle=fill)
            axes.plot([values.mean()] * 2, [y - 0.42 * width, y + 0.42 * width], color="k", lw=1.2)
    for axes, score in zip(panels, scores, strict=True):
        axes.set(xlabel=style.axis_name(score.name, score.sign, 24), ylim=(len(models) - 0.5, -0.5))
        axes.set_yticks(range(len(models)), names)
        axes.locator_params(axis="x", nbins=4)
        for position in range(0, len(models), 2):
            axes.axhspan(position - 0.5, position + 0.5, color="0.95", zorder=0, lw=0)
    dot = {"color": style.GREY, "marker": "o", "linestyle": ""}
    style.legend(
        figure,
        {label: dot | {"fillstyle": _FILLS[line[r] % len(_FILLS)]} for r, label in regimes.items()}
        | {"mean": {"color": "k", "marker": "|", "linestyle": "", "markersize": 9}},
    )
    return figure


def _violin(axes: "Axes", values: np.ndarray, y: float, width: float, colour: str) -> None:
    from matplotlib.mlab import GaussianKDE

    x = np.linspace(values.min(), values.max(), 60)
    density = GaussianKDE(values)(x)
    half = 0.48 * width * density / density.max()
    axes.fill_between(x, y - half, y + half, color=colour, alpha=0.25, lw=0)


def draw_ranked_histograms(title: str, rows: pd.DataFrame, name: str) -> "Figure":
    """For each model, a histogram of its runs' smallest values, of the next, and so on."""
    models, edges = rows.groupby("model", sort=False), np.histogram_bin_edges(rows.value, 24)
    figure, panels = style.grid(title, len(models), (3.4, 2.5), sharex=True, sharey=True)
    ranks = sorted(set(rows["rank"]))
    colours = [style.COLOURS[i % len(style.COLOURS)] for i in range(len(ranks))]
    for axes, (model, own) in zip(panels, models, strict=True):
        values = [own.value[own["rank"] == rank] for rank in ranks]
        axes.hist(values, list(edges), stacked=True, color=colours)
        axes.set(title=style.wrapped(model, 40), xlabel=name, ylabel="count")
        axes.locator_params(axis="y", integer=True)
    bars = [{"color": colour, "linewidth": 8, "solid_capstyle": "butt"} for colour in colours]
    names = [f"{rank} (smallest)" if rank == 1 else str(rank) for rank in ranks]
    style.legend(figure, dict(zip(names, bars, strict=True)))
    return figure
