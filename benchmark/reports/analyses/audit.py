"""What each metric made of codes whose truth is known."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from disbench.base.errors import listed
from disbench.departures import VARIANT
from disbench.metrics.audit import Audit, Audited
from disbench.metrics.known_codes import CODES, DECODERS, SOUND, kept_count
from disbench.reports.analyses.overview import VARIANT_MEANS
from disbench.reports.document import (
    MISSING,
    Analysis,
    Cell,
    Document,
    Plot,
    Tabular,
    number_format,
)
from disbench.reports.names import slug
from disbench.reports.plots.audit import draw_audit

_CLOSE = 0.01  # of the perfect code's score, or of 1 if that is more
_MARKS = (
    "* marks a flawed code that scores as well as the perfect one, to within 0.01 or 1%. ! marks "
    "a code for which the metric gives a warning."
)
_COLUMNS = [
    *("dataset", "regime", "metric", "decoder", "code"),
    *("value", "better", "blind", "notes", "variant"),
]


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """The audit of one data set and regime, or of a user's factors."""

    dataset: str
    regime: str
    split: str
    audit: Audit
    metrics: list[Audited]
    parts: Mapping[str, Sequence[str]]
    """For a metric of which only some scores are wanted, their full names."""
    notes: list[str]

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.dataset, self.regime]))


class _Line(NamedTuple):
    """One score of every code."""

    of: Audited
    key: str
    better: str

    @property
    def name(self) -> str:
        return self.key + self.of.chosen.variant

    @property
    def ours(self) -> list[str]:
        return self.of.chosen.departs(self.key)

    @property
    def label(self) -> str:
        decoder = self.of.decoder and f"({self.of.decoder})"
        lower = "↓" if self.better == "lower" else ""
        return " ".join(filter(None, [self.name, decoder, VARIANT if self.ours else "", lower]))

    def value(self, code: str) -> float:
        found = self.of.evaluations.get(code)
        return found.values.get(self.key, math.nan) if found else math.nan

    def blind(self, code: str) -> bool:
        perfect = self.value("perfect")
        lead = (perfect - self.value(code)) * (1 if self.better == "higher" else -1)
        return code not in SOUND and lead <= _CLOSE * max(1, abs(perfect))

    def notes(self, code: str) -> list[str]:
        found = self.of.evaluations[code]
        reason = [f"no score: {found.missing[self.key]}"] if self.key in found.missing else []
        return reason + found.warnings

    def record(self, code: str) -> tuple[object, ...]:
        said = self.value(code), self.better, self.blind(code), "; ".join(self.notes(code))
        return self.name, self.of.decoder, code, *said, "; ".join(self.ours)

    def cells(self, codes: Sequence[str]) -> Iterator[Cell]:
        values = [self.value(code) for code in codes]
        small = np.nanmax(np.abs([0, *values])) < 10
        style = ".2f" if small else number_format(values)
        everywhere = set.intersection(*(set(e.warnings) for e in self.of.evaluations.values()))
        for code, value in zip(codes, values, strict=True):
            if math.isnan(value):
                yield Cell(MISSING)
                continue
            warned = set(self.of.evaluations[code].warnings) - everywhere
            mark = ("*" if self.blind(code) else "") + ("!" if warned else "")
            yield Cell(f"{value:z{style}}", mark=mark)


def _lines(findings: Findings) -> list[_Line]:
    return [
        _Line(audited, key, better)
        for audited in findings.metrics
        for key, better in zip(
            audited.chosen.names, audited.chosen.metric.all_outputs().values(), strict=True
        )
        if key in findings.parts.get(audited.chosen.name, [key])
    ]


