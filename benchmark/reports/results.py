"""The runs that a report is about, and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sqlalchemy import Row, Table, select

from disbench.base.errors import UsageError, suggest
from disbench.departures import VARIANT, Departure, of_score, variants
from disbench.reports.names import KINDS, OLD, Named, assignments, differences, split_list, titles
from disbench.spec import WITNESS_KEY, Estimator, to_json
from disbench.store.database import Database

IDENTITY = ("study", "run_id", *KINDS, "seed", "step", "split")
_BATCH = 500  # SQLite limits the parameters of a query
_ADDED = (*(f"{kind}_label" for kind in KINDS), "current_code")


@dataclass(frozen=True, eq=False)
class ScoreColumn:
    """One output of one estimator. `name` tells it from the other scores at hand."""

    column: int
    name: str
    metric: str
    estimator: Estimator
    sign: int  # 1 if higher is better, else -1
    headline: bool
    old: bool  # a later version of its metric has been used
    stored_as: str  # its name in the table `scores`

    @property
    def departures(self) -> tuple[Departure, ...]:
        users = "+" in self.estimator.version
        return () if users else of_score(self.metric, self.estimator.params)

    def marked(self, text: str) -> str:
        ours = VARIANT if variants(self.departures) else ""
        return " ".join(filter(None, [text, OLD if self.old else "", ours]))

    @property
    def settings(self) -> Named:
        return Named(self.metric, self.estimator.params | {"version": self.estimator.version})

    @property
    def direction(self) -> str:
        return "higher" if self.sign > 0 else "lower"

    @property
    def described(self) -> str:
        return f"{self.name} ({self.direction} is better)"

    def answers_to(self, text: str) -> bool:
        """`text` is a metric or one part of it, with or without settings: irs[quantile=0.9]."""
        name, _, settings = text.partition("[")
        own = set(assignments(self.settings.params))
        return text == self.name or (
            name in (self.metric, self.estimator.name)
            and own.issuperset(split_list(settings.removesuffix("]")))
        )


@dataclass(frozen=True)
class Results:
    """`rows` and `values` share an index, with an entry for each run at one step and split.

    `rows` has the `IDENTITY` columns, `kind`, `random`, `status`, `seconds`, `current_code`,
    `method` (the model's title without settings), and for each of the `KINDS` a column such as
    `model_id`: a position in `variants[kind]`. Rows that share all three are alike, and only they
    are ever averaged.
    """

    database: Database
    rows: pd.DataFrame
    values: pd.DataFrame  # a column for each of `outputs`
    remarks: pd.DataFrame  # row, column, kind (skipped or warning), text
    variants: dict[str, list[Named]]
    outputs: list[ScoreColumn]
    study_notes: dict[str, str]
    methods: list[str]  # of the whole database, so that no filter changes a model's colour
    renamed: dict[int, str] = field(default_factory=dict)  # a user's names for scores, by column
    foreign: frozenset[str] = frozenset()  # keys of the estimators that only other studies ask for
    quotes: pd.DataFrame = field(default_factory=pd.DataFrame)  # only `quoted.beside` reads them

    def __getitem__(self, score: ScoreColumn) -> pd.Series:
        return self.values[score.column]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: pd.Index) -> Self:
        remarks = self.remarks[self.remarks.row.isin(index)]
        return replace(
            self, rows=self.rows.loc[index], values=self.values.loc[index], remarks=remarks
        )

    def by_training(self) -> Self:
        """External runs of one setting and seed are scorings of one model, and count as one."""
        keys = [*(f"{kind}_id" for kind in KINDS), "seed", "step", "split", "status"]
        if not (again := self.rows.duplicated(keys)).any():
            return self
        means = self.values.groupby([self.rows[key] for key in keys]).transform("mean")
        groups = self.rows.groupby(keys)
        scored_as = groups.ngroup().map(dict(enumerate(groups.run_id.agg(tuple))))
        rows = self.rows.assign(scorings=scored_as.map(len), scored_as=scored_as)
        return replace(self, rows=rows, values=means).take(rows.index[~again])

    def without_foreign(self, names: Sequence[str]) -> Self:
        """A run of two studies has the scores of both. The other's stay only where named."""
        others = [score for score in self.scores if score.estimator.key in self.foreign]
        if not others or "all" in names:
            return self
        own = [score for score in self.scores if score not in others]
        lacking = [name for name in names if not any(score.answers_to(name) for score in own)]
        hidden = [score.column for score in others if not any(map(score.answers_to, lacking))]
        values = self.values.copy()
        values[hidden] = np.nan
        return replace(self, values=values, remarks=self.remarks[~self.remarks.column.isin(hidden)])

    def at_hand(self, kind: str) -> dict[int, Named]:
        """By id, in the order of tables."""
        ids = sorted(self.rows[f"{kind}_id"].unique().tolist())
        return {i: self.variants[kind][i] for i in ids}

    def titles(self, kind: str) -> dict[int, str]:
        found = self.at_hand(kind)
        return dict(zip(found, titles(list(found.values())), strict=True))

    def title_column(self, kind: str) -> pd.Series:
        return self.rows[f"{kind}_id"].map(self.titles(kind))

    def answering(self, kind: str, text: str) -> list[int]:
        """The ids whose title it is, or whose name or label, with any `key=value` words."""
        found = self.titles(kind).items()
        return [i for i, title in found if title == text or self.variants[kind][i].answers_to(text)]

    def lineages(self) -> pd.Series:
        """For each row, what to call all the settings of that version of its model."""
        lineages = {i: repr(model.lineage) for i, model in self.at_hand("model").items()}
        keys = self.rows.model_id.map(lineages)
        return keys.map(self.rows.method.groupby(keys).unique().map(" / ".join))

    def pooled(self, title: str) -> str:
        """The title of something that takes all these runs together."""
        among = [] if self.rows.current_code.all() else ["old versions"]
        if any(model.is_variant for model in self.at_hand("model").values()):
            among.append("disbench variants")
        return f"{title}, {' and '.join(among)} included" if among else title

    def by(self, kind: str) -> Iterator[tuple[str, Self]]:
        """The results of each data set, regime or model with its settings, and its title."""
        groups = self.rows.groupby(f"{kind}_id").groups
        for key, title in self.titles(kind).items():
            yield title, self.take(groups[key])

    def conditions(self) -> Iterator[tuple[str, str, Self]]:
        """(data set, regime, results). Within one of these, models compete."""
        for dataset, on_dataset in self.by("dataset"):
            for regime, part in on_dataset.by("regime"):
                yield dataset, regime, part

    def stored(self, table: Table, *columns: str) -> list[Row]:
        """These columns of a table's rows about the runs at hand, with all their scorings."""
        ids = self.rows.get("scored_as", self.rows.run_id).explode().unique().tolist()
        found: list[Row] = []
        with self.database.reading() as connection:
            for start in range(0, len(ids), _BATCH):
                own = table.c.run_id.in_(ids[start : start + _BATCH])
                found += connection.execute(select(*(table.c[c] for c in columns)).where(own)).all()
        return found

    # Scores

    @cached_property
    def scores(self) -> list[ScoreColumn]:
        """Those that some row has, or has skipped. A name has settings only where they differ."""
        present = {*np.flatnonzero(self.values.notna().any()), *self.remarks.column.unique()}
        found = [score for score in self.outputs if score.column in present]
        return [
            replace(score, name=score.marked(self.renamed.get(score.column, name)))
            for score, name in zip(found, _score_names(found), strict=True)
        ]

    @cached_property
    def score_columns(self) -> dict[str, ScoreColumn]:
        """By their names in `wide`, which have no marks."""
        return dict(zip(_score_names(self.scores), self.scores, strict=True))

    def chosen(self, names: Sequence[str]) -> list[ScoreColumn]:
        """The scores that `names` ask for: none means each metric's headline, and `all` all."""
        if not names:
            return [score for score in self.scores if score.headline]
        return list(
            dict.fromkeys(s for n in names for s in self.scores if n == "all" or s.answers_to(n))
        )

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if not self.chosen([name]):
                known = [score.name for score in self.scores]
                raise UsageError(f"these runs have no score '{name}'. {suggest(name, known)}")

    def one(self, name: str) -> ScoreColumn | None:
        """The single score that `name` means. A metric's bare name means its headline."""
        found = self.chosen([name])
        found = [s for s in found if s.name == name] or [s for s in found if s.headline] or found
        if len(found) > 1:
            options = ", ".join(f"'{score.name}'" for score in found)
            raise UsageError(
                f"'{name}' has several settings or versions here. Name one of: {options}."
            )
        return found[0] if found else None

    def default_score(self) -> ScoreColumn | None:
        """What runs are judged on when no score is named: MIG, or else the one that most have."""
        scored = [score for score in self.chosen([]) if self[score].notna().any()]
        return min(scored, key=lambda s: (s.metric != "mig", s.old, -self[s].count()), default=None)

    # Settings

    @cached_property
    def setting_columns(self) -> dict[str, tuple[str, str]]:
        """Column name -> (kind, key). A model's settings go bare, unless that name is taken."""
        taken = {*IDENTITY, *_ADDED, *(score.metric for score in self.outputs)}
        return {
            key if kind == "model" and key not in taken else f"{kind}.{key}": (kind, key)
            for kind in reversed(KINDS)
            for variant in self.at_hand(kind).values()
            for key in variant.params
            if key != WITNESS_KEY
        }

    def find_setting(self, name: str) -> str | None:
        """The column that `name` means, which may leave out a prefix such as `regime.`."""
        if name in self.setting_columns:
            return name
        found = [c for c, (k, key) in self.setting_columns.items() if name in (key, f"{k}.{key}")]
        if len(found) > 1:
            raise UsageError(f"'{name}' could be {' or '.join(found)}. Name one.")
        return found[0] if found else None

    def setting(self, column: str) -> pd.Series:
        """Each row's value as stored, or None. `seed` and `step` count as settings."""
        if column in ("seed", "step"):
            return self.rows[column].astype(object)
        kind, key = self.setting_columns[column]
        values: list[Any] = [variant.params.get(key) for variant in self.variants[kind]]
        by_id = pd.Series(values, dtype=object)
        return by_id.take(self.rows[f"{kind}_id"]).set_axis(self.rows.index)

    def _plain_setting(self, column: str) -> pd.Series:
        kind, key = self.setting_columns[column]
        values = {i: variant.params.get(key) for i, variant in self.at_hand(kind).items()}
        by_row = _plain(pd.Series(values, dtype=object)).loc[self.rows[f"{kind}_id"]]
        return by_row.set_axis(self.rows.index)

    def wide(self) -> pd.DataFrame:
        """The table of `load_results`."""
        rows = self.rows
        columns = {name: rows[name].infer_objects() for name in IDENTITY}
        columns |= {name: self._plain_setting(name) for name in self.setting_columns}
        columns |= {name: self[score] for name, score in self.score_columns.items()}
        columns |= {f"{kind}_label": self.title_column(kind) for kind in KINDS}
        return pd.DataFrame(columns | {"current_code": rows.current_code}).reset_index(drop=True)


def is_fixed(rows: pd.DataFrame) -> bool:
    """Whether one model's rows are the only run of an encoder that is known not to be random."""
    return rows.status.tolist() == ["trained"] and rows.random.tolist() == [False]


def _score_names(scores: list[ScoreColumn]) -> list[str]:
    found = zip(scores, differences([score.settings for score in scores]), strict=True)
    return [f"{s.metric}[{','.join(apart)}]" if apart else s.metric for s, apart in found]


def _plain(values: pd.Series) -> pd.Series:
    """One type for the column. Lists and mixed types become JSON, which can be grouped by."""
    kinds = {type(value) for value in values.dropna()}
    if kinds <= {int, float}:
        return pd.to_numeric(values)
    if kinds in ({str}, {bool}):
        return values.infer_objects()
    return values.map(lambda v: v if v is None or isinstance(v, str) else to_json(v))
