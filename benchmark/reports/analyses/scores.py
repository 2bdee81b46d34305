"""The main table: model × regime, and the drop from independent factors to each other regime."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from disbench.reports.document import (
    MISSING,
    Analysis,
    Cell,
    Plot,
    Tabular,
    number_format,
    plus_minus,
)
from disbench.reports.entries import FAR, FEW_SEEDS, Entries, Entry, read_entries
from disbench.reports.likeness import BASELINE
from disbench.reports.names import slug
from disbench.reports.plots.distributions import draw_distributions
from disbench.reports.plots.style import MOST_SETTINGS
from disbench.reports.quoted import beside, cited, sources
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import Estimate
from disbench.store.quotes import QUOTED

_MARKS = {"best": "*", "tied": "~", "unclear": "?"}


def score_tables(results: Results, metrics: Sequence[str], *, narrow: bool) -> Analysis:
    """A `narrow` table has regimes for columns. The other has metrics, as papers do."""
    analysis, records, everyone = Analysis("scores", "Scores"), [], []
    results = beside(results)
    for dataset, part in results.by("dataset"):
        scores = [score for score in part.chosen(metrics) if part[score].notna().any()]
        entries = read_entries(part, scores)
        analysis.tables.append(_table(dataset, part, scores, entries, narrow))
        records += _records(dataset, part, entries)
        everyone += [e for by_model in entries.values() for e in by_model.values() if not e.quoted]
        part = part.take(part.rows.index[part.rows.kind != QUOTED])
        if scores := [score for score in scores if part[score].notna().any()]:
            caption = f"{dataset}: a dot for each seed, and a bar at the mean."
            if len(part.titles("model")) > MOST_SETTINGS:
                caption += " There are so many settings that all those of one model share a band."
            draw = partial(draw_distributions, dataset, part, scores)
            analysis.plots.append(Plot(slug("scores", dataset), caption, draw))
    analysis.data = pd.DataFrame(records)
    analysis.notes = _notes(analysis.data, everyone) if records and everyone else []
    analysis.notes += sources(results)
    return analysis


def _table(
    title: str, results: Results, scores: list[ScoreColumn], entries: Entries, narrow: bool
) -> Tabular:
    regimes, models = results.titles("regime"), results.titles("model")
    models |= {i: f"{models[i]} †" for i, v in results.at_hand("model").items() if v.supervision}
    everyone = [entry for by_model in entries.values() for entry in by_model.values()]
    sizes = {s: np.abs([entry.means[s].mean for entry in everyone]) for s in scores}
    usual = {s: FAR**3 * max(1, np.nanmin(sizes[s])) for s in scores}  # larger ones stand out
    styles = {s: number_format(sizes[s][sizes[s] <= usual[s]]) for s in scores}
    shifted = [r for r in regimes if any(entry.drops for entry in entries[r].values())]
    blocks = [(label, regime, False) for regime, label in regimes.items()]
    blocks += [
        ("drop" if len(shifted) == 1 and narrow else f"drop to {regimes[r]}", r, True)
        for r in shifted
    ]

    def cell(regime: int, model: int, score: ScoreColumn | None, is_drop: bool) -> Cell:
        entry = entries[regime].get(model)
        if entry is None or (is_drop and not (score and entry.drops)):
            return Cell("")
        if entry.quoted:
            value = entry.means[score].mean if score else np.nan
            return Cell(QUOTED if score is None else MISSING if np.isnan(value) else f"{value:g}")
        if score is None:
            return Cell(f"{entry.finished} / {entry.planned} / {entry.diverged}")
        found = (entry.drops if is_drop else entry.means)[score]
        style = ".2e" if abs(found.mean) > usual[score] else styles[score]
        text = plus_minus(found.mean, found.margin, style)
        if text == MISSING:
            return Cell(text)
        if is_drop:
            mark = "!" if abs(found.mean) > found.margin else ""
        else:
            mark = _MARKS.get(entry.standing.get(score, ""), "")
        return Cell(
            text, "" if found.n == entry.finished else f"n={found.n}", mark in ("*", "!"), mark
        )

    rows, counts = [], "runs (finished / planned / diverged)"
    if narrow:
        for score in [None, *scores]:
            rows.append([Cell(score.described if score else counts)])
            for model, label in models.items():
                rows.append([Cell(label), *(cell(r, model, score, drop) for _, r, drop in blocks)])
        return Tabular(title, ["model", *(label for label, _, _ in blocks)], rows)
    for heading, regime, is_drop in blocks:
        rows.append([Cell(heading)])
        for model in entries[regime]:
            cells = [cell(regime, model, score, is_drop) for score in [None, *scores]]
            if any(found.text for found in cells):
                rows.append([Cell(models[model]), *cells])
    names = [f"{score.name} {'↑' if score.sign > 0 else '↓'}" for score in scores]
    return Tabular(title, ["model", "runs", *names], rows)


def _records(dataset: str, results: Results, entries: Entries) -> list[dict]:
    regimes, models, records = results.titles("regime"), results.titles("model"), []
    for regime, by_model in entries.items():
        for model, entry in by_model.items():
            for score, found in entry.means.items():
                drop = entry.drops.get(score, Estimate(0, np.nan, np.nan, np.nan))
                records.append(
                    {"dataset": dataset, "regime": regimes[regime], "model": models[model]}
                    | {"metric": score.name, "better": score.direction, "n": found.n}
                    | {"mean": found.mean, "ci95_low": found.mean - found.margin}
                    | {"ci95_high": found.mean + found.margin, "standard_error": found.error}
                    | {"standing": entry.standing.get(score, ""), "finished": entry.finished}
                    | {"planned": entry.planned, "diverged": entry.diverged, "drop": drop.mean}
                    | {"drop_ci95_low": drop.mean - drop.margin}
                    | {"drop_ci95_high": drop.mean + drop.margin, "drop_pairs": drop.n}
                    | cited(results.variants["model"][model])
                )
    return records


def _notes(data: pd.DataFrame, entries: list[Entry]) -> list[str]:
    notes = [
        "Mean ± 95% bootstrap interval over seeds, widened by Student's t for small samples. "
        "Runs are counted as finished / planned / diverged."
    ]
    if any(entry.fixed for entry in entries):
        notes.append("An encoder with nothing random in it has one run, which counts as exact.")
    if any(found.n == 1 for entry in entries if not entry.fixed for found in entry.means.values()):
        notes.append("One seed gives no interval, and no test against the other entries.")
    if data.n.between(2, FEW_SEEDS - 1).any():
        notes.append(f"With fewer than {FEW_SEEDS} seeds, even the widened interval is rough.")
    if (data.standing != "").any():
        notes.append(
            "* marks the best mean in its regime, if it is ahead of every other (Welch's test, p "
            "< 0.05). Otherwise ~ marks the best mean and those that are not distinguishable "
            "from it."
        )
    if (data.standing == "unclear").any():
        notes.append(
            "? marks a mean that is far from the best, but whose seeds are too few or too "
            "scattered to test."
        )
    if data.drop_pairs.any():
        notes.append(
            f"The drop is how much worse a score is than with {BASELINE} factors, paired by seed. "
            "! marks a drop whose interval excludes 0."
        )
    if (data.n == 0).any():
        notes.append(f"{MISSING} no score.")
    return notes
