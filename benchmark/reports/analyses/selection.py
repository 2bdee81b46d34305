"""What it costs to choose a run or a setting without labels, and what decides a run's score."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from disbench.reports.choosing import RULES, merits, rule_title
from disbench.reports.document import MISSING, Analysis, Cell, Plot, Tabular, number_format
from disbench.reports.names import slug
from disbench.reports.plots.comparisons import draw_variance
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import variance_shares

_EVERY_MODEL = "all models"
_SETTING = "setting_"  # starts the columns that are about the pick of a setting
_SOURCES = ("method", "hyperparameters", "seed")


def model_selection(results: Results, metrics: Sequence[str]) -> Analysis:
    """Without `metrics`, the rules are judged on one score: MIG if it is there."""
    analysis, records = Analysis("selection", "Model selection"), []
    reasons: dict[str, None] = {}
    for dataset, regime, part in results.conditions():
        targets = part.chosen(metrics) if metrics else [part.default_score()]
        scores = [score for score in targets if score and part[score].notna().any()]
        if not scores:
            continue
        blind = {rule: merits(part, rule, scores[0]) for rule in RULES if rule != "oracle"}
        for rule, (_, why) in blind.items():
            reasons |= dict.fromkeys(f"{rule} could not rate every run: {text}." for text in why)
        picks = pd.DataFrame(
            pick
            for score in scores
            for pick in _picks(part, score, {rule: found[0] for rule, found in blind.items()})
        )
        records += [{"dataset": dataset, "regime": regime} | p for p in picks.to_dict("records")]
        title = f"{dataset}, {regime}"
        analysis.tables.append(_selection_table(title, "runs", picks))
        if len(settings := picks[picks.setting_candidates > 1]):
            settings = settings[["metric", "model", "rule"]].join(
                settings.filter(like=_SETTING).rename(columns=lambda c: c.removeprefix(_SETTING))
            )
            analysis.tables.append(_selection_table(f"{title}: a setting", "settings", settings))
    if not records:
        analysis.notes.append("No run has a score yet.")
        return analysis
    analysis.data = pd.DataFrame(records)
    analysis.notes = [
        "Each entry is the score of the run that a rule picks among a model's settings and "
        "seeds. In brackets is its regret: how much worse it is than the oracle's pick. Beneath "
        "is the start of the run's id.",
        "To pick a setting, a rule is averaged over the setting's seeds, and the entry is their "
        "mean score. That score is optimistic, because the same seeds are used to choose and to "
        "score. `tune` in a study uses separate seeds.",
        *(f"{rule} {meaning}." for rule, meaning in RULES.items()),
        "random is the mean of the runs, which a useful rule must beat.",
        *reasons,
    ]
    return analysis


def _picks(results: Results, score: ScoreColumn, blind: dict[str, pd.Series]) -> list[dict]:
    values = results[score].dropna()
    rows, labels = results.rows.loc[values.index], results.titles("model")
    pools = list(rows.groupby(results.lineages(), sort=False).groups.items())
    ratings, picks = {"oracle": score.sign * values} | blind, []
    if len(pools) > 1:
        pools.append((results.take(rows.index).pooled(_EVERY_MODEL), rows.index))
    for model, pool in pools:
        for rule in [*RULES, "random"]:
            rating = ratings[rule].reindex(pool) if rule in ratings else None
            run, of_runs = _pick(values[pool], rating, pool, score.sign)
            setting, of_settings = _pick(values[pool], rating, rows.model_id[pool], score.sign)
            pick = {"metric": score.name, "model": model, "candidates": len(pool)}
            pick |= {"rule": rule_title(rule), "rated": of_runs["rated"], "value": of_runs["value"]}
            pick["run_id"] = rows.run_id.get(run, "")
            pick["settings"] = labels.get(rows.model_id.get(run, -1), "")
            pick["regret"] = of_runs["regret"]
            of_settings["name"] = labels.get(setting, "")
            picks.append(pick | {_SETTING + key: value for key, value in of_settings.items()})
    return picks


def _pick(
    values: pd.Series, rating: pd.Series | None, units: pd.Series | pd.Index, sign: int
) -> tuple[int, dict[str, Any]]:
    """The unit with the highest mean rating, or -1, and its figures. No rating picks at random."""
    means = values.groupby(units).mean()
    rated = means if rating is None else rating.groupby(units).mean().dropna()
    unit = -1 if rating is None or rated.empty else rated.idxmax()
    value = means.mean() if rating is None else means.get(unit, np.nan)
    regret = (sign * means).max() - sign * value
    return unit, {"candidates": len(means), "rated": len(rated), "value": value, "regret": regret}


def _selection_table(title: str, units: str, picks: pd.DataFrame) -> Tabular:
    rules = [rule for rule, found in picks.groupby("rule", sort=False) if found.rated.any()]
    rows = []
    for metric, of_metric in picks[picks.rule.isin(rules)].groupby("metric", sort=False):
        style = number_format(of_metric.value)
        rows.append([Cell(metric)])
        for model, found in of_metric.groupby("model", sort=False):
            row = [Cell(model), Cell(str(found.candidates.iloc[0]))]
            for pick in found.itertuples():
                regret = "" if pick.rule == "oracle" else f" ({pick.regret:z{style}})"
                among = f" of {pick.rated}" if pick.rated < pick.candidates else ""
                picked = pick.run_id[:8] if units == "runs" else pick.name.removeprefix(f"{model} ")
                cell = Cell(f"{pick.value:z{style}}{regret}", picked + among)
                row.append(cell if pick.rated else Cell(MISSING))
            rows.append(row)
    return Tabular(title, ["model", units, *rules], rows)


def variance(results: Results, metrics: Sequence[str]) -> Analysis:
    analysis, records = Analysis("variance", "Share of variance by source"), []
    for dataset, regime, part in results.conditions():
        title, shares, chance = part.pooled(f"{dataset}, {regime}"), {}, {}
        rows = part.rows.assign(lineage=part.lineages())
        for score in part.chosen(metrics):
            values = part[score].dropna()
            if values.nunique() < 2:
                if len(values) > 1:
                    analysis.notes.append(f"{title}: {score.name} does not vary.")
                continue
            groups = rows.loc[values.index, ["lineage", "model_id"]].to_numpy().T
            found, freedom = variance_shares(values.to_numpy(), *groups)
            shares[score.name] = np.where(freedom > 0, found, np.nan)
            chance[score.name] = freedom / freedom.sum()
            records += [
                {"dataset": dataset, "regime": regime, "metric": score.name, "n": len(values)}
                | {"source": source, "share": share, "share_by_chance": expected}
                for source, share, expected in zip(
                    _SOURCES, shares[score.name], chance[score.name], strict=True
                )
            ]
        if shares:
            table = [[Cell(name), *map(_share, shares[name], chance[name])] for name in shares]
            analysis.tables.append(Tabular(title, ["metric", *_SOURCES], table))
            draw = partial(draw_variance, title, shares, _SOURCES)
            analysis.plots.append(Plot(slug("variance", title), f"{title}.", draw))
    if any(model.old for model in results.at_hand("model").values()):
        analysis.notes.append("Each old version counts as a method of its own.")
    analysis.data = pd.DataFrame(records)
    analysis.notes.insert(
        0,
        "Each entry is a share of the sum of squares: between methods, between the settings of a "
        "method, or between the seeds of a setting. In brackets is the share to expect if only "
        f"the seed mattered. {MISSING} marks a source that the study does not vary, so that its "
        "effect counts under the others."
        if records
        else "This analysis needs two or more runs with different scores in the same regime.",
    )
    return analysis


def _share(share: float, chance: float) -> Cell:
    return Cell(MISSING if np.isnan(share) else f"{share:.0%} ({chance:.0%})")
