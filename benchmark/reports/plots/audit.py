"""An audit's table as a heat map."""

from typing import TYPE_CHECKING

import numpy as np

from disbench.reports.document import Tabular
from disbench.reports.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_audit(table: Tabular, merit: np.ndarray, sound: int, marks: str) -> "Figure":
    """`merit` [scores, codes] is from 0 to 1, and the first `sound` codes deserve 1."""
    from matplotlib.patches import Rectangle

    labels, codes = [style.wrapped(row[0].text, 60) for row in table.rows], table.header[1:]
    width = 0.72 * len(codes) + 0.07 * min(60, max(map(len, labels))) + 0.3
    figure, (axes,) = style.grid(f"Audit: {table.title}", 1, (width, 0.28 * len(labels) + 1.1))
    image = axes.imshow(merit, cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    texts = [[cell.text + cell.mark for cell in row[1:]] for row in table.rows]
    style.annotate_cells(axes, image, texts, 8)
    for i, j in np.argwhere([["*" in text for text in row] for row in texts]):
        box = Rectangle((j - 0.46, i - 0.41), 0.92, 0.82, fill=False, ec=style.COLOURS[1], lw=1.6)
        axes.add_patch(box)
    axes.axvline(sound - 0.5, color="w", lw=5, zorder=0.5)
    axes.set_xticks(range(len(codes)), codes, size=8)
    axes.set_yticks(range(len(labels)), labels, size=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    groups = axes.secondary_xaxis("top")
    middles = (sound - 1) / 2, (sound + len(codes) - 1) / 2
    groups.set_xticks(middles, ["sound codes: should be dark", "flawed codes: should be pale"])
    groups.tick_params(length=0, labelsize=8, labelcolor=style.GREY)
    groups.spines[:].set_visible(False)
    shades = (
        "Darker is better. Scores that should be low (↓) or exceed 1 are shaded within their row."
    )
    style.footnote(figure, f"{shades}\n{marks}")
    return figure
