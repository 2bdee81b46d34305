"""What the runs learned besides their weights, such as the exponents of an ISA prior."""

import json
from functools import partial

import pandas as pd

from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.names import slug
from disbench.reports.plots.distributions import draw_ranked_histograms
from disbench.reports.results import Results
from disbench.reports.statistics import estimate
from disbench.store import schema


def learned(results: Results) -> Analysis:
    """Subspaces come in no order, so each run's values are sorted (Stühmer et al., figure 7)."""
    analysis = Analysis("learned", "Learned values")
    stored = dict(results.stored(schema.trainings, "run_id", "learned"))
    records = [
        (dataset, regime, model, run_id, name, rank, value)
        for dataset, regime, part in results.conditions()
        for model, own in part.by("model")
        for run_id in own.rows.run_id
        for name, values in json.loads(stored.get(run_id, "{}")).items()
        for rank, value in enumerate(sorted(v for v in values if v is not None), 1)
    ]
    keys = ["dataset", "regime", "model"]
    analysis.data = pd.DataFrame(records, columns=[*keys, "run_id", "name", "rank", "value"])
    for (dataset, regime, name), rows in analysis.data.groupby([*keys[:2], "name"], sort=False):
        title, style = f"{dataset}, {regime}: {name}", number_format(rows.value)
        ranks, lines = sorted(set(rows["rank"])), []
        for model, own in rows.groupby("model", sort=False):
            found = [estimate(own.value[own["rank"] == rank].to_numpy()) for rank in ranks]
            lines.append([Cell(model), *(Cell(plus_minus(e.mean, e.margin, style)) for e in found)])
        analysis.tables.append(Tabular(title, ["model", *map(str, ranks)], lines))
        draw = partial(draw_ranked_histograms, title, rows, name)
        analysis.plots.append(Plot(slug("learned", title), f"{title}, sorted in each run.", draw))
    analysis.notes.append(
        "Each run's values from the smallest to the largest: mean ± 95% interval over seeds."
        if records
        else "These runs store no learned values. Runs of isa_vae do, if they have "
        "`learn_exponents: true`."
    )
    return analysis
