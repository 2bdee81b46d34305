"""Each model's difference from a baseline."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import plural
from disbench.reports.analyses.tuning import uneven_tuning
from disbench.reports.comparisons import compared, with_baseline
from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.names import slug
from disbench.reports.plots.comparisons import draw_differences
from disbench.reports.results import Results
from disbench.reports.statistics import LEVEL, holm, one_sample, two_samples
from disbench.reports.tunings import Tuning

_TESTS = {
    "paired": "paired: a t-test on the differences between runs with the same seed.",
    "Welch": "Welch: an unpaired test, since the seeds differ or the runs were trained elsewhere.",
    "fixed": "fixed: one of the two models has nothing random in it, so only the other's seeds "
    "vary.",
}


def against(
    results: Results, baseline: str, metrics: Sequence[str], tunings: Sequence[Tuning] = ()
) -> Analysis:
    analysis, records = Analysis("against", f"Differences from {baseline}"), []
    for dataset, regime, part, found in with_baseline(results, baseline):
        if found is None:
            analysis.notes.append(f"{dataset}, {regime} has no runs of {baseline}.")
            continue
        for model in (i for i in part.titles("model") if i != found):
            remark = uneven_tuning(part, tunings, model, found)
            if remark and remark not in analysis.notes:
                analysis.notes.append(remark)
        for score in part.chosen(metrics):
            for record, samples in compared(dataset, regime, part, score, found):
                paired = len(samples) == 1
                _, mean, margin, p = one_sample(*samples) if paired else two_samples(*samples)
                interval = {"ci95_low": mean - margin, "ci95_high": mean + margin}
                records.append(record | {"difference": mean, **interval, "p": p})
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
        "Each entry is the model's mean minus the baseline's, ± a 95% t interval. The p-value is "
        f"corrected by Holm's method for {plural(data.p.count(), 'comparison')}, and the interval "
        "is not. * marks p < 0.05.",
        *(text for test, text in _TESTS.items() if (data.test == test).any()),
    ]
    if data.p.isna().any():
        analysis.notes.append(
            "A model with a single run has no interval and no p-value, unless it is known to be "
            "deterministic."
        )
    return analysis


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
