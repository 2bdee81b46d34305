"""A user's choices of how a report looks: names, their order, and the size of figures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from disbench.base.errors import UsageError, suggest
from disbench.reports.document import Document, Plot
from disbench.reports.names import KINDS, method_titles, split_list
from disbench.reports.reading import Names, many
from disbench.reports.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Renaming = Mapping[str, str] | Sequence[str] | str | None
Size = Sequence[float] | str | None


@dataclass(frozen=True)
class Presentation:
    """`labels` maps a name to its text, or holds `NAME=TEXT`. `size` is in inches, as in 5.5x2."""

    labels: Renaming = None
    order: Names = None
    size: Size = None
    dpi: int | None = None

    def __post_init__(self) -> None:
        self._inches()
        if self.dpi is not None and not 20 <= self.dpi <= 1200:
            raise UsageError(f"dpi must be from 20 to 1200, not {self.dpi}")

    def _inches(self) -> tuple[float, float] | None:
        if self.size is None:
            return None
        parts = re.split("[x×,]", self.size.lower()) if isinstance(self.size, str) else self.size
        try:
            width, height = map(float, parts)
        except ValueError:
            width = height = 0
        if not (1 <= width <= 50 and 1 <= height <= 50):
            raise UsageError(f"size must be inches from 1 to 50, as in 5.5x2, not {self.size}")
        return width, height

    def applied_to(self, results: Results) -> Results:
        return self._labelled(self._ordered(results))

    def _ordered(self, results: Results) -> Results:
        """The named models first, and then the others as they were."""
        models, first = results.variants["model"], []
        for name in split_list(",".join(many(self.order))):
            if not (found := results.answering("model", name)):
                known = results.titles("model").values()
                raise UsageError(f"order: there is no model '{name}'. {suggest(name, known)}")
            first += found
        order = list(dict.fromkeys([*first, *range(len(models))]))
        rows = results.rows.assign(model_id=results.rows.model_id.map(order.index))
        variants = results.variants | {"model": [models[i] for i in order]}
        ordered = replace(results, rows=rows, variants=variants)
        return ordered.take(rows.model_id.sort_values(kind="stable").index) if first else results

    def _labelled(self, results: Results) -> Results:
        variants = {kind: list(found) for kind, found in results.variants.items()}
        renamed = {}
        for name, text in self._pairs():
            places = [(kind, i) for kind in KINDS for i in results.answering(kind, name)]
            for kind, i in places:
                variants[kind][i] = variants[kind][i]._replace(label=text)
            if score := None if places else results.one(name):
                renamed[score.column] = text
            elif not places:
                known = [t for kind in KINDS for t in results.titles(kind).values()]
                known += [score.name for score in results.chosen([])]
                raise UsageError(f"label: nothing is called '{name}'. {suggest(name, known)}")
        if not self.labels:
            return results
        before, after = (method_titles(found["model"]) for found in (results.variants, variants))
        # A model keeps its colour under its new name.
        shown = {old: new for old, new in zip(before, after, strict=True) if old != new}
        method = results.rows.model_id.map(after.__getitem__)
        methods = list(dict.fromkeys([*(shown.get(m, m) for m in results.methods), *method]))
        rows = results.rows.assign(method=method)
        return replace(results, rows=rows, variants=variants, methods=methods, renamed=renamed)

    def _pairs(self) -> list[tuple[str, str]]:
        if isinstance(self.labels, Mapping):
            return list(self.labels.items())
        # Both a title and its text may hold an equals sign, which ` = ` then stands apart from.
        parts = [text.partition(" = " if " = " in text else "=") for text in many(self.labels)]
        if wrong := [name for name, _, text in parts if not text.strip()]:
            raise UsageError(f"a label is NAME=TEXT, as in beta_vae=β-VAE, not '{wrong[0]}'")
        return [(name.strip(), text.strip()) for name, _, text in parts]

    def sized(self, document: Document) -> Document:
        for analysis in document.analyses if self.size or self.dpi else ():
            analysis.plots = [p._replace(draw=partial(self._draw, p)) for p in analysis.plots]
        return document

    def _draw(self, plot: Plot) -> "Figure":
        """Files are cropped to what is drawn, a legend included, so that is what gets the size."""
        figure, wanted = plot.draw(), self._inches()
        figure.file_dpi = self.dpi  # type: ignore[attr-defined]
        if wanted:
            figure.set_size_inches(wanted)
            for _ in range(3):
                figure.draw_without_rendering()
                drawn = figure.get_tightbbox().padded(0.1).size
                figure.set_size_inches((figure.get_size_inches() + wanted - drawn).clip(min=0.5))
            for place in figure.on_resize:  # type: ignore[attr-defined]
                place()
        return figure
