"""From an address to the runs that it shows, and from those to the cells of tables."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pandas as pd
from werkzeug.datastructures import MultiDict

from disbench.base.errors import UsageError
from disbench.reports.analyses.factors import of_one_run
from disbench.reports.conditions import parse
from disbench.reports.document import MISSING, Analysis
from disbench.reports.listing import FACTS, RunList
from disbench.reports.names import KINDS
from disbench.store import schema

PAGE = 25
_MENUS = ("study", *KINDS)
_LABELS = [f"{kind}_label" for kind in KINDS]


def choices(runs: RunList) -> dict[str, list[str]]:
    """What each menu offers."""
    found = {"study": sorted(runs.results.study_notes)}
    for kind in KINDS:
        named = runs.results.at_hand(kind).values()
        found[kind] = list(dict.fromkeys(n for v in named for n in (v.name, v.label) if n))
    return found


def _conditions(view: MultiDict) -> list[str]:
    return [
        part.strip() for text in view.getlist("where") for part in text.split(";") if part.strip()
    ]


def selected(runs: RunList, view: MultiDict) -> RunList:
    """The keys of an address are the options of `bench runs`."""
    names = tuple(tuple(filter(None, view.getlist(key))) for key in _MENUS)
    return _selected(runs, names, tuple(_conditions(view)))


@lru_cache(1)  # the plot, a sort or another page asks for the same runs again
def _selected(runs: RunList, names: tuple[tuple[str, ...], ...], where: tuple[str, ...]) -> RunList:
    return runs.named(dict(zip(_MENUS, map(list, names), strict=True))).where(where)


def _found(runs: RunList, view: MultiDict, key: str) -> str | None:
    """After a change of filters, the column that the address names may be gone, or ambiguous."""
    with suppress(UsageError):
        return runs.find(view.get(key, ""))
    return None


def table(every: RunList, view: MultiDict) -> dict[str, Any]:
    """One page of the table."""
    runs = selected(every, view)
    sort = _found(runs, view, "sort")
    shown = runs.columns(["all"] if view.get("all") else [], [])
    rest = [c for c in ("study", *runs.settings) if runs.frame[c].nunique(dropna=False) > 1]
    asked = (runs.find(condition.key) for condition in parse(*_conditions(view)))
    columns = list(dict.fromkeys(filter(None, [*shown, *rest, *asked, sort])))
    order = runs.sorted([sort] if sort else [], bool(view.get("reverse"))).results.rows.index
    page = max(1, min(view.get("page", 1, int), -(-len(order) // PAGE)))
    index = order[(page - 1) * PAGE : page * PAGE]
    return {
        "columns": [
            {
                "name": column,
                "heading": runs.heading(column),
                "rises": runs.rises(column),
                "numeric": runs.frame[column].dtype.kind in "if",
            }
            for column in columns
        ],
        "rows": list(zip(*(runs.texts(column, index) for column in columns), strict=True)),
        "sort": sort,
        "start": (page - 1) * PAGE,
        "length": PAGE,
        "matching": len(order),
        "total": len(every.results),
        "shared": runs.shared(),
        "notes": runs.notes(columns) + every.left_out([*filter(None, view.getlist("study"))]),
    }


def axes(runs: RunList, view: MultiDict) -> tuple[dict[str, list[list[str]]], str, str]:
    """The columns that can be plotted, in groups and with their headings, and the two to plot."""
    groups = {
        "Scores": list(runs.scores),
        "Settings": runs.settings,
        "Run": ["model", *_LABELS, "study", "seed", *FACTS],
    }
    menu = {name: [[c, runs.heading(c)] for c in columns] for name, columns in groups.items()}
    menu["Run"][len(KINDS)][1] = "model and settings"
    judged = runs.results.default_score()
    heads = [column for column, score in runs.scores.items() if score.headline]
    y = _found(runs, view, "y") or next((c for c in heads if runs.scores[c] is judged), "seed")
    beside = runs.frame.loc[runs.frame[y].notna(), [c for c in heads if c != y]].count()
    x = _found(runs, view, "x") or (beside.idxmax() if beside.any() else "model")
    return menu, x, y


def details(runs: RunList) -> dict[str, list[tuple[str, list[str]]]]:
    """For a few runs side by side: by section, each line's name and its text for each run."""
    index = runs.results.rows.index

    def lines(columns: list[str], names: Any) -> list[tuple[str, list[str]]]:
        return [(names(column), runs.texts(column, index)) for column in columns]

    about = lines(["study", *_LABELS[:2], "seed", *FACTS], runs.heading)
    keys = ["device", "precision", "host", "git_commit"]
    stored = pd.DataFrame(runs.results.stored(schema.trainings, "run_id", *keys))
    if len(stored):
        stored = stored.set_index("run_id").reindex(runs.frame.run_id).dropna(axis=1, how="all")
        about += [(key, values.fillna(MISSING).tolist()) for key, values in stored.items()]
    return {
        "Scores": lines(list(runs.scores), runs.described),
        "Settings": lines(["model", *runs.settings], str),
        "Record": about,
    }


def remarks(runs: RunList) -> Iterator[str]:
    """What the marks mean, why scores are missing, and what the metrics and the trainer said."""
    results = runs.results
    yield from runs.notes(runs.scores)
    names = {score.column: score.name for score in results.scores}
    whose = {i: f"{i[:8]}: " if len(results) > 1 else "" for i in results.rows.run_id}
    for (row, kind, text), group in results.remarks.groupby(["row", "kind", "text"], sort=False):
        scores = ", ".join(names[column] for column in group.column)
        yield f"{whose[results.rows.run_id[row]]}{kind.title()}: {scores}: {text}"
    for run_id, notes in results.stored(schema.trainings, "run_id", "notes"):
        yield from (whose[run_id] + note for note in json.loads(notes))


def by_factor(runs: RunList) -> list[tuple[int, Analysis]]:
    """`bench show`'s table of each run that has one, with that run's position."""
    alone = (runs.results.take(pd.Index([row])) for row in runs.results.rows.index)
    return [(position, found) for position, own in enumerate(alone) for found in of_one_run(own)]


def factors(runs: RunList) -> list[str]:
    stored = runs.results.stored(schema.trainings, "factor_names")
    return list(dict.fromkeys(name for (names,) in stored for name in json.loads(names)))
