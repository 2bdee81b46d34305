"""The class of every figure."""

import io
from collections.abc import Callable
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from disbench.reports.plots.style import styled


class StyledFigure(Figure):
    """It keeps its look and its outer legend whoever saves it, and needs no pyplot in Jupyter."""

    @cached_property
    def on_resize(self) -> list[Callable[[], None]]:
        """What places things by the room that there is."""
        return []

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()
