"""What a report consists of, whatever its format. All text is plain, and formats escape it."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, Self

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MISSING = "-"


class Cell(NamedTuple):
    text: str
    detail: str = ""  # goes beneath the text
    strong: bool = False
    mark: str = ""  # goes after the text, and a note explains it


@dataclass(frozen=True)
class Tabular:
    """The first `stubs` columns say what a row is. A row of one cell heads the rows below it."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    stubs: int = 1
    above: list[list[str]] = field(default_factory=list)  # lines of headings over the header
    caption: list[str] = field(default_factory=list)  # of a table that goes into a paper whole

    @property
    def headings(self) -> list[str]:
        """The header as one line."""
        return [", ".join(filter(None, own)) for own in zip(*self.above, self.header, strict=True)]

    def spans(self) -> Iterator[list[tuple[str, int]]]:
        """For each line of `above`: its headings, and how many columns each one covers."""
        for depth in range(1, len(self.above) + 1):
            runs = groupby(zip(*self.above[:depth], strict=True))
            yield [(texts[-1], len(list(run))) for texts, run in runs]

    def widths(self) -> list[int]:
        full = [row for row in self.rows if len(row) > 1]
        sizes = [[max(len(c.text + c.mark), len(c.detail)) for c in row] for row in full]
        for spans in self.spans():
            sizes.append([math.ceil(len(text) / n) for text, n in spans for _ in range(n)])
        return [max(column) for column in zip(map(len, self.header), *sizes, strict=True)]

    def pieces(self, width: int, gap: int) -> Iterator[Self]:
        """The table cut into pieces of at most `width` characters, each with the stubs."""
        widths, left = self.widths(), list(range(self.stubs))
        groups: list[list[int]] = [[]]
        for i in range(self.stubs, len(widths)):
            kept = [*left, *groups[-1], i]
            # A heading that is cut has fewer columns to spread over.
            sizes = self._only(kept).widths() if self.above else [widths[k] for k in kept]
            if groups[-1] and sum(sizes) + gap * (len(kept) - 1) > width:
                groups.append([])
            groups[-1].append(i)
        for number, group in enumerate(groups):
            title = f"{self.title} (continued)" if number else self.title
            yield replace(self._only(left + group), title=title)

    def _only(self, columns: list[int]) -> Self:
        """Without the rows that are then empty."""
        own = columns[self.stubs :]
        return replace(
            self,
            header=[self.header[i] for i in columns],
            above=[[line[i] for i in columns] for line in self.above],
            rows=[
                [row[i] for i in columns] if len(row) > 1 else row
                for row in self.rows
                if len(row) == 1 or not own or any(row[i].text for i in own)
            ],
        )


class Plot(NamedTuple):
    name: str  # of its file
    caption: str
    draw: Callable[[], "Figure"]


@dataclass
class Analysis:
    """One analysis. `data` holds its numbers unrounded, a row for each, as CSV gives them."""

    name: str
    title: str
    tables: list[Tabular] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    asked: bool = True  # False for one that only accompanies another


@dataclass(frozen=True)
class Document:
    title: str
    notes: list[str]  # what is reported on
    analyses: list[Analysis]
    remarks: list[str] = field(default_factory=list)  # missing scores and the metrics' warnings
    animations: dict[str, bytes] = field(default_factory=dict)  # by file name: a plot's, with .gif

    def plots(self) -> dict[str, Plot]:
        """By file name. Titles that differ only in punctuation or case must not share one."""
        plots: dict[str, Plot] = {}
        for plot in (plot for analysis in self.analyses for plot in analysis.plots):
            name, number = plot.name.lower(), 1
            while name in plots:
                number += 1
                name = f"{plot.name.lower()}-{number}"
            plots[name] = plot
        return plots


def number_format(values: Iterable[float]) -> str:
    """One format for numbers that are read together, by the largest of them."""
    largest = max((abs(value) for value in values if not math.isnan(value)), default=0) or 1
    if not 1e-4 <= largest < 1e7:
        return ".2e"
    digits = math.floor(math.log10(largest))
    return f".{max(0, 3 - digits) if digits >= 0 else max(3, 1 - digits)}f"


def plus_minus(mean: float, spread: float, style: str) -> str:
    if math.isnan(mean):
        return MISSING
    return f"{mean:z{style}}" + ("" if math.isnan(spread) else f" ± {spread:{style}}")
