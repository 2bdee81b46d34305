"""Each model's difference from a baseline."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import UsageError, listed, suggest
from disbench.reports.analyses.tuning import uneven_tuning
from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.names import slug
from disbench.reports.plots.comparisons import draw_differences
from disbench.reports.results import Results, ScoreColumn, is_fixed
from disbench.reports.statistics import LEVEL, Difference, holm, one_sample, two_samples
from disbench.reports.tunings import Tuning

_TESTS = {
    "paired": "paired: a t-test on the differences between runs with the same seed.",
    "Welch": "Welch: an unpaired test, since the seeds differ or the runs were trained elsewhere.",
    "fixed": "fixed: one side has nothing random in it, so only the other's seeds vary.",
}


def against(
    results: Results, baseline: str, metrics: Sequence[str], tunings: Sequence[Tuning] = ()
) -> Analysis:
    analysis, records = Analysis("against", f"Differences from {baseline}"), []
    if not any(_matching(part, baseline) for _, _, part in results.conditions()):
        known = list(results.titles("model").values())
        raise UsageError(f"these runs have no model '{baseline}'. {suggest(baseline, known)}")
    for dataset, regime, part in results.conditions():
        titles, found = part.titles("model"), _matching(part, baseline)
        if len(found) > 1:
            options = listed([f"'{titles[i]}'" for i in found])
            raise UsageError(f"'{baseline}' has several settings here. Name one of: {options}.")
        if not found:
            analysis.notes.append(f"{dataset}, {regime} has no runs of {baseline}.")
            continue
        for model in (i for i in titles if i != found[0]):
            remark = uneven_tuning(part, tunings, model, found[0])
            if remark and remark not in analysis.notes:
                analysis.notes.append(remark)
        for score in part.chosen(metrics):
            for model in (i for i in titles if i != found[0]):
                test, difference = _compare(part, score, model, found[0])
                if difference.n:
                    records.append(
                        {"dataset": dataset, "regime": regime, "model": titles[model]}
                        | {"baseline": titles[found[0]], "metric": score.name}
                        | {"better": score.direction, "test": test, "n": difference.n}
                        | {"difference": difference.mean}
                        | {"ci95_low": difference.mean - difference.margin}
                        | {"ci95_high": difference.mean + difference.margin, "p": difference.p}
                    )
    if not records:
        analysis.notes.append("No other model has a score to compare.")
        return analysis
    data = analysis.data = pd.DataFrame(records)
    data["p_holm"] = holm(data.p.to_numpy())
    for (dataset, regime), rows in data.groupby(["dataset", "regime"], sort=False):
        title = f"{dataset}, {regime}"
        analysis.tables.append(_table(title, rows))
        caption = f"{title}. Bars are 95% intervals, and a filled dot has a corrected p under 0.05."
        draw = partial(draw_differences, title, rows)
        analysis.plots.append(Plot(slug("against", title), caption, draw))
    analysis.notes += [
        "The model's mean minus the baseline's ± its 95% t interval, which is not corrected. "
        f"p is corrected by Holm's method for all {data.p.count()} comparisons. * p < 0.05.",
        *(text for test, text in _TESTS.items() if (data.test == test).any()),
    ]
    if data.p.isna().any():
        analysis.notes.append("A single run that may be random gives no interval and no p.")
    return analysis


def _matching(results: Results, baseline: str) -> list[int]:
    """A whole title wins over a name."""
    exact = [i for i, title in results.titles("model").items() if title == baseline]
    return exact or results.answering("model", baseline)


def _compare(
    results: Results, score: ScoreColumn, model: int, baseline: int
) -> tuple[str, Difference]:
    sides, fixed, external = [], [], False
    for i in model, baseline:
        rows = results.rows[results.rows.model_id == i]
        sides.append(results[score][rows.index].set_axis(rows.seed).dropna())
        external |= bool((rows.kind == "external").any())
        fixed.append(is_fixed(rows))
    ours, theirs = sides
    if any(fixed) and len(ours) and len(theirs):
        return "fixed", one_sample(ours.to_numpy() - theirs.to_numpy())
    if not external and set(ours.index) == set(theirs.index):
        return "paired", one_sample((ours - theirs).to_numpy())
    return "Welch", two_samples(ours.to_numpy(), theirs.to_numpy())


def _table(title: str, data: pd.DataFrame) -> Tabular:
    rows = []
    for (metric, better), found in data.groupby(["metric", "better"], sort=False):
        style = number_format(found.difference)
        rows.append([Cell(f"{metric} ({better} is better)")])
        for row in found.itertuples():
            clear = row.p_holm < 1 - LEVEL
            text = plus_minus(row.difference, row.ci95_high - row.difference, style)
            p = "" if np.isnan(row.p_holm) else f"{row.p_holm:.3f}".replace("0.000", "< 0.001")
            difference = Cell(text, strong=clear, mark="*" if clear else "")
            rows.append([Cell(row.model), difference, Cell(p), Cell(str(row.n)), Cell(row.test)])
    return Tabular(title, ["model", "difference", "p", "seeds", "test"], rows)
