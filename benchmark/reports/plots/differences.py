"""Differences from a baseline, with their intervals."""

from typing import TYPE_CHECKING

import pandas as pd

from disbench.reports.plots import style
from disbench.reports.statistics import LEVEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
