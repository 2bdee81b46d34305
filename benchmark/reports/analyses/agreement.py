"""Do the metrics agree? Rank correlations over runs, and the runs that two metrics dispute."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import listed, plural
from disbench.reports.document import MISSING, Analysis, Cell, Plot, Tabular, number_format
from disbench.reports.names import POOLED, slug
from disbench.reports.plots.agreement import draw_disputed, draw_heat_map
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import FEWEST_RANKED, Correlations, spearman

_DISPUTED = 5
_FEW_RUNS = 20
_COLUMNS = ["dataset", "regime", "step", "metric_a", "metric_b", "n", "spearman"]
_COLUMNS += ["ci95_low", "ci95_high"]
_ALL, _POOLING = "all runs", "made by pooling"


def _at_one_step(results: Results) -> Iterator[tuple[str, Results]]:
    """Runs of one model that stopped at unlike steps stay apart. Models may differ in length."""
    if results.rows.groupby(results.lineages()).step.nunique().max() == 1:
        yield "", results
    else:
        for step, index in results.rows.groupby("step").groups.items():
            yield f", step {step}", results.take(index)


def _groups(results: Results) -> Iterator[tuple[str, str, Results]]:
    for dataset, on_dataset in results.by("dataset"):
        regimes = list(on_dataset.by("regime"))
        yield from ((dataset, regime, part) for regime, part in regimes)
        if len(regimes) > 1:
            yield dataset, POOLED, on_dataset
    if results.rows.dataset_id.nunique() > 1:
        yield POOLED, POOLED, results


def _aligned(results: Results, scores: Sequence[ScoreColumn]) -> np.ndarray:
    return np.column_stack([score.sign * results[score] for score in scores])


def rank_correlations(results: Results, metrics: Sequence[str], *, narrow: bool) -> list[Analysis]:
    """Over all runs, and then within each method if there are several.

    A `narrow` table writes its intervals tersely, as in -.12,.85.
    """
    analysis, records = Analysis("spearman", "Spearman rank correlation between metrics"), []
    within, frames = (
        Analysis("spearman-methods", "Rank correlation within each method", asked=False),
        [],
    )
    flipped: dict[str, None] = {}
    for dataset, regime, group in _groups(results):
        for at_step, part in _at_one_step(group):
            where = f"{dataset}, {'regimes pooled' if regime == POOLED else regime}"
            title = part.pooled(("all data sets pooled" if group is results else where) + at_step)
            scores = _rankable(title, part, metrics, analysis.notes)
            if not scores:
                continue
            found = spearman(_aligned(part, scores))
            names = [score.name for score in scores]
            flipped |= {score.name: None for score in scores if score.sign < 0}
            steps = sorted(part.rows.step.unique().tolist())
            place = dataset, regime, " ".join(map(str, steps)) if steps[1:] else steps[0]
            i, j = np.triu_indices(len(names), 1)
            pairs = [(*place, names[a], names[b]) for a, b in zip(i, j, strict=True)]
            overall = Correlations(*(matrix[i, j] for matrix in found))
            records.append(_frame(pairs, overall))
            table = _matrix(title, scores, found, narrow)
            draw = partial(draw_heat_map, table.title, names, names, found)
            analysis.tables.append(table)
            analysis.plots.append(Plot(slug("spearman", title), table.title, draw))
            if methods := _of_each_method(title, part, scores, analysis.notes):
                made = _made_by_pooling(overall, list(methods.values()))
                frames += [
                    _frame(pairs, own).assign(model=method, made_by_pooling=made)
                    for method, own in methods.items()
                ]
                both = [f"{a} and {b}" for *_, a, b in pairs]
                _add_methods(within, title, both, {_ALL: overall} | methods, made, narrow)
                if made.any():
                    analysis.notes.append(
                        f"{title}: the correlation of "
                        f"{listed([both[k] for k in np.flatnonzero(made)], 4)} comes mainly from "
                        "pooling the methods."
                    )
    analysis.data = pd.concat(records) if records else pd.DataFrame(columns=_COLUMNS)
    if records:
        analysis.notes[:0] = _notes(analysis.data, list(flipped))
    if not frames:
        return [analysis]
    within.data = pd.concat(frames)
    within.notes.append(
        f"* marks an interval that excludes 0. A pair is marked '{_POOLING}' if its interval "
        f"excludes 0 for {_ALL}, but its mean coefficient within the methods is less than half as "
        "large, or has the other sign. Such metrics agree on how the methods differ, but far "
        "less on which run of one method is better."
    )
    return [analysis, within]


def _frame(pairs: list[tuple], found: Correlations) -> pd.DataFrame:
    numbers = zip(found.n, found.rho, found.low, found.high, strict=True)
    return pd.DataFrame([a + b for a, b in zip(pairs, numbers, strict=True)], columns=_COLUMNS)


def _of_each_method(
    title: str, results: Results, scores: list[ScoreColumn], notes: list[str]
) -> dict[str, Correlations]:
    """[pairs] each. Empty if there is one method, or if none has enough runs."""
    values, upper = _aligned(results, scores), np.triu_indices(len(scores), 1)
    methods = results.rows.groupby(results.lineages(), sort=False).indices
    if len(methods) < 2:
        return {}
    found = {
        str(method): Correlations(*(matrix[upper] for matrix in spearman(values[rows])))
        for method, rows in methods.items()
    }
    found = {method: own for method, own in found.items() if not np.isnan(own.rho).all()}
    if not found:
        notes.append(
            f"{title}: no method has {FEWEST_RANKED} runs whose scores vary, so these "
            "correlations may show only how the methods differ."
        )
    return found


def _made_by_pooling(overall: Correlations, methods: list[Correlations]) -> np.ndarray:
    """[pairs]: clear over all runs, and under half of that within the methods, weighed by runs."""
    runs = np.array([np.where(np.isnan(own.rho), 0, own.n) for own in methods])
    within = np.nansum(runs * [own.rho for own in methods], axis=0) / runs.sum(0).clip(min=1)
    return overall.clear & runs.any(0) & (np.sign(overall.rho) * within < np.abs(overall.rho) / 2)


def _add_methods(
    analysis: Analysis,
    title: str,
    pairs: list[str],
    columns: dict[str, Correlations],
    made: np.ndarray,
    narrow: bool,
) -> None:
    found = Correlations(*map(np.column_stack, zip(*columns.values(), strict=True)))
    most = found.n.max(axis=0)
    header = [f"{name} (n = {n:,})" for name, n in zip(columns, most, strict=True)]
    rows = [
        [
            Cell(pair, _POOLING if made[i] else ""),
            *(_cell(found, (i, j), n, narrow) for j, n in enumerate(most)),
        ]
        for i, pair in enumerate(pairs)
    ]
    analysis.tables.append(Tabular(title, ["", *header], rows))
    names = [f"{pair} ({_POOLING})" if made[i] else pair for i, pair in enumerate(pairs)]
    draw = partial(draw_heat_map, title, names, header, found)
    analysis.plots.append(Plot(slug("spearman-methods", title), f"{title}, by method.", draw))


def _rankable(
    title: str, results: Results, metrics: Sequence[str], notes: list[str]
) -> list[ScoreColumn]:
    """Two or more scores that can be ranked, or none. `notes` is told what was left out."""
    scores, runs = results.chosen(metrics), int(results.values.notna().any(axis=1).sum())
    if runs < FEWEST_RANKED:
        notes.append(
            f"{title}: no matrix, since it has {plural(runs, 'scored run')} and needs "
            f"{FEWEST_RANKED}. Add seeds or models."
        )
        return []
    datasets = results.rows.dataset_id
    tests = {
        f"fewer than {FEWEST_RANKED} runs have it": lambda v: v.count() < FEWEST_RANKED,
        "it is constant": lambda v: v.min() == v.max(),
        "not every data set was scored with these settings": (
            lambda v: datasets[v.notna()].nunique() < datasets.nunique()
        ),
    }
    for reason, fails in tests.items():
        if left_out := [score for score in scores if fails(results[score])]:
            notes.append(f"{title}: left out {listed([s.name for s in left_out], 6)} ({reason}).")
            scores = [score for score in scores if score not in left_out]
    if len(scores) < 2:
        notes.append(f"{title}: no matrix, since it needs two metrics whose scores vary.")
        return []
    return scores


def _cell(found: Correlations, at: tuple[int, int], most: int, narrow: bool) -> Cell:
    """A coefficient with its interval beneath, and its number of runs if that is not the `most`."""
    rho, low, high, n = (array[at] for array in found)
    if np.isnan(rho):
        return Cell(MISSING)
    interval = f"[{low:z.2f}, {high:z.2f}]"
    if narrow:
        interval = interval[1:-1].replace(" ", "").replace("0.", ".").replace("1.00", "1")
    clear = low > 0 or high < 0
    detail = interval if n == most else f"{interval} n={n}"
    return Cell(f"{rho:z.2f}", detail, clear, "*" if clear else "")


def _matrix(title: str, scores: list[ScoreColumn], found: Correlations, narrow: bool) -> Tabular:
    """The lower triangle."""

    def cell(i: int, j: int) -> Cell:
        return _cell(found, (i, j), most, narrow) if j < i else Cell("")

    most, size = found.n[np.tril_indices(len(scores), -1)].max(), len(scores)
    parts = Counter(score.estimator.name for score in scores)
    header = [
        s.marked(s.estimator.name) if parts[s.estimator.name] == 1 else s.name for s in scores[:-1]
    ]
    rows = [[Cell(scores[i].name), *(cell(i, j) for j in range(size - 1))] for i in range(1, size)]
    return Tabular(f"{title} (n = {most:,} runs)", ["", *header], rows)


def _notes(data: pd.DataFrame, flipped: list[str]) -> list[str]:
    notes = [
        "Beneath each coefficient is its 95% interval (Fisher's z), which treats the runs as "
        "independent draws. * marks an interval that excludes 0."
    ]
    if flipped:
        notes.append(
            "A positive coefficient always means agreement, because the sign is reversed where "
            f"lower is better: {listed(flipped, 6)}."
        )
    if data.n.max() < _FEW_RUNS:
        notes.append(f"With fewer than {_FEW_RUNS} runs, coefficients and intervals are rough.")
    if (data.regime == POOLED).any():
        notes.append(
            "In a pooled matrix, two metrics can also correlate because the regime or the data "
            "set affects both."
        )
    if data.spearman.isna().any():
        notes.append(
            f"{MISSING} means that too few runs have both scores, or that one score is constant."
        )
    return notes


def disagreements(results: Results, metrics: Sequence[str], pair: Sequence[str] = ()) -> Analysis:
    """The runs whose ranks by two metrics differ most (Chen et al. 2018, analysis 5.10).

    Without a `pair`, it is the least correlated among the metrics for which higher is better.
    The others, such as reconstruction, are not meant to agree with those.
    """
    analysis = Analysis(
        "disagreements", "Runs on which two metrics disagree most", asked=bool(pair)
    )
    frames = []
    for dataset, on_dataset in results.by("dataset"):
        for at_step, part in _at_one_step(on_dataset):
            title = part.pooled(dataset + at_step)
            scores = (
                [s for s in map(part.one, pair) if s] if pair else _least_agreeing(part, metrics)
            )
            both = part.values[[score.column for score in scores]].dropna()
            if len(scores) < 2 or len(both) < FEWEST_RANKED or (both.nunique() < 2).any():
                if pair:
                    analysis.notes.append(
                        f"{title}: this needs {FEWEST_RANKED} runs that have both scores, and "
                        "both scores must vary."
                    )
                continue
            part = part.take(both.index)
            frame = _disputed(part, *scores)
            frames.append(frame.assign(dataset=dataset)[["dataset", *frame.columns]])
            heading = f"{title}: {scores[0].name} against {scores[1].name}"
            analysis.tables.append(_disputed_table(f"{heading} (n = {len(part):,})", frame, scores))
            draw = partial(draw_disputed, title, part, scores, frame.index)
            analysis.plots.append(Plot(slug("disagreements", title), f"{heading}.", draw))
    if frames:
        analysis.data = pd.concat(frames)
        analysis.notes.append(
            "Beneath each score is the share of the other runs that it beats. `bench show RUN` "
            "draws a run" + ("." if pair else ", and --disagree X Y compares another pair.")
        )
    return analysis


def _least_agreeing(results: Results, metrics: Sequence[str]) -> list[ScoreColumn]:
    scores = results.chosen(metrics)
    usual = [score for score in scores if score.sign > 0 and score.metric != "elbo"]
    scores = usual if len(usual) > 1 else scores
    if len(scores) < 2:
        return []
    rho = spearman(_aligned(results, scores)).rho
    i, j = np.triu_indices(len(scores), 1)
    if np.isnan(rho[i, j]).all():
        return []
    worst = np.nanargmin(rho[i, j])
    return [scores[i[worst]], scores[j[worst]]]


def _disputed(results: Results, a: ScoreColumn, b: ScoreColumn) -> pd.DataFrame:
    rows = results.rows
    beats_a, beats_b = (((s.sign * results[s]).rank() - 1) / (len(rows) - 1) for s in (a, b))
    frame = pd.DataFrame(
        {
            "regime": results.title_column("regime"),
            "model": results.title_column("model"),
            "seed": rows.seed,
            "run_id": rows.run_id,
        }
        | {"metric_a": a.name, "value_a": results[a], "beats_a": beats_a}
        | {"metric_b": b.name, "value_b": results[b], "beats_b": beats_b}
    )
    return frame.loc[(beats_a - beats_b).abs().round(12).nlargest(_DISPUTED).index]


def _disputed_table(title: str, frame: pd.DataFrame, scores: list[ScoreColumn]) -> Tabular:
    style_a, style_b = number_format(frame.value_a), number_format(frame.value_b)
    rows = [
        [
            Cell(run.run_id),
            Cell(run.model, f"{run.regime}, seed {run.seed}"),
            Cell(f"{run.value_a:{style_a}}", f"{run.beats_a:.0%}"),
            Cell(f"{run.value_b:{style_b}}", f"{run.beats_b:.0%}"),
        ]
        for run in frame.itertuples()
    ]
    return Tabular(title, ["run", "model", *(score.name for score in scores)], rows, stubs=2)
