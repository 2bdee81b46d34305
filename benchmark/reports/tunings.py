"""The searches behind a report's runs, and their winners as one model across data and regimes."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from disbench.reports.names import TUNED, Named, spelled, trial_mark
from disbench.reports.reading import Filters, many, read_results
from disbench.reports.results import Results
from disbench.spec import Params, Search
from disbench.store.searches import StoredSearch, read_searches


@dataclass(frozen=True, eq=False)
class Tuning:
    """One search, with what its trials scored."""

    search: Search
    validation: str
    dataset_id: int
    regime_id: int
    model: Named  # with distributions in place of the tuned settings
    means: np.ndarray  # [trials], NaN for one that has none
    states: list[str]  # of each trial: scored, diverged, no score or unfinished
    winner: int | None
    finals: frozenset[str]
    replaced: bool  # its study has since searched the same model, data and regime otherwise

    @property
    def budget(self) -> Params:
        return {
            "tune.trials": len(self.search.trials),
            "tune.seeds": max(map(len, self.search.trials)),
            "tune.metric": self.search.score,
            "tune.validation": self.validation,
        }

    def rows_in(self, results: Results) -> pd.DataFrame:
        return results.rows[results.rows.run_id.isin(self.finals)]


def read_tunings(results: Results, filters: Filters) -> list[Tuning]:
    """Those of the selected studies, data sets, regimes and models, oldest first."""
    with results.database.reading() as connection:
        stored = read_searches(connection)
    stored = [one for one in stored if one.study in (many(filters.study) or [one.study])]
    if not stored or filters.split == "validation":
        return []
    wanted = replace(filters, where=None, step=None, split="validation")
    trials = read_results(results.database, wanted)
    index = dict(zip(trials.rows.run_id, trials.rows.index, strict=True))
    stored = [one for one in stored if index.keys() >= set(one.search.run_ids)]

    def place(one: StoredSearch) -> tuple:
        row = trials.rows.loc[index[one.search.run_ids[0]]]
        return one.study, row.dataset_id, row.regime_id, row.model

    latest, by_id = {place(one): one.file for one in stored}, defaultdict(list)
    for one in stored:
        by_id[one.search.id].append(one)
    return [
        _tuning(trials, index, same, all(one.file < latest[place(one)] for one in same))
        for same in by_id.values()
    ]


def _tuning(
    trials: Results, index: dict[str, int], same: list[StoredSearch], replaced: bool
) -> Tuning:
    search, chosen = same[0].search, same[0].winner
    rows = trials.rows.loc[[index[run_id] for run_id in search.run_ids]]
    key = search.estimator.key, search.score
    columns = [s.column for s in trials.outputs if (s.estimator.key, s.stored_as) == key]
    values = trials.values.loc[rows.index, columns].mean(axis=1).set_axis(rows.run_id).dropna()
    skipped = trials.remarks[trials.remarks.column.isin(columns)].query("kind == 'skipped'")
    lost = {"diverged": rows.status == "diverged", "no score": rows.index.isin(skipped.row)}
    means, states = np.array(search.means(values.to_dict()), float), []
    for run_ids, mean in zip(search.trials, means, strict=True):
        causes = (cause for cause, hit in lost.items() if rows.run_id[hit].isin(run_ids).any())
        states.append(next(causes, "unfinished" if np.isnan(mean) else "scored"))
    winner = [run_ids[0] for run_ids in search.trials].index(chosen.id) if chosen else None
    row = trials.rows.loc[index[search.trials[winner or 0][0]]]
    model = trials.variants["model"][row.model_id]
    ranges = {key: f"{k}{spelled(v)}" for key, one in search.space.items() for k, v in one.items()}
    mark = " ".join([*model.mark.replace(trial_mark(row.validation), "").split(), TUNED])
    model = model._replace(params=model.params | ranges, mark=mark)
    finals = frozenset(run.id for one in same for run in one.finals)
    place = row.validation, row.dataset_id, row.regime_id
    return Tuning(search, *place, model, means, states, winner, finals, replaced)


def winners_alone(results: Results, tunings: list[Tuning], joined: bool = True) -> Results:
    """Without the winners of replaced searches, unless a study asks for those runs now.

    If `joined`, a model's winners count as one model, whose settings are its ranges and budget.
    """
    if not tunings:
        return results
    rows, by_run = results.rows, defaultdict(list)
    for tuning in (tuning for tuning in tunings if not tuning.replaced):
        for run_id in tuning.finals:
            by_run[run_id].append(tuning)
    former = {i for tuning in tunings if tuning.replaced for i in tuning.finals} - by_run.keys()
    results = results.take(rows.index[~rows.run_id.isin(former) | rows.current])
    if not joined:
        return results
    rows, models, ids = results.rows.copy(), list(results.variants["model"]), {}
    for row, run_id in rows.run_id[rows.run_id.isin(by_run)].items():
        first, budgets = by_run[run_id][0], [tuning.budget for tuning in by_run[run_id]]
        # Several searches may have found the same setting.
        found = {key: list(dict.fromkeys(one[key] for one in budgets)) for key in first.budget}
        budget = {key: v[0] if len(v) == 1 else v for key, v in found.items()}
        model = first.model._replace(params=first.model.params | budget)
        if (key := (model.likeness, model.label)) not in ids:
            ids[key] = len(models)
            models.append(model)
        rows.loc[row, "model_id"] = ids[key]
    first_of = {m.name: n for n, m in reversed(list(enumerate(models)))}
    order = sorted(range(len(models)), key=lambda n: first_of[models[n].name])
    rows["model_id"] = np.argsort(order)[rows.model_id]
    variants = results.variants | {"model": [models[n] for n in order]}
    return replace(results, rows=rows, variants=variants)
