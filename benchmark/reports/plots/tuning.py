"""Figures of searches: trials against their settings, and the expected best against the budget."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from disbench.reports.names import spelled
from disbench.reports.plots import style
from disbench.reports.tunings import Tuning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_trials(title: str, tuning: Tuning) -> "Figure":
    search, lost = tuning.search, np.isin(tuning.states, ["diverged", "no score"])
    figure, panels = style.grid(title, len(search.space), (3.2, 2.6), sharey=True)
    looks: dict[str, dict[str, Any]] = {
        "trial": {"marker": "o", "color": style.COLOURS[0], "markersize": 4},
        "winner": {"marker": "o", "color": "k", "markerfacecolor": "none", "markersize": 10},
    }
    if lost.any():
        looks["diverged, or no score"] = {"marker": "x", "color": style.GREY}
    looks = {name: look | {"linestyle": ""} for name, look in looks.items()}
    for axes, (key, distribution) in zip(panels, search.space.items(), strict=True):
        [(kind, given)] = distribution.items()
        drawn = [one[key] for one in search.draws]
        x = np.array([given.index(value) for value in drawn] if kind == "choice" else drawn)
        axes.plot(x, tuning.means, **looks["trial"])
        if tuning.winner is not None:
            axes.plot(x[tuning.winner], tuning.means[tuning.winner], **looks["winner"])
        if lost.any():
            foot = {"transform": axes.get_xaxis_transform(), **looks["diverged, or no score"]}
            axes.plot(x[lost], np.full(lost.sum(), 0.03), **foot)
        if kind == "choice":
            axes.set_xticks(range(len(given)), [style.wrapped(spelled(v), 14) for v in given])
            axes.set_xlim(-0.5, len(given) - 0.5)
        else:
            axes.set_xscale("log" if kind == "log_uniform" else "linear")
            middle = np.sqrt(np.prod(given)) if kind == "log_uniform" else np.mean(given)
            ticks = [given[0], float(f"{middle:.3g}"), given[1]]
            axes.set_xticks(ticks, map(spelled, ticks))
            axes.minorticks_off()
            for end in given:
                axes.axvline(end, color=style.GREY, linewidth=0.8, linestyle=":")
        axes.set_xlabel(key)
    panels[0].set_ylabel(style.axis_name(search.score, search.sign))
    style.footnote(figure, f"On {tuning.validation} validation rows. Dotted: the range's ends.")
    style.legend(figure, looks)
    return figure


def draw_budgets(title: str, lines: pd.DataFrame, metric: str, sign: int) -> "Figure":
    """As in Dodge et al. (2019)."""
    figure, (axes,) = style.grid(title, 1, (4.3, 3.2))
    looks: dict[str, dict[str, Any]] = {}
    for n, (model, line) in enumerate(lines.groupby("model", sort=False)):
        colour, marker = (options[n % len(options)] for options in (style.COLOURS, style.MARKERS))
        looks[model] = {"color": colour, "marker": marker, "markersize": 4}
        axes.plot(line.trial, line.expected_best, markevery=len(line) // 16 + 1, **looks[model])
    axes.set(xlabel="trials", ylabel=style.axis_name(f"expected best {metric}", sign))
    axes.locator_params(axis="x", integer=True)
    style.footnote(figure, f"On {' and '.join(lines.validation.unique())} validation rows.")
    style.legend(figure, looks)
    return figure
