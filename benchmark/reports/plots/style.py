"""One look for all figures: colours that survive colour blindness, and one for each model."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disbench.reports.document import Plot
from disbench.reports.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette without its yellow, which is faint on white, then four of Paul Tol's.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"),
    *("#332288", "#999933", "#882255", "#888888"),
)
MARKERS = "os^DvPX<>"  # not as many as the colours, so a pair repeats only after 99 models
DASHES = ("-", "--", ":", "-.")
GREY = "#555555"
MOST_SETTINGS = 60  # a figure of more tells only the methods apart

_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "figure.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a name is a dollar
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 150,
    "savefig.bbox": "tight",
}


class Look(NamedTuple):
    color: Any
    marker: str


def look(results: Results, method: str) -> Look:
    position = results.methods.index(method)
    return Look(COLOURS[position % len(COLOURS)], MARKERS[position % len(MARKERS)])


def shades(colour: str, count: int) -> list[tuple[float, ...]]:
    """`count` tints of a model's colour, from dark to bright, for the values of a setting."""
    from matplotlib.colors import to_rgb

    base = np.array(to_rgb(colour))
    mixes = np.linspace(-0.4 if base.any() else 0, 0.5, count) if count > 2 else [0, 0.4][:count]
    return [tuple(base + mix * (1 - base if mix > 0 else base)) for mix in mixes]


def grid(
    title: str, count: int, size: tuple[float, float], columns: int = 3, **options: Any
) -> tuple["Figure", list["Axes"]]:
    """A figure of `count` panels, each `size` inches."""
    from disbench.reports.plots.figure import StyledFigure

    lines = math.ceil(count / columns)
    columns = math.ceil(count / lines)
    figure = StyledFigure((size[0] * columns, size[1] * lines + 0.3), layout="constrained")
    figure.suptitle(wrapped(title, int(11 * size[0] * columns)))
    panels = list(figure.subplots(lines, columns, squeeze=False, **options).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def legend(figure: "Figure", entries: dict[str, dict[str, Any]]) -> None:
    """To the right of the panels. `entries` gives each label the properties of its line."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **properties) for properties in entries.values()]
    columns = math.ceil(len(entries) / (5 * figure.get_figheight()))
    names = [wrapped(label, 45) for label in entries]
    figure.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns or 1)


def footnote(figure: "Figure", text: str) -> None:
    """What the bars or bands are. A figure travels without its caption."""
    figure.supxlabel(wrapped(text, int(16 * figure.get_figwidth())), size=8, color=GREY)


def model_entries(results: Results) -> dict[str, dict[str, Any]]:
    models = results.rows.method.unique()
    return {model: look(results, model)._asdict() | {"linestyle": ""} for model in models}


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def axis_name(name: str, sign: int, width: int = 40) -> str:
    """In words, since an arrow turns with a vertical label."""
    better = {1: "(higher is better)", -1: "(lower is better)", 0: ""}[sign]
    gap = " " if len(name + better) < width else "\n"
    return f"{wrapped(name, width)}{gap}{better}".strip()


def annotate_cells(axes: "Axes", image: Any, texts: Sequence[Sequence[str]], size: float) -> None:
    """Write on each cell of a heat map, in white where it is dark."""
    colours = image.to_rgba(image.get_array())
    for (i, j), text in np.ndenumerate(np.array(texts, object)):
        dark = colours[i, j, 3] and colours[i, j, :3] @ [0.299, 0.587, 0.114] < 0.5
        axes.text(j, i, text, ha="center", va="center", size=size, color="w" if dark else "k")


@contextmanager
def styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        yield


def draw(plot: Plot) -> "Figure":
    with styled():
        return plot.draw()


def render(plot: Plot, *kinds: str) -> list[bytes]:
    """The figure as each of `kinds`, png, pdf or svg."""
    figure, files = draw(plot), {kind: io.BytesIO() for kind in kinds}
    for kind, file in files.items():
        figure.savefig(file, format=kind, dpi=getattr(figure, "file_dpi", None))
    return [file.getvalue() for file in files.values()]


def render_pages(plots: Sequence[Plot]) -> bytes:
    """One PDF with a page for each figure."""
    from matplotlib.backends.backend_pdf import PdfPages

    file = io.BytesIO()
    with styled(), PdfPages(file) as pages:
        for plot in plots:
            pages.savefig(plot.draw())
    return file.getvalue()


def label_points(axes: "Axes", points: Sequence[tuple[float, float]], texts: Sequence[str]) -> None:
    """Name each point at the first free place near it, on a line. With none it goes unnamed."""
    place = partial(_place_labels, axes, points, texts)
    axes.figure.on_resize.append(place)  # type: ignore[union-attr]
    place()


def _place_labels(
    axes: "Axes", points: Sequence[tuple[float, float]], texts: Sequence[str]
) -> None:
    from matplotlib.text import Text
    from matplotlib.transforms import Bbox

    for earlier in [text for text in axes.texts if text.get_label() == "point"]:
        earlier.remove()
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    taken = [Bbox([at, at]).padded(7) for at in axes.transData.transform(points)]
    frame = axes.get_window_extent().padded(2)
    places = list(itertools.product((8, 16), (1, -1), (1, -1)))
    for point, text in zip(points, texts, strict=True):
        for distance, right, up in places if text else []:
            label = axes.annotate(
                text,
                point,
                (right * distance, up * distance),
                textcoords="offset points",
                ha="left" if right > 0 else "right",
                va="bottom" if up > 0 else "top",
                size=7,
                label="point",
                in_layout=False,
                bbox={"facecolor": "w", "alpha": 0.7, "linewidth": 0, "pad": 0.3},
                arrowprops={"arrowstyle": "-", "lw": 0.5, "relpos": (right < 0, up < 0)},
            )
            label.get_window_extent()  # places the text, whose box is wanted without the line
            box = Text.get_window_extent(label)
            if not box.count_overlaps(taken) and frame.count_contains(box.corners()) == 4:
                taken.append(box.padded(2))
                break
            label.remove()
