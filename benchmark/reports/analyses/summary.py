"""A paper's main table: methods as rows, data sets and regimes as columns, and a mean rank."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from disbench.base.errors import listed, plural
from disbench.reports.analyses.captions import NO_SCORE, caption, how_to_read, usual_seeds
from disbench.reports.analyses.tuning import winning
from disbench.reports.document import Analysis, Cell, Tabular, number_format, plus_minus
from disbench.reports.entries import FAR, Entry, read_entries
from disbench.reports.lineup import Column, Lineup, columns_of, line_up
from disbench.reports.names import assignments
from disbench.reports.reading import Filters, many
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.tunings import Tuning
from disbench.store.quotes import QUOTED, SOURCE_KEY

_FLAGS = ["bold", "disbench_variant", "supervised", "deterministic"]


def summary(
    results: Results,
    metrics: Sequence[str],
    tunings: list[Tuning],
    filters: Filters,
    *,
    has_bold: bool,
) -> Analysis:
    """A table for each score. Without bold type, a star stands for it."""
    analysis, frames, notes = Analysis("summary", "Summary"), [], defaultdict(list)
    every = columns_of(results, many(filters.study), filters.current)
    tunings = [tuning for tuning in tunings if not tuning.replaced]
    for score in results.chosen(metrics):
        if not (columns := [c for c in every if c.results[score].notna().any()]):
            continue
        lineup = line_up(columns)
        records = [*_measured(columns, lineup, score, tunings), *_quoted(columns, score)]
        data = _ranked(pd.DataFrame(records), columns, score)
        shown = results.take(pd.Index([i for c in columns for i in c.results.rows.index]).unique())
        legend = how_to_read(columns, lineup, data, has_bold)
        lacking = [c for c in every if c.results[score].isna().all()]
        if names := [" / ".join(filter(None, column.names)) for column in lacking]:
            legend.append(f"Left out, for lack of this score: {listed(names, 4)}.")
        words = caption(shown, score, columns, legend, tunings)
        for note in legend:
            notes[note].append(score.name)
        analysis.tables.append(_table(score, columns, data, words, has_bold))
        frames.append(data.drop(columns=["column", "group"]))
    analysis.data = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    analysis.notes = [
        note if len(names) == len(frames) else f"For {listed(names)}. {note}"
        for note, names in notes.items()
    ]
    return analysis


def _record(n: int, column: Column, model: str, score: ScoreColumn) -> dict:
    return (
        {"column": n, "study": column.study, "dataset": column.dataset, "regime": column.regime}
        | {"model": model, "settings": "", "winner": ""}
        | {"metric": score.name, "better": score.direction}
        | dict.fromkeys(["n", "mean", "ci95_low", "ci95_high", "planned", "diverged"], np.nan)
        | {"standing": "", SOURCE_KEY: ""}
        | dict.fromkeys(_FLAGS, False)
    )


def _measured(
    columns: list[Column], lineup: Lineup, score: ScoreColumn, tunings: list[Tuning]
) -> Iterator[dict]:
    """One record for each cell, row by row."""
    entries = []
    for column in columns:
        rows = column.results.rows
        ours = column.results.take(rows.index[rows.kind != QUOTED])
        entries.append(read_entries(ours, [score]).popitem()[1] if len(ours) else {})
    bold = [_leading(rivals, score) for rivals in entries]
    for title, ids in lineup.rows.items():
        for n, i in ids.items():
            entry, part = entries[n][i], columns[n].results
            found, model = entry.means[score], part.variants["model"][i]
            run_ids = set(part.rows.run_id[part.rows.model_id == i])
            won = dict.fromkeys(winning(tuning) for tuning in tunings if tuning.finals & run_ids)
            flags = i in bold[n], model.is_variant, model.supervision, entry.fixed
            yield (
                _record(n, columns[n], title, score)
                | {"settings": " ".join(assignments(lineup.untitled[n, i]))}
                | {"winner": " ".join(won), "n": found.n}
                | {"mean": found.mean, "ci95_low": found.mean - found.margin}
                | {"ci95_high": found.mean + found.margin, "planned": entry.planned}
                | {"diverged": entry.diverged, "standing": entry.standing.get(score, "")}
                | dict(zip(_FLAGS, map(bool, flags), strict=True))
            )


def _quoted(columns: list[Column], score: ScoreColumn) -> Iterator[dict]:
    for n, column in enumerate(columns):
        rows, values = column.results.rows, column.results[score]
        for row, i in rows.model_id[(rows.kind == QUOTED) & values.notna()].items():
            model = column.results.variants["model"][i]
            found = {"mean": values[row], SOURCE_KEY: model.params[SOURCE_KEY]}
            yield _record(n, column, model.shown, score) | found


def _leading(rivals: dict[int, Entry], score: ScoreColumn) -> set[int]:
    """The best, and those that a test left level with it. A single run is no evidence of that."""
    means = {i: entry.tested(score) for i, entry in rivals.items() if entry.standing}
    best = max(means.values(), key=lambda found: score.sign * found.mean, default=None)
    return {
        i
        for i, found in means.items()
        if best
        and (
            found.mean == best.mean
            or (rivals[i].standing[score] == "tied" and min(found.n, best.n) > 1)
        )
    }


def _ranked(data: pd.DataFrame, columns: list[Column], score: ScoreColumn) -> pd.DataFrame:
    """Ranks are among the rows that have every column, since a gap would favour some.

    Several studies are each a `group` with ranks of its own, unless they hold the same rows on
    other data sets or regimes.
    """
    apart = len({(column.dataset, column.regime) for column in columns}) < len(columns)
    apart |= data[data.n > 0].groupby("study").model.agg(frozenset).nunique() > 1
    data = data.assign(group=data.study if apart else "", rank=np.nan, mean_rank=np.nan)
    for _, own in data[data.n > 0].groupby("group"):
        own = own[own.groupby("model").column.transform("size") == own.column.nunique()]
        if own.model.nunique() > 1:
            ranks = own.groupby("column")["mean"].rank(ascending=score.sign < 0)
            data.loc[own.index, "rank"] = ranks
            data.loc[own.index, "mean_rank"] = ranks.groupby(own.model).transform("mean")
    return data


def _table(
    score: ScoreColumn, columns: list[Column], data: pd.DataFrame, words: list[str], has_bold: bool
) -> Tabular:
    sizes, seeds = data["mean"].abs(), usual_seeds(data)
    usual = FAR**3 * max(1, sizes.min())  # a larger one stands out
    style = number_format(sizes[sizes <= usual])

    def cell(found: pd.Series) -> Cell:
        if found[SOURCE_KEY]:  # with no digit that its source did not print
            return Cell(np.format_float_positional(found["mean"], trim="-"))
        lost = f"{found.diverged:.0f} of {found.planned:.0f} diverged" if found.diverged else ""
        count = "" if found.deterministic or found.n in (0, seeds) else plural(int(found.n), "seed")
        detail = ", ".join(filter(None, [found.winner, count, lost]))
        if not found.n:
            return Cell(NO_SCORE, detail)
        margin = found.ci95_high - found["mean"]
        text = plus_minus(found["mean"], margin, ".2e" if abs(found["mean"]) > usual else style)
        return Cell(text, detail, found.bold, "*" if found.bold and not has_bold else "")

    places: list[int | str] = []  # each group's columns, and then its name for its mean rank
    for group, own in data.sort_values("column").groupby("group", sort=False):
        places += own.column.unique().tolist() + ([group] if own["rank"].count() else [])
    rows = []
    for source, of_source in data.groupby(SOURCE_KEY, sort=False):
        rows += [[Cell(f"Quoted from {source}")]] if source else []
        for model, own in of_source.groupby("model", sort=False):
            cells = {found.column: cell(found) for _, found in own.iterrows()}
            ranks = own.groupby("group").mean_rank.first().dropna()
            cells |= {group: Cell(f"{rank:.2f}") for group, rank in ranks.items()}
            name = f"{model} †" if own.supervised.any() else model
            rows.append([Cell(name), *(cells.get(place, Cell(NO_SCORE)) for place in places)])
    *above, header = _headings(columns, places, score.name)
    same = [names.pop() for k in (1, 2) if len(names := {c.names[k] for c in columns}) == 1]
    return Tabular(", ".join([score.described, *same]), header, rows, above=above, caption=words)


def _headings(columns: list[Column], places: list[int | str], score: str) -> list[list[str]]:
    """A line for the studies, the data sets and the regimes, where the columns differ in them."""
    names = [(*column.names, score) for column in columns]
    levels = [k for k in range(3) if len({own[k] for own in names}) > 1]
    *upper, last = levels if {1, 2} & set(levels) else [*levels, 3]
    lines = [
        ["", *(names[p][k] if isinstance(p, int) else "" if k else p for p in places)]
        for k in upper
    ]
    header = (names[p][last] if isinstance(p, int) else "mean rank" for p in places)
    return [*lines, ["method", *header]]
