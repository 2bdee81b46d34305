"""Picking one run of many: by its id, by a named rule, or as the representative one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from disbench.base.errors import UsageError, plural, suggest
from disbench.base.factors import UNKNOWN
from disbench.datasets.factors import equal_bins
from disbench.departures import AXIS_BIAS, VARIANT
from disbench.metrics import METRICS, evaluate
from disbench.reports.listing import trial_ids
from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import representative, udr, unit_ranks
from disbench.store.codes import CachedCodes, DamagedCodes

BEST, WORST, REPRESENTATIVE = PICKS = "best", "worst", "representative"
RULES = {
    "oracle": "picks by the same score that it is judged on, so it is an upper bound",
    "translation": "picks the run with the lowest translation score, which needs no labels but "
    "favours sharp decoders",
    "axis_translation": "picks the run with the lowest value of our variant of that score, which "
    f"{AXIS_BIAS}",
    "udr": "picks the run whose latents agree best with those of the other seeds of its setting, "
    "and needs no labels",
    "few_labels": "picks the run with the highest MIG on 100 labelled rows, which are the last of "
    "the scored rows",
}
_BY_SCORE = ("translation", "axis_translation")
_FEW_LABELS, _FEW_BINS = 100, 5
_INFORMATIVE_KL = 0.01


class _Unavailable(Exception):
    """Why a rule cannot rank some runs."""


def rule_title(rule: str) -> str:
    return f"{rule} {VARIANT}" if rule == "axis_translation" else rule


def merits(results: Results, rule: str, target: ScoreColumn) -> tuple[pd.Series, list[str]]:
    """The rule's rating of each run that it can rate, higher first, and why it cannot others."""
    if rule == "oracle":
        return (target.sign * results[target]).dropna(), []
    if rule in _BY_SCORE:
        if not (found := [s for s in results.chosen([]) if s.metric == rule]):
            return pd.Series(dtype=float), [f"run the study with {rule} among its metrics"]
        score = max(found, key=lambda s: (not s.old, results[s].count()))
        lacking = (results[score].isna() & results[target].notna()).any()
        why = [f"some runs have no {score.name} score"] if lacking else []
        return (score.sign * results[score]).dropna(), why
    rate = _udr_of if rule == "udr" else _few_labels_of
    ratings: dict[int, float] = {}
    reasons: dict[str, None] = {}
    trained = results.rows[results.rows.status == "trained"]
    for _, seeds in trained.groupby(["dataset_id", "regime_id", "model_id"]):
        try:
            ratings |= dict(zip(seeds.index, rate(results, seeds), strict=True))
        except (_Unavailable, DamagedCodes) as reason:
            reasons[str(reason)] = None
    if (results.rows.kind == "external").any():
        reasons["external runs keep no codes"] = None
    return pd.Series(ratings, dtype=float), list(reasons)


def _kl_per_latent(mean: np.ndarray, logvar: np.ndarray) -> np.ndarray:
    """[D] mean KL divergences of Gaussian posteriors [N, D] from N(0, 1), in nats."""
    return 0.5 * (mean**2 + np.exp(logvar) - logvar - 1).mean(axis=0, dtype=float)


def _cached(results: Results, run: Any) -> CachedCodes:
    folder = results.database.folder
    if not (path := folder.run(run.run_id).codes(run.step, run.split)).exists():
        raise _Unavailable(f"it needs the cached codes, which are not in {folder.path.name}")
    return CachedCodes.read(path)


def _few_labels_of(results: Results, seeds: pd.DataFrame) -> np.ndarray:
    """So few rows fill only coarse bins, of the latents and of the ordered factors alike."""
    ratings = []
    for run in seeds.itertuples():
        sample = _cached(results, run).sample()
        if sample.factors is None:
            raise _Unavailable("it needs labels")
        labelled = np.asarray((sample.labels != UNKNOWN).all(axis=1))
        few = sample.where(labelled & (np.cumsum(labelled[::-1])[::-1] <= _FEW_LABELS))
        if len(few.codes) < _FEW_LABELS:
            raise _Unavailable(f"it needs {_FEW_LABELS} rows with every label")
        columns = enumerate(few.labels.T)
        coarse = [v if k in few.categorical else equal_bins(v, _FEW_BINS) for k, v in columns]
        metric = METRICS["mig"].model_validate({"bins": _FEW_BINS})
        found = evaluate("mig", metric, replace(few, factors=np.transpose(coarse)), 0)
        if not found.values:
            raise _Unavailable(f"mig {found.missing['mig']}")
        ratings.append(found.values["mig"])
    return np.array(ratings)


