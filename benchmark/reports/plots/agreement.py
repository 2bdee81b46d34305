"""How far metrics agree."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from disbench.reports.plots import style
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import Correlations

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_heat_map(title: str, rows: list[str], columns: list[str], found: Correlations) -> "Figure":
    size = 2.9 + 0.42 * max(len(columns), 4), 1.9 + 0.42 * len(rows)
    figure, (axes,) = style.grid(title, 1, size)
    image = axes.imshow(found.rho, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    clear = found.clear & np.not_equal.outer(rows, columns)
    texts = np.vectorize("{:z.2f}{}".format)(found.rho, np.where(clear, "*", ""))
    style.annotate_cells(axes, image, np.where(np.isnan(found.rho), "-", texts).tolist(), 7.5)
    down, across = ([style.wrapped(name, 32) for name in names] for names in (rows, columns))
    axes.set_xticks(range(len(across)), across, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(down)), down)
    axes.spines[:].set_visible(False)
    label = "Spearman's ρ, directions aligned\n* 95% interval excludes 0"
    figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=label)
    return figure


def draw_disputed(
    title: str, results: Results, scores: list[ScoreColumn], disputed: pd.Index
) -> "Figure":
    """Each run by two metrics, with the disputed ones ringed (Chen et al. 2018, figure 7)."""
    figure, (axes,) = style.grid(title, 1, (4.6, 3.7))
    x, y = (results[score] for score in scores)
    size = 26 if len(results) < 200 else 7
    for model, index in results.rows.groupby("method", sort=False).groups.items():
        axes.scatter(x[index], y[index], size, lw=0, **style.look(results, model)._asdict())
    axes.scatter(x[disputed], y[disputed], 130, facecolors="none", edgecolors="k", lw=0.8)
    points = [(x[row], y[row]) for row in disputed]
    across, up = (style.axis_name(score.name, score.sign) for score in scores)
    axes.set(xlabel=across, ylabel=up)
    axes.margins(0.12)
    style.label_points(axes, points, [run_id[:6] for run_id in results.rows.run_id[disputed]])
    ring = {"color": "k", "marker": "o", "fillstyle": "none", "markersize": 11, "linestyle": ""}
    style.legend(figure, style.model_entries(results) | {"most disputed": ring})
    return figure
