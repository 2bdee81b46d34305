"""The figures of one run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from disbench.reports.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INCHES_PER_IMAGE = 0.55
_SHEETS_PER_LINE = 5
_POSITION = ("pos_x", "pos_y")
_MOST_LINES, _MOST_FACTORS = 4, 8


def sheet(images: np.ndarray) -> np.ndarray:
    """uint8 [lines, columns, H, W, C] -> one RGB image, with a grey rule between them."""
    rgb = images[..., :3] if images.shape[-1] >= 3 else images[..., :1].repeat(3, axis=-1)
    ruled = np.pad(rgb, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=160)
    lines, columns, height, width, _ = ruled.shape
    return ruled.swapaxes(1, 2).reshape(lines * height, columns * width, 3)[:-1, :-1]


def draw_sheets(title: str, sheets: dict[str, np.ndarray], lines: Sequence[str] = ()) -> "Figure":
    """Sheets of one shape under their names. `lines` names the lines of images."""
    count, columns, height, width, _ = next(iter(sheets.values())).shape
    size = (
        _INCHES_PER_IMAGE * columns + (0.07 * max(10, *map(len, lines)) if lines else 0),
        _INCHES_PER_IMAGE * count * height / width + 0.3,
    )
    figure, panels = style.grid(title, len(sheets), size, columns=_SHEETS_PER_LINE)
    for axes, (name, images) in zip(panels, sheets.items(), strict=True):
        axes.imshow(sheet(images), interpolation="nearest")
        axes.set(title=name, xticks=[])
        axes.set_yticks((np.arange(len(lines)) + 0.5) * (height + 1), lines)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def draw_histograms(title: str, panels: dict[str, dict[str, np.ndarray]], columns: int) -> "Figure":
    """Each panel overlays the densities of its named samples, on the same bins."""
    figure, every = style.grid(title, len(panels), (3.2, 2.2), columns=columns)
    names = dict.fromkeys(name for samples in panels.values() for name in samples)
    colours = dict(zip(names, style.COLOURS, strict=False))
    for axes, (heading, samples) in zip(every, panels.items(), strict=True):
        bins = np.histogram_bin_edges(np.concatenate(list(samples.values())), 30).tolist()
        for name, values in samples.items():
            axes.hist(values, bins, density=True, color=colours[name], alpha=0.6, label=name)
        axes.set(title=style.wrapped(heading, 38), ylabel="density")
    style.legend(figure, {name: {"color": c, "lw": 6, "alpha": 0.6} for name, c in colours.items()})
    return figure


def draw_matrices(
    title: str, matrices: dict[str, tuple[np.ndarray, list[str]]], factors: list[str]
) -> "Figure":
    """By metric: its [latent or block, factor] matrix, and the names of its lines."""
    tallest = max(len(names) for _, names in matrices.values())
    size = max(2.4, 1.1 + 0.42 * len(factors)), 1.1 + 0.23 * tallest
    figure, panels = style.grid(title, len(matrices), size, columns=4 if len(factors) < 10 else 1)
    for axes, (metric, (matrix, names)) in zip(panels, matrices.items(), strict=True):
        top = np.nanmax(matrix, initial=0) or 1
        image = axes.imshow(matrix, cmap="cividis", vmin=0, vmax=top, aspect="auto")
        texts = [["" if np.isnan(value) else f"{value:z.2f}" for value in line] for line in matrix]
        style.annotate_cells(axes, image, texts, 7)
        axes.set_title(style.wrapped(metric, 30))
        axes.set_xticks(
            range(len(factors)), factors, rotation=40, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(range(len(names)), names)
        axes.spines[:].set_visible(False)
    return figure


def draw_responses(
    title: str, codes: pd.DataFrame, factors: pd.DataFrame, categorical: Sequence[str]
) -> "Figure":
    """Each latent's mean against each factor (Chen et al. 2018, figure 4).

    As there, the two positions share a map, and a small categorical factor gets a line per class.
    """
    split = next((name for name in categorical if factors[name].nunique() <= _MOST_LINES), None)
    mapped = set(_POSITION) <= set(factors)
    plain = [name for name in factors if not (mapped and name in _POSITION)][:_MOST_FACTORS]
    height, width = len(plain) + mapped, codes.shape[1]
    size = max(1.35, 4 / width), 1.3
    figure, panels = style.grid(title, height * width, size, columns=width)
    classes = sorted(factors[split].unique()) if split else []
    looks = [
        {"color": colour, "linestyle": dashes}
        for colour, dashes in zip(("k", "0.45", "0.6", "0.3"), style.DASHES, strict=True)
    ]
    for column, name in enumerate(codes):
        own, latent = panels[column::width], codes[name]
        own[0].set_title(name)
        low, high = latent.quantile([0.01, 0.99])
        low, high = low - 0.05 * (high - low) - 1e-6, high + 0.05 * (high - low) + 1e-6
        if mapped:
            _position_map(own[0], latent, factors, (low, high), first=column == 0)
        for axes, factor in zip(own[mapped:], plain, strict=True):
            if split is None or factor == split or factor in categorical:
                groups = latent.groupby(factors[factor])
                mean, spread = groups.mean(), groups.std().fillna(0)
                joined = "" if factor in categorical else "-"
                axes.errorbar(
                    mean.index, mean, spread, fmt=f"k.{joined}", ms=3, lw=0.9, ecolor="0.7"
                )
            else:
                for value, look in zip(classes, looks, strict=False):
                    mean = latent[factors[split] == value].groupby(factors[factor]).mean()
                    axes.plot(mean.index, mean, lw=1.1, **look)  # type: ignore[arg-type]
            axes.set(ylim=(low, high), ylabel=style.wrapped(factor, 14) if column == 0 else "")
            axes.locator_params(axis="x", nbins=3, integer=True)
            axes.locator_params(axis="y", nbins=3)
            axes.tick_params(labelsize=7)
    style.footnote(figure, "Mean over rows. Bars: one standard deviation each way.")
    if classes and len(plain) > len(categorical):
        style.legend(
            figure, {f"{split} {c}": look for c, look in zip(classes, looks, strict=False)}
        )
    return figure


def _position_map(
    axes: "Axes", latent: pd.Series, factors: pd.DataFrame, limits: tuple[float, float], first: bool
) -> None:
    x, y = (
        pd.cut(factors[name], min(16, factors[name].nunique()), labels=False) for name in _POSITION
    )
    axes.imshow(latent.groupby([y, x]).mean().unstack(), cmap="RdBu", clim=limits)
    axes.set(xticks=[], yticks=[], xlabel=_POSITION[0], ylabel=_POSITION[1] if first else "")
    axes.spines[:].set_visible(False)


def draw_bars(
    title: str, bars: pd.Series, axis: str, colour: str, reference: tuple[float, str] | None = None
) -> "Figure":
    """Bars from 0, or from a `reference` value that is drawn and named."""
    figure, (axes,) = style.grid(title, 1, (max(4.2, 1 + 0.3 * len(bars)), 2.7))
    base = reference[0] if reference else 0
    axes.use_sticky_edges = reference is None  # else its line would lie on the axis
    axes.bar(range(len(bars)), bars - base, bottom=base, color=colour)
    slant = {"rotation": 40, "ha": "right"} if bars.index.str.len().max() > 3 else {}
    axes.set_xticks(range(len(bars)), bars.index, **slant)  # type: ignore[arg-type]
    axes.set_ylabel(style.wrapped(axis, 30))
    if reference:
        axes.axhline(base, color=style.GREY, linestyle="--", lw=1)
        style.legend(figure, {reference[1]: {"color": style.GREY, "linestyle": "--"}})
    return figure
