"""The entries of a table: each model's mean in each regime, its standing, and its drop."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from disbench.reports.analyses.overview import FINISHED
from disbench.reports.likeness import BASELINE
from disbench.reports.results import Results, ScoreColumn, is_fixed
from disbench.reports.statistics import LEVEL, Estimate, estimate, welch_p
from disbench.store.quotes import QUOTED

FEW_SEEDS = 5
FAR = 10  # times the smaller of two means, or of 1 if that is more


@dataclass
class Entry:
    """The repeats of one model in one regime."""

    finished: int
    planned: int
    diverged: int
    fixed: bool  # an encoder with nothing random in it
    quoted: bool  # a published score, which is neither ranked nor paired
    by_seed: pd.DataFrame
    means: dict[ScoreColumn, Estimate]
    drops: dict[ScoreColumn, Estimate] = field(default_factory=dict)
    standing: dict[ScoreColumn, str] = field(default_factory=dict)  # best, tied or unclear

    def tested(self, score: ScoreColumn) -> Estimate:
        """The mean as a test takes it. Other seeds would give a fixed encoder the same score."""
        return self.means[score]._replace(n=2, error=0.0) if self.fixed else self.means[score]


Entries = dict[int, dict[int, Entry]]  # by regime, then by model


def read_entries(results: Results, scores: list[ScoreColumn]) -> Entries:
    """Of one data set."""
    entries: Entries = {regime: {} for regime in results.titles("regime")}
    for (regime, model), rows in results.rows.groupby(["regime_id", "model_id"]):
        values = results.values.loc[rows.index]
        quoted = rows.kind.iloc[0] == QUOTED
        entries[regime][model] = Entry(
            finished=int(rows.status.isin(FINISHED).sum()),
            planned=0 if quoted else len(rows),
            diverged=int((rows.status == "diverged").sum()),
            fixed=is_fixed(rows),
            quoted=quoted,
            by_seed=values.set_axis(rows.seed),
            means={score: estimate(values[score.column].to_numpy()) for score in scores},
        )
    first = next(iter(entries))
    baseline = entries[first] if results.variants["regime"][first].name == BASELINE else {}
    for regime, everyone in entries.items():
        by_model = {model: entry for model, entry in everyone.items() if not entry.quoted}
        for score in scores:
            _rank(list(by_model.values()), score)
        for model in by_model.keys() & baseline.keys() if regime != first else ():
            change = baseline[model].by_seed - by_model[model].by_seed
            by_model[model].drops = {
                score: estimate(score.sign * change[score.column].to_numpy()) for score in scores
            }
    return entries


def _rank(rivals: list[Entry], score: ScoreColumn) -> None:
    scored = [entry for entry in rivals if entry.means[score].n]
    if len(scored) < 2:
        return
    best, *others = sorted(scored, key=lambda entry: -score.sign * entry.means[score].mean)
    # Not only the next by mean: a lower one with scattered seeds may be the closer rival.
    tied = [e for e in others if not welch_p(best.tested(score), e.tested(score)) < 1 - LEVEL]
    for entry in [best, *tied]:
        # One run that blew up makes the test blind, which is no sign of equal means.
        means = entry.means[score].mean, best.means[score].mean
        far = np.ptp(means) > FAR * max(1, min(map(abs, means)))
        entry.standing[score] = "unclear" if far else "tied" if tied else "best"
