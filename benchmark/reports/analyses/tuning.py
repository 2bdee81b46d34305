"""How models were tuned: the winners with their budgets, and all the trials."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from disbench.base.errors import listed, plural
from disbench.reports.document import MISSING, Analysis, Cell, Plot, Tabular, number_format
from disbench.reports.names import TUNED, assignments, is_number, slug, spelled, titles
from disbench.reports.plots.tuning import draw_budgets, draw_trials
from disbench.reports.results import Results
from disbench.reports.statistics import expected_best
from disbench.reports.tunings import Tuning

_EDGE = 0.1  # of a range, on its own scale
_VALIDATION = {
    "balanced": "balanced validation rows, which are distributed as the test rows",
    "biased": "biased validation rows, which are drawn as the regime draws its training rows",
}


class _Titled(NamedTuple):
    dataset: str
    regime: str
    model: str
    tuning: Tuning

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.regime}: {self.model}"


def _titled(results: Results, tunings: list[Tuning]) -> list[_Titled]:
    """The searches whose winners are at hand or still to come. A user's label holds here too."""
    shown, models = [], []
    for tuning in (tuning for tuning in tunings if not tuning.replaced):
        if len(rows := tuning.rows_in(results)) or tuning.winner is None:
            labels = [results.variants["model"][i].label for i in rows.model_id]
            label, params = next(iter(labels), tuning.model.label), tuning.model.params
            shown.append(tuning)
            models.append(tuning.model._replace(label=label, params=params | tuning.budget))
    places = [
        titles([results.variants[kind][getattr(tuning, f"{kind}_id")] for tuning in shown])
        for kind in ("dataset", "regime")
    ]
    found = map(_Titled, *places, titles(models), shown)
    return sorted(found, key=lambda one: (one.tuning.dataset_id, one.tuning.regime_id))


def _budget(tuning: Tuning) -> str:
    trials, seeds, *_ = tuning.budget.values()
    return f"{plural(trials, 'trial')} of {plural(seeds, 'seed')}"


def how_tuned(tuning: Tuning) -> str:
    labels = "needs no labels" if tuning.search.label_free else "needs their labels"
    return (
        f"the best of {_budget(tuning)} by {tuning.search.score} on "
        f"{_VALIDATION[tuning.validation]}; that score {labels}"
    )


def tuning_remarks(results: Results, tunings: list[Tuning]) -> list[str]:
    """What every report of tuned models says."""
    found = _titled(results, tunings)
    ways = dict.fromkeys(how_tuned(one.tuning) for one in found if one.tuning.winner is not None)
    meaning = ". For other models it is ".join(ways)
    notes = [f"{TUNED} is {meaning}. Trials and final runs use different seeds."] if ways else []
    tuned = results.rows.run_id.isin({i for one in found for i in one.tuning.finals})
    others = results.title_column("model")[~tuned & (results.rows.kind == "method")]
    if ways and len(others):
        notes.append(f"Not tuned: {listed(others.unique().tolist(), 6)}.")
    if waiting := [one.title for one in found if one.tuning.winner is None]:
        notes.append(
            f"These searches have no winner yet: {listed(waiting, 4)}. --tuning shows why."
        )
    current = {i for tuning in tunings if not tuning.replaced for i in tuning.finals}
    if former := [t for t in tunings if t.replaced and t.finals - current]:
        settings = [f"{t.model.label or t.model.name} {winning(t)}" for t in former]
        notes.append(
            f"Earlier searches had other winners, which are left out: {listed(settings, 4)}. "
            "Changing a search after seeing test scores amounts to tuning on the test rows."
        )
    return notes


def uneven_tuning(results: Results, tunings: Sequence[Tuning], model: int, baseline: int) -> str:
    """A remark on two models of one data set and regime, unless they were tuned alike."""
    names, sides = results.titles("model"), []
    for i in model, baseline:
        run_ids = set(results.rows.run_id[results.rows.model_id == i])
        sides.append([t for t in tunings if not t.replaced and t.finals & run_ids])
    ours, theirs = sides
    if ours and theirs and not any(a.budget == b.budget for a in ours for b in theirs):
        return f"{names[model]} and {names[baseline]} were not tuned alike."
    if bool(ours) == bool(theirs):
        return ""
    tuned, other = (model, baseline) if ours else (baseline, model)
    return f"{names[tuned]} was tuned and {names[other]} was not, which favours the first."


def winning(tuning: Tuning) -> str:
    if tuning.winner is None:
        return MISSING
    return " ".join(assignments(tuning.search.draws[tuning.winner]))


def _edges(tuning: Tuning) -> Iterator[str]:
    """The winner's settings that lie in a range's outer tenth, or beyond all the other trials."""
    for key, distribution in tuning.search.space.items() if tuning.winner is not None else ():
        [(kind, given)] = distribution.items()
        value = tuning.search.draws[tuning.winner or 0][key]
        if not all(map(is_number, given)) or (kind == "choice" and len(set(given)) < 3):
            continue
        scale: Any = math.log if kind == "log_uniform" else float
        drawn = sorted({one[key] for one in tuning.search.draws})
        for end, outermost, word in (min(given), 0, "lower"), (max(given), -1, "upper"):
            gap = abs(scale(value) - scale(end)) / (scale(max(given)) - scale(min(given)))
            near = value == end if kind == "choice" else gap < _EDGE
            if near or (kind != "choice" and len(drawn) > 3 and value == drawn[outermost]):
                yield f"{key}={spelled(value)} is at the {word} edge of {spelled(given)}"