def audit_document(found: Sequence[Findings]) -> Document:
    analysis, records = Analysis("audit", "Scores of codes whose truth is known"), []
    remarks: dict[str, list[str]] = {}
    ours: dict[str, None] = {}
    for findings in found:
        lines = _lines(findings)
        codes = [code for code in CODES if any(code in line.of.evaluations for line in lines)]
        rows = [[Cell(line.label), *line.cells(codes)] for line in lines]
        table = Tabular(findings.title, ["score", *codes], rows)
        merit = np.array([_merit(line, codes) for line in lines])
        draw = partial(draw_audit, table, merit, sum(code in SOUND for code in codes), _MARKS)
        analysis.tables.append(table)
        analysis.plots.append(Plot(slug(findings.title), findings.title, draw))
        records += [
            (findings.dataset, findings.regime, *line.record(code))
            for line in lines
            for code in line.of.evaluations
        ]
        ours |= {f"{line.of.chosen.name}: {text}.": None for line in lines for text in line.ours}
        for remark in _remarks(lines):
            remarks.setdefault(remark, []).append(findings.title)
    analysis.data = pd.DataFrame(records, columns=_COLUMNS)
    sound, flawed = (
        "; ".join(f"{code}, {text}" for code, text in CODES.items() if (code in SOUND) == is_sound)
        for is_sound in (True, False)
    )
    analysis.notes = [
        f"Sound codes: {sound}.",
        f"Flawed codes: {flawed}.",
        f"{_MARKS} Higher is better, except where marked ↓.",
    ]
    notes = [note for findings in found for note in _described(findings)]
    if any(findings.split == "training" for findings in found):
        notes.append(
            "A study is scored on its test rows, which no regime biases. Use --split test to "
            "audit those."
        )
    placed = [
        text if len(places) == len(found) else f"On {' and '.join(places)}, {text}"
        for text, places in remarks.items()
    ]
    if ours:
        placed.append(" ".join([VARIANT_MEANS, *ours]))
    return Document("Audit", notes, [analysis], placed)


def _merit(line: _Line, codes: Sequence[str]) -> np.ndarray:
    """1 for the best and 0 for the worst: from 0 to 1 where scores lie so, else within the line."""
    values = np.array([line.value(code) for code in codes])
    low, high = np.nanmin([np.inf, *values]), np.nanmax([-np.inf, *values])
    if line.better == "higher" and low > -0.5 and high < 1.01:
        return values.clip(0, 1)
    best = high if line.better == "higher" else low
    # A span that is stretched from almost nothing would paint equal scores dark and pale.
    return 1 - np.abs(values - best) / max(high - low, 10 * _CLOSE * max(1, abs(best)))


def _described(findings: Findings) -> Iterator[str]:
    audit = findings.audit
    truth, names = audit.truth, audit.truth.names
    kinds = [f"{name} (categorical)" if name in truth.categorical else name for name in names]
    rows = " ".join(filter(None, [f"{len(truth.factors):,}", findings.split, "rows"]))
    text = f"{findings.title}: {rows} of {listed(kinds)}; seed {audit.seed}."
    if len(names) > 1:
        correlations = np.triu(np.corrcoef(truth.factors.T), 1)
        a, b = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
        if a != b:
            text += f" Most correlated: {names[a]} with {names[b]}, {correlations[a, b]:z.2f}."
        if any(audited.decoder not in DECODERS for audited in findings.metrics):
            text += f" The incomplete code lacks {listed(names[kept_count(len(names)) :])}."
    if any(audited.decoder in DECODERS for audited in findings.metrics):
        text += (
            f" With the built-in decoders, the codes hold only {' and '.join(audit.drawn_pair)}."
        )
    yield text
    yield from (f"Note: {note}." for note in findings.notes)


def _remarks(lines: Sequence[_Line]) -> Iterator[str]:
    """Each reason and warning once, after the metrics and the codes that it is about."""
    grouped: dict[tuple[str, str], dict[str, None]] = {}
    for line in lines:
        notes = {code: line.notes(code) for code in line.of.evaluations}
        for text in dict.fromkeys(text for texts in notes.values() for text in texts):
            codes = [code for code in notes if text in notes[code]]
            which = "every code" if len(codes) == len(notes) else ", ".join(codes)
            name = line.of.chosen.name + line.of.chosen.variant
            grouped.setdefault((which, text), {})[name] = None
    for (which, text), metrics in grouped.items():
        yield f"{', '.join(metrics)} ({which}): {text}"
