"""The list of runs: a row for each, with its scores, when it finished and what it took."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
from sqlalchemy import select

from disbench.base.errors import UsageError, plural, suggest
from disbench.base.text import duration
from disbench.reports.analyses.overview import our_variants, unlike_sharpness
from disbench.reports.conditions import called, narrowed, require
from disbench.reports.document import MISSING, number_format, plus_minus
from disbench.reports.names import KINDS, OLD, spelled
from disbench.reports.results import Results, ScoreColumn
from disbench.store import schema
from disbench.store.database import Database

FACTS = ("status", "finished", "seconds", "bytes")
_HEADINGS = {"run_id": "run", "finished": "finished (UTC)", "seconds": "time", "bytes": "size"}
_HEADINGS |= {f"{kind}_label": kind for kind in KINDS}


def trial_ids(database: Database, studies: Sequence[str] = ()) -> set[str]:
    """Of these studies, or of all."""
    runs, members = schema.runs, schema.study_runs
    query = select(runs.c.run_id, members.c.study).outerjoin(members)
    with database.reading() as connection:
        found = connection.execute(query.where(runs.c.validation.is_not(None)))
        return {run_id for run_id, study in found if not studies or study in studies}


@dataclass(frozen=True, eq=False)
class RunList:
    results: Results
    facts: pd.DataFrame  # the seed and the `FACTS`, of these rows and perhaps of others

    @classmethod
    def of(cls, results: Results) -> Self:
        """In the order of a report's tables, with what the database holds."""
        rows = results.rows.sort_values([*(f"{kind}_id" for kind in KINDS), "seed"])
        ended = dict(map(tuple, results.stored(schema.trainings, "run_id", "finished_at")))
        facts = rows[["seed", "status", "seconds"]].assign(
            finished=pd.to_datetime(rows.run_id.map(ended), format="ISO8601", utc=True),
            bytes=0,
        )
        return cls(results.take(rows.index), facts)

    def take(self, index: pd.Index) -> Self:
        return replace(self, results=self.results.take(index))

    def named(self, names: Mapping[str, list[str]]) -> Self:
        """As `--study`, `--dataset`, `--regime` and `--model` choose, by those keys."""
        results, rows = self.results, self.results.rows
        if studies := names["study"]:
            require("study", studies, list(results.study_notes))
            members = results.stored(schema.study_runs, "study", "run_id")
            rows = rows[rows.run_id.isin([i for study, i in members if study in studies])]
        for kind in KINDS:
            rows = called(rows, results.variants[kind], kind, names[kind])
        return self.take(rows.index)

    def where(self, conditions: Sequence[str]) -> Self:
        return replace(self, results=narrowed(self.results, conditions, self.facts))

    def find(self, name: str) -> str | None:
        """The column of `frame` that a name means: `sigma` for `regime.sigma`."""
        if name in self.frame:
            return name
        score = self.results.one(name)
        named = (column for column, own in self.scores.items() if own is score)
        return next(named, None) or self.results.find_setting(name)

    def sorted(self, names: Sequence[str], reverse: bool = False) -> Self:
        """Scores from the best, and all else from the lowest. Rows without a value come last."""
        index = self.results.rows.index
        index = index[::-1] if reverse and not names else index
        for name in reversed(names):
            if (column := self.find(name)) is None:
                raise UsageError(f"cannot sort by '{name}'. {suggest(name, self.frame)}")
            by_id = column.endswith("_label") and column.removesuffix("_label") in KINDS
            values = self.results.rows[column[:-5] + "id"] if by_id else self.frame[column]
            ascending = self.rises(column) != reverse
            index = values[index].sort_values(ascending=ascending, kind="stable").index
        return self.take(index)

    def rises(self, column: str) -> bool:
        """Whether it sorts from the lowest."""
        return column not in self.scores or self.scores[column].sign < 0

    def columns(self, metrics: Sequence[str], more: Sequence[str]) -> list[str]:
        """Those worth showing: what tells the runs apart, `more`, and the scores of `metrics`."""
        frame, chosen = self.frame, self.results.chosen(metrics)
        apart = [c for c in ("dataset_label", "regime_label") if frame[c].nunique() > 1]
        first = ["run_id", *apart, "model_label", "seed"]
        first += ["status"] if (frame.status != "trained").any() else []
        scores = [column for column, score in self.scores.items() if score in chosen]
        asked = [c for c in map(self.find, more) if c and c not in (*KINDS, *FACTS[1:])]
        return list(dict.fromkeys([*first, *asked, *scores, *FACTS[1:]]))

    @cached_property
    def scores(self) -> dict[str, ScoreColumn]:
        """By their columns in `frame`."""
        named = self.results.score_columns.items()
        return {f"score.{name}" if name in FACTS else name: score for name, score in named}

    @property
    def settings(self) -> list[str]:
        """Their columns in `frame`."""
        return [f"model.{name}" if name in FACTS else name for name in self.results.setting_columns]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The table of `disbench.runs`, with the index of the rows."""
        index, settings = self.results.rows.index, self.results.setting_columns
        taken = {name: f"{'model' if name in settings else 'score'}.{name}" for name in FACTS}
        wide = self.results.wide().set_axis(index).rename(columns=taken)
        return wide.join(self.facts[list(FACTS)])

    def heading(self, name: str) -> str:
        """A score's has its marks."""
        return self.scores[name].name if name in self.scores else _HEADINGS.get(name, name)

    def described(self, name: str) -> str:
        """With which way is better, or the unit."""
        if name in self.scores:
            return self.scores[name].described
        return name if name in ("seconds", "bytes") else self.heading(name)

    def texts(self, name: str, index: pd.Index) -> list[str]:
        """These rows of a column, as they are printed."""
        from rich.filesize import decimal

        values = self.frame[name]
        if name in self.scores:
            style = number_format([values.abs().max()])
            return [plus_minus(value, float("nan"), style) for value in values[index]]
        writers: dict[str, Any] = {"seconds": duration, "bytes": decimal}
        write = "{:%Y-%m-%d %H:%M}".format if name == "finished" else writers.get(name, spelled)
        return [MISSING if pd.isna(value) else write(value) for value in values[index].tolist()]

    def shared(self) -> list[str]:
        """The data set and the regime, where all the runs have the same."""
        titles = (set(self.results.titles(kind).values()) for kind in ("dataset", "regime"))
        return [found.pop() for found in titles if len(found) == 1]

    def left_out(self, studies: Sequence[str]) -> list[str]:
        """Notes on tuning trials and quoted scores, which are never in a list with other runs."""
        if self.results.rows.validation.notna().any():
            return [
                "These are tuning trials, scored on validation rows. Do not report them as results."
            ]
        notes = []
        if trials := len(trial_ids(self.results.database, studies)):
            count = plural(trials, "run")
            notes.append(f"Left out: {count} of tuning trials. The split validation has them.")
        if len(self.results.quotes):
            notes.append(
                "Quoted scores are left out, because they are not runs. `bench report` shows them."
            )
        return notes

    def notes(self, columns: Iterable[str]) -> list[str]:
        """What the marks of these runs and columns mean, and what keeps them from comparing."""
        results, notes = self.results, []
        scores = [self.scores[column] for column in columns if column in self.scores]
        old = [score.name for score in scores if score.old]
        if runs := int((~results.rows.current_code).sum()):
            old.insert(0, plural(runs, "run"))
        if old:
            notes.append(f"{OLD} marks an earlier version of code or weights: {', '.join(old)}.")
        return notes + our_variants(results, scores) + unlike_sharpness(results, scores)
