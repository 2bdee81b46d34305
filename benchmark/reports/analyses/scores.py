"""The main table: model × regime, and the drop from independent factors to each other regime."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from disbench.reports.analyses.overview import FINISHED
from disbench.reports.document import (
    MISSING,
    Analysis,
    Cell,
    Plot,
    Tabular,
    number_format,
    plus_minus,
)
from disbench.reports.likeness import BASELINE
from disbench.reports.names import slug
from disbench.reports.plots.distributions import draw_distributions
from disbench.reports.plots.style import MOST_SETTINGS
from disbench.reports.results import Results, ScoreColumn, is_fixed
from disbench.reports.statistics import LEVEL, Estimate, estimate, welch_p

FEW_SEEDS = 5
_MARKS = {"best": "*", "tied": "~", "unclear": "?"}
_FAR = 10  # times the smaller of two means, or of 1 if that is more


@dataclass
class _Entry:
    """The repeats of one model in one regime."""

    finished: int
    planned: int
    diverged: int
    fixed: bool  # an encoder with nothing random in it
    by_seed: pd.DataFrame
    means: dict[ScoreColumn, Estimate]
    drops: dict[ScoreColumn, Estimate] = field(default_factory=dict)
    standing: dict[ScoreColumn, str] = field(default_factory=dict)  # a key of `_MARKS`

    def tested(self, score: ScoreColumn) -> Estimate:
        """The mean as a test takes it. Other seeds would give a fixed encoder the same score."""
        return self.means[score]._replace(n=2, error=0.0) if self.fixed else self.means[score]


_Entries = dict[int, dict[int, _Entry]]  # by regime, then by model


def score_tables(results: Results, metrics: Sequence[str], *, narrow: bool) -> Analysis:
    """A `narrow` table has regimes for columns. The other has metrics, as papers do."""
    analysis, records, everyone = Analysis("scores", "Scores"), [], []
    for dataset, part in results.by("dataset"):
        scores = [score for score in part.chosen(metrics) if part[score].notna().any()]
        entries = _entries(part, scores)
        analysis.tables.append(_table(dataset, part, scores, entries, narrow))
        records += _records(dataset, part, entries)
        everyone += [entry for by_model in entries.values() for entry in by_model.values()]
        if scores:
            caption = f"{dataset}: a dot for each seed, and a bar at the mean."
            if len(part.titles("model")) > MOST_SETTINGS:
                caption += " With so many settings, those of a model share its band."
            draw = partial(draw_distributions, dataset, part, scores)
            analysis.plots.append(Plot(slug("scores", dataset), caption, draw))
    analysis.data = pd.DataFrame(records)
    analysis.notes = _notes(analysis.data, everyone) if records else []
    return analysis


def _entries(results: Results, scores: list[ScoreColumn]) -> _Entries:
    entries: _Entries = {regime: {} for regime in results.titles("regime")}
    for (regime, model), rows in results.rows.groupby(["regime_id", "model_id"]):
        values = results.values.loc[rows.index]
        entries[regime][model] = _Entry(
            finished=int(rows.status.isin(FINISHED).sum()),
            planned=len(rows),
            diverged=int((rows.status == "diverged").sum()),
            fixed=is_fixed(rows),
            by_seed=values.set_axis(rows.seed),
            means={score: estimate(values[score.column].to_numpy()) for score in scores},
        )
    first = next(iter(entries))
    baseline = entries[first] if results.variants["regime"][first].name == BASELINE else {}
    for regime, by_model in entries.items():
        for score in scores:
            _rank(list(by_model.values()), score)
        for model in by_model.keys() & baseline.keys() if regime != first else ():
            change = baseline[model].by_seed - by_model[model].by_seed
            by_model[model].drops = {
                score: estimate(score.sign * change[score.column].to_numpy()) for score in scores
            }
    return entries


def _rank(rivals: list[_Entry], score: ScoreColumn) -> None:
    scored = [entry for entry in rivals if entry.means[score].n]
    if len(scored) < 2:
        return
    best, *others = sorted(scored, key=lambda entry: -score.sign * entry.means[score].mean)
    # Not only the next by mean: a lower one with scattered seeds may be the closer rival.
    tied = [e for e in others if not welch_p(best.tested(score), e.tested(score)) < 1 - LEVEL]
    for entry in [best, *tied]:
        # One run that blew up makes the test blind, which is no sign of equal means.
        means = entry.means[score].mean, best.means[score].mean
        far = np.ptp(means) > _FAR * max(1, min(map(abs, means)))
        entry.standing[score] = "unclear" if far else "tied" if tied else "best"


def _table(
    title: str, results: Results, scores: list[ScoreColumn], entries: _Entries, narrow: bool
) -> Tabular:
    regimes, models = results.titles("regime"), results.titles("model")
    models |= {i: f"{models[i]} †" for i, v in results.at_hand("model").items() if v.supervision}
    everyone = [entry for by_model in entries.values() for entry in by_model.values()]
    sizes = {s: np.abs([entry.means[s].mean for entry in everyone]) for s in scores}
    usual = {s: _FAR**3 * max(1, np.nanmin(sizes[s])) for s in scores}  # larger ones stand out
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


def _records(dataset: str, results: Results, entries: _Entries) -> list[dict]:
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
                )
    return records


def _notes(data: pd.DataFrame, entries: list[_Entry]) -> list[str]:
    notes = [
        "Mean ± 95% bootstrap interval over seeds, widened by Student's t for small samples. "
        "Runs are counted as finished / planned / diverged."
    ]
    if any(entry.fixed for entry in entries):
        notes.append("An encoder with nothing random in it has one run, which counts as exact.")
    if any(found.n == 1 for entry in entries if not entry.fixed for found in entry.means.values()):
        notes.append("One seed gives no interval, and cannot be told from any other entry.")
    if data.n.between(2, FEW_SEEDS - 1).any():
        notes.append(f"With fewer than {FEW_SEEDS} seeds, even the widened interval is rough.")
    if (data.standing != "").any():
        notes.append(
            "* the best in its regime, and ahead of every other (Welch's test, p < 0.05). "
            "~ the best, and those that are not distinguishable from it."
        )
    if (data.standing == "unclear").any():
        notes.append("? far from the best, but its seeds are too few or too scattered to test.")
    if data.drop_pairs.any():
        notes.append(
            f"Drop: how much worse than with {BASELINE} factors, paired by seed. "
            "! its interval excludes 0."
        )
    if (data.n == 0).any():
        notes.append(f"{MISSING} no score.")
    return notes
