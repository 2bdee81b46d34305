"""The seeds that each comparison needs to show a given difference."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from disbench.base.errors import plural
from disbench.reports.comparisons import Comparison, compared, with_baseline
from disbench.reports.document import MISSING, Analysis, Cell, Tabular, number_format
from disbench.reports.power import MOST_SEEDS, POWER, seeds_needed, spread_of
from disbench.reports.results import Results
from disbench.reports.statistics import LEVEL

_FIGURES = ("deviation", "seeds", "seeds_ci95_low", "seeds_ci95_high", "seeds_corrected")


def power(
    results: Results, difference: float, baseline: str | None, metrics: Sequence[str]
) -> Analysis:
    analysis, records = Analysis("power", f"Seeds needed to see a difference of {difference:g}"), []
    found = list(_comparisons(results, baseline, metrics))
    if not found:
        analysis.notes.append("This analysis needs two models with scores in the same regime.")
        return analysis
    corrected = (1 - LEVEL) / len(found)
    for each in found:
        figures = [np.nan] * len(_FIGURES)
        if spread := spread_of(each.samples):
            deviation, _, freedom = spread
            seeds = [seeds_needed(difference / d, freedom) for d in (deviation, *spread.interval())]
            figures = [deviation, *seeds, seeds_needed(difference / deviation, freedom, corrected)]
        records.append(
            each.record | {"difference": difference} | dict(zip(_FIGURES, figures, strict=True))
        )
    data = analysis.data = pd.DataFrame(records)
    for (dataset, regime), rows in data.groupby(["dataset", "regime"], sort=False):
        analysis.tables.append(_table(f"{dataset}, {regime}", rows))
    analysis.notes.append(
        "The table gives the seeds that each model needs for the test of --against to detect a "
        f"true difference of {difference:g}, in the score's own units, {POWER:.0%} of the time at "
        "p < 0.05. The spread is the standard deviation of the difference for one seed, "
        "estimated from the runs so far. The range in brackets comes from the spread's 95% "
        f"interval. The corrected number allows for {plural(len(found), 'comparison')}, by "
        "Bonferroni's bound. Scores are assumed to be normally distributed."
    )
    if baseline is None:
        analysis.notes.append(
            "Each model is compared with the one that has the best mean. Use --against to name "
            "another."
        )
    if data.seeds.isna().any():
        analysis.notes.append(
            f"{MISSING} means that there are fewer than two seeds so far, or that their scores do "
            "not vary."
        )
    return analysis


def _comparisons(
    results: Results, baseline: str | None, metrics: Sequence[str]
) -> Iterator[Comparison]:
    for dataset, regime, part, named in with_baseline(results, baseline):
        for score in part.chosen(metrics):
            means = (score.sign * part[score]).groupby(part.rows.model_id).mean().dropna()
            best = means.idxmax() if baseline is None and len(means) else named
            if best is not None:
                yield from compared(dataset, regime, part, score, best)


def _count(seeds: float) -> str:
    return f"over {MOST_SEEDS:,}" if np.isinf(seeds) else f"{seeds:,.0f}"


def _table(title: str, data: pd.DataFrame) -> Tabular:
    rows = []
    for (metric, baseline), found in data.groupby(["metric", "baseline"], sort=False):
        style = number_format(found.deviation)
        rows.append([Cell(f"{metric}, against {baseline}")])
        for row in found.itertuples():
            figures = [MISSING] * 3
            if not np.isnan(row.seeds):
                reach = f"({_count(row.seeds_ci95_low)} to {_count(row.seeds_ci95_high)})"
                needed = f"{_count(row.seeds)} {reach}"
                figures = [f"{row.deviation:{style}}", needed, _count(row.seeds_corrected)]
            rows.append([Cell(text) for text in (row.model, row.test, str(row.n), *figures)])
    return Tabular(title, ["model", "test", "seeds", "spread", "needed", "corrected"], rows)
