"""Figures of scores by factor."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from disbench.reports.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIED, _OTHER = style.COLOURS[5], style.COLOURS[0]


def draw_factor_scores(title: str, data: pd.DataFrame) -> "Figure":
    """A heat map of models against factors for each regime, on one scale."""
    models, factors = data.model.unique(), data.factor.unique()
    regimes = list(data.groupby("regime", sort=False))
    names = [style.wrapped(model, 40) for model in models]
    line = 0.14 + 0.14 * max(name.count("\n") + 1 for name in names)
    size = max(2.2, 0.5 * len(factors)), 1.2 + line * len(models)
    figure, panels = style.grid(title, len(regimes), size, sharey=True)
    figure.set_figwidth(figure.get_figwidth() + 1 + 0.07 * min(40, max(map(len, names))))
    scale = {"vmin": min(0, data["mean"].min()), "vmax": data["mean"].max()}
    for axes, (regime, own) in zip(panels, regimes, strict=True):
        means = own.pivot(index="model", columns="factor", values="mean")
        means = means.reindex(index=models, columns=factors)
        image = axes.imshow(means, cmap="Blues", aspect="auto", **scale)
        texts = means.map(lambda mean: "-" if pd.isna(mean) else f"{mean:z.2f}")
        style.annotate_cells(axes, image, texts.to_numpy().tolist(), 7.5)
        axes.set_yticks(range(len(models)), names)
        axes.set_xticks(range(len(factors)), factors, rotation=40, ha="right")
        tied = set(own.factor[own.tied.eq(True)])
        for label, factor in zip(axes.get_xticklabels(), factors, strict=True):
            label.set(rotation_mode="anchor", **_emphasis(factor in tied))
        axes.set_title(style.wrapped(regime, int(11 * size[0])))
        axes.spines[:].set_visible(False)
    sign = 1 if data.better.iloc[0] == "higher" else -1
    figure.colorbar(image, ax=panels, label=style.axis_name(data.metric.iloc[0], sign, 20))
    marked = " Bold: tied in the training rows." if data.tied.eq(True).any() else ""
    style.footnote(figure, f"Mean over seeds.{marked}")
    return figure


def draw_drops(title: str, data: pd.DataFrame, contrast: str, about: str) -> "Figure":
    """A panel for each model, with each factor's drop. `contrast` is the last line's name."""
    factors = sorted(data.factor.unique(), key=lambda name: name == contrast)
    models, tied = list(data.groupby("model", sort=False)), set(data.factor[data.tied.eq(True)])
    size = 2.3, 1.2 + 0.24 * len(factors)
    figure, panels = style.grid(title, len(models), size, columns=4, sharex=True, sharey=True)
    figure.set_figwidth(figure.get_figwidth() + 1.3)
    names = [f"{factor} (tied)" if factor in tied else factor for factor in factors]
    for axes, (model, own) in zip(panels, models, strict=True):
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        for row in own.itertuples():
            at, colour = factors.index(row.factor), _TIED if row.factor in tied else _OTHER
            colour, marker = ("k", "D") if row.factor == contrast else (colour, "o")
            clear = row.drop_ci95_low > 0 or row.drop_ci95_high < 0
            axes.plot([row.drop_ci95_low, row.drop_ci95_high], [at, at], color=colour)
            axes.plot(row.drop, at, marker, color=colour, mfc=colour if clear else "w", ms=5.5)
        axes.set_yticks(range(len(factors)), names)
        for label, factor in zip(axes.get_yticklabels(), factors, strict=False):
            label.set(**_emphasis(factor in tied))
        for at, factor in enumerate(factors):
            if factor in tied:
                axes.axhspan(at - 0.5, at + 0.5, color=_TIED, alpha=0.1, lw=0, zorder=0)
            elif factor == contrast:
                axes.axhline(at - 0.5, color="0.8", linewidth=0.8)
        axes.set(title=style.wrapped(model, 28), ylim=(len(factors) - 0.5, -0.5))
        axes.set_xlabel(style.wrapped(f"drop in {data.metric.iloc[0]}", 30))
        axes.tick_params(labelbottom=True)
        axes.locator_params(axis="x", nbins=4)
    how = "Right of 0 is worse. Bars: 95% intervals, paired by seed. Filled: interval excludes 0."
    style.footnote(figure, f"{how}\n{about}".strip())
    return figure


def _emphasis(tied: bool) -> dict[str, Any]:
    return {"color": _TIED, "weight": "bold"} if tied else {}
