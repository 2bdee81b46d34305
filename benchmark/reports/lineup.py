"""Which runs share a column of the summary, and which share a row.

A cell holds only runs that are alike. Cells of one row may differ in a setting that goes with the
column or with the data set, and then the table says so.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from disbench.reports.analyses.overview import COMMON_SETTINGS
from disbench.reports.names import Named, assignments, spelled, titles
from disbench.reports.results import Results
from disbench.spec import RECIPE_PREFIX, Params
from disbench.store import schema
from disbench.store.quotes import QUOTED

_Cell = tuple[int, int]  # a column's position, and a model's id


class Column(NamedTuple):
    study: str  # empty unless several stand side by side
    dataset: str
    regime: str
    results: Results

    @property
    def names(self) -> tuple[str, str, str]:
        return self.study, self.dataset, self.regime


class Lineup(NamedTuple):
    rows: dict[str, dict[int, int]]  # by title, then by column: the model's id
    untitled: dict[_Cell, Params]  # the settings that go with its column or its data set
    shared: dict[str, list[str]]  # by setting, where columns differ: each one's value

    def own(self, n: int, i: int) -> str:
        """A cell's untitled settings, but for those that it shares with its column."""
        usual = {f"{key}={values[n]}" for key, values in self.shared.items()}
        return " ".join(text for text in assignments(self.untitled[n, i]) if text not in usual)


def columns_of(results: Results, studies: Sequence[str], current: bool) -> list[Column]:
    """Several studies get columns of their own. Quoted scores go wherever they apply."""
    rows, members = results.rows, defaultdict(set)
    quoted = rows.kind == QUOTED
    for study, run_id, now in results.stored(schema.study_runs, "study", "run_id", "current"):
        members[study, bool(now)].add(run_id)
    masks = {}
    for study in studies:
        earlier = rows.run_id.isin(members[study, False])
        earlier &= rows.kind == "external" if current else rows.status != "planned"
        if (mask := ~quoted & (earlier | rows.run_id.isin(members[study, True]))).any():
            masks[study] = mask
    if len(masks) < 2:
        return [Column("", *condition) for condition in results.conditions()]
    conditions, columns = list(results.conditions()), []
    for study, mask in masks.items():
        for dataset, regime, part in conditions:
            if mask[index := part.rows.index].any():
                columns.append(
                    Column(study, dataset, regime, part.take(index[(mask | quoted)[index]]))
                )
    return columns + [Column(QUOTED, *c) for c in conditions if quoted[c[2].rows.index].all()]


def line_up(columns: Sequence[Column]) -> Lineup:
    """The rows of all but quoted models."""
    # A pretrained model's revision names its weights, whatever the data, and so is a setting here.
    whole = {
        (n, i): model._replace(pinned=True) if model.name == "pretrained" else model
        for n, column in enumerate(columns)
        for i, model in column.results.at_hand("model").items()
        if model.kind != QUOTED
    }
    shared, models, families = _of_columns(whole), {}, defaultdict(list)
    for (n, i), model in whole.items():
        keys = [k for k, v in shared.items() if n in v and model.params.get(k) == v[n]]
        models[n, i] = model.without(*keys) if model.kind == "method" else model
        families[model.without("version").lineage, model.shown, model.kind].append((n, i))
    for cells in families.values():
        keys = _of_data([(columns[n].dataset, models[n, i].settings) for n, i in cells])
        models |= {cell: models[cell].without(*keys) for cell in cells}
    untitled = {
        cell: {key: v for key, v in whole[cell].params.items() if key not in model.params}
        for cell, model in models.items()
    }
    ordered = sorted(models, key=lambda cell: cell[1])
    rows: dict[str, dict[int, int]] = defaultdict(dict)
    for (n, i), title in zip(ordered, titles([models[cell] for cell in ordered]), strict=True):
        rows[title][n] = i
    shown = {
        key: [
            "" if n not in values else "the default" if values[n] is None else spelled(values[n])
            for n in range(len(columns))
        ]
        for key, values in shared.items()
    }
    return Lineup(
        {title: dict(sorted(ids.items())) for title, ids in rows.items()}, untitled, shown
    )


def _of_columns(models: dict[_Cell, Named]) -> dict[str, dict[int, object]]:
    """The settings of training that all models of a column share, where the columns differ."""
    trained = {c: m.params for c, m in models.items() if m.kind == "method" and m.params["steps"]}
    found = {}
    for key in sorted({key for params in trained.values() for key in params}):
        if key in {*COMMON_SETTINGS, "likelihood"} or key.startswith(RECIPE_PREFIX):
            values = {n: params.get(key) for (n, _), params in trained.items()}
            even = all(params.get(key) == values[n] for (n, _), params in trained.items())
            if even and len(set(map(repr, values.values()))) > 1:
                found[key] = values
    return found


def _of_data(family: list[tuple[str, Params]]) -> list[str]:
    """The settings of which a model has one value on each data set, but not the same on all."""
    found, datasets = [], {dataset for dataset, _ in family}
    for key in {key for _, settings in family for key in settings}:
        pairs = {(dataset, repr(settings.get(key))) for dataset, settings in family}
        if len(pairs) == len(datasets) and len({value for _, value in pairs}) > 1:
            found.append(key)
    return found
