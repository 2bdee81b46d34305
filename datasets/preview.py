"""A picture of what a regime trains on: sample images beside the realised joint distributions."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from disbench.datasets.dataset import Dataset
from disbench.datasets.splits import Split

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_JOINTS = 6
_SIDE = 6  # images along each side of a sample


def draw_preview(dataset: Dataset, rows: Split, title: str) -> "Figure":
    """The first training, test and held-out images, and the strongest joints of the summary."""
    from matplotlib.figure import Figure

    samples = {"Training": rows.train, "Test": rows.test, "Held out": rows.held_out}
    samples = {name: numbers for name, numbers in samples.items() if len(numbers)}
    joints = [joint for joint in rows.summary["joints"] if joint["counts"]]
    joints = sorted(joints, key=lambda joint: -abs(joint["correlation"] or 0))[:_MOST_JOINTS]

    panels = len(samples) + len(joints)
    columns = panels if panels <= 4 else 3
    lines = math.ceil(panels / columns)
    figure = Figure(figsize=(4.2 * columns, 4.2 * lines + 0.3), layout="constrained")
    figure.suptitle(title, wrap=True)
    axes = (figure.add_subplot(lines, columns, k + 1) for k in range(panels))
    for name, numbers in samples.items():
        _draw_images(
            next(axes), dataset.images(numbers[: _SIDE**2]), f"{name}: {len(numbers):,} rows"
        )
    for joint in joints:
        _draw_joint(figure, next(axes), joint)
    return figure


def _draw_images(axes: "Axes", images: np.ndarray, title: str) -> None:
    if images.ndim == 2:
        axes.imshow(images, aspect="auto", interpolation="nearest")
        axes.set(title=title, xlabel="feature", ylabel="row")
        return
    _, height, width, channels = images.shape
    sheet = np.full((_SIDE**2, height + 1, width + 1, 3), 160, np.uint8)
    sheet[: len(images), :height, :width] = images[..., :3] if channels >= 3 else images[..., :1]
    sheet = sheet.reshape(_SIDE, _SIDE, height + 1, width + 1, 3).swapaxes(1, 2)
    axes.imshow(sheet.reshape(_SIDE * (height + 1), -1, 3)[:-1, :-1])
    axes.set_title(title)
    axes.set_axis_off()


def _draw_joint(figure: "Figure", axes: "Axes", joint: dict[str, Any]) -> None:
    from matplotlib.ticker import MaxNLocator

    image = axes.imshow(
        joint["counts"], origin="lower", aspect="auto", vmin=0, interpolation="nearest"
    )
    figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.05, 1)), label="training rows")
    correlation = "" if joint["correlation"] is None else f", r = {joint['correlation']:.2f}"
    axes.set(
        title=f"Training joint{correlation}", ylabel=joint["factors"][0], xlabel=joint["factors"][1]
    )
    axes.set_box_aspect(1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