def _udr_of(results: Results, seeds: pd.DataFrame) -> np.ndarray:
    if len(seeds) < 2:
        raise _Unavailable("it needs two or more seeds of a setting")
    ranks, rows = [], []
    for run in seeds.itertuples():
        arrays = _cached(results, run).arrays
        if "logvar" not in arrays:
            raise _Unavailable(f"it needs a Gaussian posterior, which {run.method} lacks")
        rows.append(arrays["rows"])
        if not np.array_equal(rows[0], rows[-1]):
            raise _Unavailable("it needs the seeds to be encoded on the same rows")
        informative = _kl_per_latent(arrays["codes"], arrays["logvar"]) > _INFORMATIVE_KL
        ranks.append(unit_ranks(arrays["codes"][:, informative]))
    return udr(ranks)


def pick(results: Results, run: str, metric: str | None, rule: str | None) -> tuple[int, list[str]]:
    """The run's row, and notes on how it was chosen."""
    if rule is not None and run not in (BEST, WORST):
        raise UsageError("--rule applies only to `best` and `worst`. Leave it out here.")
    if run not in PICKS:
        return by_id(results, run), []
    if rule is not None and rule not in RULES:
        raise UsageError(f"unknown rule '{rule}'. {suggest(rule, RULES)}")
    if len(datasets := results.titles("dataset")) > 1:
        raise UsageError(
            "scores on different data are not comparable. Narrow the runs with --dataset or "
            f"--where to one of: {', '.join(datasets.values())}."
        )
    results.require([metric] if metric else [])
    score = results.one(metric) if metric else results.default_score()
    if score is None or results[score].isna().all():
        raise UsageError(
            f"none of these runs has {f'a value of {metric}' if metric else 'a score'}"
        )

    if run != REPRESENTATIVE:
        rule = rule or "oracle"
        ratings, reasons = merits(results, rule, score)
        if ratings.empty:
            raise UsageError(f"{rule} cannot rate these runs: {'; '.join(reasons)}.")
        by = f"{score.name} (the oracle's pick)" if rule == "oracle" else rule_title(rule)
        by = score.name if (run, rule) == (WORST, "oracle") else by
        among = results.take(ratings.index).pooled(f"{plural(len(ratings), 'run')} by {by}")
        notes = [f"This is the {run} of {among}."]
        notes += [f"{rule} {RULES[rule]}."] if rule in _BY_SCORE else []
        notes += [f"{rule} could not rate some runs: {why}." for why in reasons]
        if run == WORST and (diverged := int((results.rows.status == "diverged").sum())):
            notes.append(f"It leaves out {plural(diverged, 'diverged run')}, with no score.")
        return ratings.idxmax() if run == BEST else ratings.idxmin(), notes

    values = (score.sign * results[score]).dropna()
    columns, names = [values], [score.name]
    loss = results.one("reconstruction")
    if loss and loss.column != score.column and results[loss][values.index].notna().all():
        columns.append(results[loss][values.index])
        names.append(loss.name)
    among = results.take(values.index).pooled(f"{plural(len(values), 'run')} by {score.name}")
    return values.index[representative(np.column_stack(columns))], [
        f"This run is typical of the better half of {among}: "
        f"it is nearest to that half's mean {' and '.join(names)}."
    ]


def by_id(results: Results, start: str) -> int:
    found = results.rows.index[results.rows.run_id.str.startswith(start.lower())]
    if len(found) > 1:
        raise UsageError(f"{len(found)} runs have ids that start with '{start}'. Give more of it.")
    if not len(found):
        hidden = any(run_id.startswith(start.lower()) for run_id in trial_ids(results.database))
        if hidden and results.rows.validation.isna().all():
            raise UsageError(
                f"{start} is a tuning trial, which has no test scores. Add --split validation."
            )
        raise UsageError(
            f"no selected run has an id that starts with '{start}'. `bench runs` lists "
            f"the ids. {suggest(start, PICKS)[:-1]}, or an id."
        )
    return found[0]
