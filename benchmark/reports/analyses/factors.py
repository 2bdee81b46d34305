"""Each factor's score, and whether a regime harmed the factors that it tied, and only those."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import listed
from disbench.reports.document import Analysis, Cell, Plot, Tabular, number_format, plus_minus
from disbench.reports.entries import FEW_SEEDS, read_entries
from disbench.reports.factors import Tie, read_factors, read_ties, tied_factors
from disbench.reports.likeness import BASELINE
from disbench.reports.names import slug
from disbench.reports.plots.factors import draw_drops, draw_factor_scores
from disbench.reports.plots.style import MOST_SETTINGS
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import Estimate

CONTRAST = "tied minus others"
_MARK = " (tied)"
_NONE = Estimate(0, np.nan, np.nan, np.nan)
_OF_MEANS = "mean", "ci95_high", "n"


def per_factor(results: Results, metrics: Sequence[str]) -> Analysis:
    analysis, records = Analysis("factors", "Scores by factor"), []
    values, ties = read_factors(results), read_ties(results)
    able = [score for score in results.scores if score.column in values]
    firsts = {score.estimator.key: score for score in reversed(able)}.values()
    scores = [s for s in able if s in (results.chosen(metrics) if metrics else firsts)]
    by_row = {score: values[score.column].dropna() for score in scores}
    for dataset, part in results.by("dataset"):
        dataset_id, regimes = part.rows.dataset_id.iloc[0], part.titles("regime")
        tied = {r: ties.get((dataset_id, r)) for r in regimes}
        found = [record for s in scores for record in _records(part, s, by_row[s], tied)]
        if not found:
            continue
        records += [{"dataset": dataset} | record for record in found]
        data = pd.DataFrame(found)
        for regime, title in regimes.items():
            if len(own := data[data.regime == title]):
                is_baseline = part.variants["regime"][regime].name == BASELINE
                _add_regime(analysis, f"{dataset}, {title}", part, own, tied[regime], is_baseline)
        for metric, own in data[data.factor != CONTRAST].groupby("metric", sort=False):
            caption = f"{dataset}: each factor's {metric}, as a mean over seeds."
            draw = partial(draw_factor_scores, dataset, own)
            analysis.plots.append(Plot(slug("factors", dataset, metric), caption, draw))
    analysis.data = pd.DataFrame(records)
    analysis.notes += _notes(analysis.data) if records else []
    if records and analysis.data.groupby("dataset").model.nunique().max() > MOST_SETTINGS:
        analysis.plots.clear()
        analysis.notes.append(
            f"No figures are drawn, since there are more than {MOST_SETTINGS} settings of models."
        )
    wanting = [name for name in metrics if not set(results.chosen([name])) & set(able)]
    if not able:
        analysis.notes.append("None of these scores has per-factor values.")
    elif wanting:
        analysis.notes.append(
            f"These scores have no per-factor values: {listed(wanting)}. These do: "
            f"{listed([score.name for score in able])}."
        )
    return analysis


def _records(
    results: Results, score: ScoreColumn, values: pd.Series, ties: dict[int, list[Tie] | None]
) -> Iterator[dict]:
    """Each factor counts as a score of its own, so its mean and drop are as in the main table."""
    values = values[values.index.get_level_values("row").isin(results.rows.index)]
    factors = values.index.unique("factor").tolist()
    if not factors:
        return
    table = values.unstack().reindex(index=results.rows.index, columns=factors)
    tied = {regime: tied_factors(found or []) for regime, found in ties.items()}
    columns: list[tuple[int | None, str, pd.Series]] = [(None, f, table[f]) for f in factors]
    for regime, names in tied.items():
        if (inside := table.columns.isin(names)).any() and not inside.all():
            sides = [table.loc[:, side].mean(axis=1, skipna=False) for side in (inside, ~inside)]
            columns.append((regime, CONTRAST, sides[0] - sides[1]))
    parts = [replace(score, column=i) for i in range(len(columns))]
    spread = pd.DataFrame({i: column for i, (*_, column) in enumerate(columns)})
    entries = read_entries(replace(results, values=spread), parts)
    regimes, models = results.titles("regime"), results.titles("model")
    for regime, by_model in entries.items():
        for model, entry in by_model.items():
            for part, (only, factor, _) in zip(parts, columns, strict=True):
                mean, drop = entry.means[part], entry.drops.get(part, _NONE)
                if only is None and mean.n:
                    is_tied = None if ties[regime] is None else factor in tied[regime]
                elif only == regime and drop.n:
                    mean, is_tied = _NONE._replace(n=drop.n), None
                else:
                    continue
                yield (
                    {"regime": regimes[regime], "model": models[model], "metric": score.name}
                    | {"better": score.direction, "factor": factor, "tied": is_tied, "n": mean.n}
                    | {"mean": mean.mean, "ci95_low": mean.mean - mean.margin}
                    | {"ci95_high": mean.mean + mean.margin, "drop": drop.mean}
                    | {"drop_ci95_low": drop.mean - drop.margin}
                    | {"drop_ci95_high": drop.mean + drop.margin, "drop_pairs": drop.n}
                )


def _add_regime(
    analysis: Analysis,
    title: str,
    results: Results,
    data: pd.DataFrame,
    ties: list[Tie] | None,
    is_baseline: bool,
) -> None:
    models = results.at_hand("model")
    supervised = {name for i, name in results.titles("model").items() if models[i].supervision}
    analysis.tables.append(_table(title, data[data.factor != CONTRAST], supervised, False))
    about = f"Tied in the training rows: {listed(ties, 6)}." if ties else ""
    if ties is None and not is_baseline:
        about = "These runs did not record which factors the regime tied."
    if about:
        analysis.notes.append(f"{title}. {about}")
    if len(drops := data[data.drop_pairs > 0]):
        analysis.tables.append(_table(f"{title}: drop from {BASELINE}", drops, supervised, True))
    for metric, own in drops.groupby("metric", sort=False):
        caption = f"{title}: how much each factor's {metric} dropped from {BASELINE}. {about}"
        draw = partial(draw_drops, f"{title}: drop from {BASELINE}", own, CONTRAST, about)
        analysis.plots.append(Plot(slug("factor-drops", title, metric), caption.strip(), draw))


def _table(title: str, data: pd.DataFrame, supervised: set[str], of_drops: bool) -> Tabular:
    factors, rows = sorted(data.factor.unique(), key=lambda name: name == CONTRAST), []
    mean, high, n = ("drop", "drop_ci95_high", "drop_pairs") if of_drops else _OF_MEANS
    for (metric, better), of_metric in data.groupby(["metric", "better"], sort=False):
        style = number_format(of_metric[mean])
        rows.append([Cell(f"{metric} ({better} is better)")])
        for model, own in of_metric.groupby("model", sort=False):
            cells, seeds = {}, own[n].max()
            for factor, value, top, count in own[["factor", mean, high, n]].to_numpy():
                clear = of_drops and abs(value) > top - value
                text, fewer = plus_minus(value, top - value, style), count < seeds
                cells[factor] = Cell(
                    text, f"n={count}" if fewer else "", clear, "!" if clear else ""
                )
            stubs = Cell(f"{model} †" if model in supervised else model), Cell(str(seeds))
            rows.append([*stubs, *(cells.get(factor, Cell("")) for factor in factors)])
    tied = set(data.factor[data.tied.eq(True)])
    names = [factor + _MARK if factor in tied else factor for factor in factors]
    return Tabular(title, ["model", "seeds", *names], rows, stubs=2)


def _notes(data: pd.DataFrame) -> list[str]:
    notes = ["Mean ± 95% bootstrap interval over seeds, widened by Student's t for small samples."]
    if data.n.between(2, FEW_SEEDS - 1).any():
        notes.append(f"With fewer than {FEW_SEEDS} seeds, even the widened interval is rough.")
    if data.drop_pairs.any():
        notes.append(
            f"The drop is how much worse a score is than with {BASELINE} factors, paired by seed. "
            "! marks a drop whose interval excludes 0, with no correction for the number of "
            "factors."
        )
    if (data.factor == CONTRAST).any():
        notes.append(
            f"{CONTRAST.capitalize()} is the mean drop of the factors that the regime ties "
            "together, minus the mean drop of the others. Above 0, the tied factors suffered "
            "more. A factor that was never learned cannot drop."
        )
    return notes


def of_one_run(results: Results) -> list[Analysis]:
    """Its scores by factor, if it has any."""
    if (values := read_factors(results)).empty:
        return []
    analysis, values = Analysis("factors", "Scores by factor", asked=False), values.droplevel("row")
    ties = next(iter(read_ties(results).values()), [])
    names = {score.column: score.name for score in results.scores if score.column in values}
    values, tied = values[list(names)], tied_factors(ties)
    styles = [number_format(values[column]) for column in names]
    rows = [
        [
            Cell(factor + _MARK if factor in tied else factor),
            *(Cell(plus_minus(v, np.nan, style)) for v, style in zip(own, styles, strict=True)),
        ]
        for factor, own in values.iterrows()
    ]
    analysis.tables.append(Tabular("", ["factor", *names.values()], rows))
    analysis.data = values.rename(columns=names).rename_axis(columns=None).reset_index()
    if ties:
        analysis.notes.append(f"Tied in the training rows: {listed(ties, 6)}.")
    return [analysis]