def winners(results: Results, tunings: list[Tuning]) -> Analysis:
    analysis, found = Analysis("winners", "Tuned settings", asked=False), _titled(results, tunings)
    tables: dict[str, dict[str, list[list[Cell]]]] = defaultdict(lambda: defaultdict(list))
    records = []
    style = number_format(mean for one in found for mean in one.tuning.means)
    for one in found:
        tuning = one.tuning
        title = f"by {tuning.search.score} on {tuning.validation} validation rows"
        rows = tables[title][f"{one.dataset}, {one.regime}"]
        score = math.nan if tuning.winner is None else tuning.means[tuning.winner]
        distinct, lost = len(set(map(tuple, tuning.search.trials))), tuning.states.count("diverged")
        more = [f"{distinct} distinct"] if distinct < len(tuning.states) else []
        more += [f"{lost} diverged"] if lost else []
        cells = [Cell(one.model), Cell(winning(tuning)), Cell(_budget(tuning), ", ".join(more))]
        rows.append([*cells, Cell(MISSING if np.isnan(score) else f"{score:{style}}")])
        records.append(_about(one) | {"settings": winning(tuning), "validation_score": score})
        if edges := list(_edges(tuning)):
            analysis.notes.append(f"Warning: {one.title}: {'; '.join(edges)}.")
    if analysis.notes:
        analysis.notes.append(
            "A better setting may lie outside the range that was searched, so widen it."
        )
    for title, parts in tables.items():
        rows = [row for heading, own in parts.items() for row in [[Cell(heading)], *own]]
        analysis.tables.append(Tabular(title, ["model", "settings", "budget", "score"], rows, 2))
    if tables:
        analysis.notes.insert(
            0,
            "A winner's validation score is optimistic, because the winner was chosen by that "
            "score.",
        )
    analysis.data = pd.DataFrame(records)
    return analysis


def _about(one: _Titled) -> dict[str, Any]:
    budget = {key.removeprefix("tune."): value for key, value in one.tuning.budget.items()}
    return {"dataset": one.dataset, "regime": one.regime, "model": one.model} | budget


def _expected(tuning: Tuning) -> np.ndarray:
    """[trials], for each budget from 1. A trial that lost counts as the worst that has a score."""
    merits = tuning.search.sign * tuning.means
    if "unfinished" in tuning.states or np.isnan(merits).all():
        return np.full(len(merits), np.nan)
    return tuning.search.sign * expected_best(np.nan_to_num(merits, nan=np.nanmin(merits)))


def trials(results: Results, tunings: list[Tuning]) -> Analysis:
    analysis, frames = Analysis("tuning", "Trials"), []
    if not (found := _titled(results, tunings)):
        analysis.notes.append(
            "None of these runs was tuned. To tune a model, add `tune` to its study."
        )
        return analysis
    for one in found:
        tuning, search = one.tuning, one.tuning.search
        numbers = np.arange(1, len(search.trials) + 1)
        outcome = {"trial": numbers, "state": tuning.states, "score": tuning.means}
        outcome |= {"winner": numbers - 1 == tuning.winner, "expected_best": _expected(tuning)}
        settings = pd.DataFrame(search.draws).map(lambda v: v if is_number(v) else spelled(v))
        frame = pd.DataFrame(_about(one) | outcome)
        frames.append(frame.join(settings.rename(columns={k: f"model.{k}" for k in frame})))
        analysis.tables.append(_trials_table(one))
        if not np.isnan(tuning.means).all():
            caption = f"{one.title}: each trial's {search.score} against each setting."
            draw = partial(draw_trials, one.title, tuning)
            analysis.plots.append(Plot(slug("trials", one.title), caption, draw))
    data = analysis.data = pd.concat(frames, ignore_index=True)
    signs = {one.tuning.search.score: one.tuning.search.sign for one in found}
    for (dataset, regime, metric), lines in data.dropna(subset="expected_best").groupby(
        ["dataset", "regime", "metric"], sort=False
    ):
        title = f"{dataset}, {regime}: expected best {metric}"
        analysis.tables.append(_budgets_table(title, lines))
        draw = partial(draw_budgets, f"{dataset}, {regime}", lines, metric, signs[metric])
        analysis.plots.append(Plot(slug("budget", dataset, regime, metric), f"{title}.", draw))
    analysis.notes += [
        "Scores are means over the tuning seeds, on validation rows. * marks the winner.",
        "The expected best is the mean of the best score among that many trials, drawn with "
        "replacement from those that were run (Dodge et al. 2019). It is pessimistic when the "
        "number is close to all the trials. A trial that diverged or has no score counts as the "
        "worst of the others.",
    ]
    return analysis


def _trials_table(one: _Titled) -> Tabular:
    tuning, rows = one.tuning, []
    keys, style = list(tuning.search.space), number_format(tuning.means)
    for n, (drawn, state) in enumerate(zip(tuning.search.draws, tuning.states, strict=True)):
        text, won = f"{tuning.means[n]:{style}}" if state == "scored" else state, n == tuning.winner
        settings = (Cell(spelled(drawn[key])) for key in keys)
        rows.append([Cell(str(n + 1)), *settings, Cell(text, strong=won, mark="*" if won else "")])
    return Tabular(one.title, ["trial", *keys, tuning.search.score], rows)


def _budgets_table(title: str, lines: pd.DataFrame) -> Tabular:
    budgets = sorted({*lines.trials, *(n for n in lines.trial if n & (n - 1) == 0)})
    style, rows = number_format(lines.expected_best), []
    for model, line in lines.groupby("model", sort=False):
        texts = {row.trial: f"{row.expected_best:{style}}" for row in line.itertuples()}
        rows.append([Cell(model), *(Cell(texts.get(n, "")) for n in budgets)])
    return Tabular(title, ["model", *(plural(n, "trial") for n in budgets)], rows)
