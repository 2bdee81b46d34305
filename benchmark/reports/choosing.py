"""Named rules that pick one run of many."""

import numpy as np
import pandas as pd

from disbench.reports.results import Results, ScoreColumn
from disbench.reports.statistics import udr, unit_ranks
from disbench.store.codes import CachedCodes, DamagedCodes

RULES = {
    "oracle": "picks by the very score that it is judged on, so it is an upper bound",
    "translation": "picks the lowest translation score, which needs no labels",
    "udr": "picks the run whose latents other seeds of its setting find too, with no labels",
}
_INFORMATIVE_KL = 0.01


class _Unavailable(Exception):
    """Why a rule cannot rank some runs."""


def merits(results: Results, rule: str, target: ScoreColumn) -> tuple[pd.Series, list[str]]:
    """The rule's rating of each run that it can rate, higher first, and why it cannot others."""
    if rule == "oracle":
        return (target.sign * results[target]).dropna(), []
    if rule == "translation":
        # Version 1's headline is a cross-entropy, which picks the sharpest decoder.
        found = [s for s in results.chosen([]) if s.metric == "translation"]
        found = [s for s in found if s.estimator.version != "1"]
        if not found:
            return pd.Series(dtype=float), ["run the study with translation among its metrics"]
        score = max(found, key=lambda s: results[s].count())
        lacking = bool((results[score].isna() & results[target].notna()).any())
        return (score.sign * results[score]).dropna(), ["some runs have no such score"] * lacking
    ratings: dict[int, float] = {}
    reasons: dict[str, None] = {}
    trained = results.rows[results.rows.status == "trained"]
    for _, seeds in trained.groupby(["dataset_id", "regime_id", "model_id"]):
        try:
            ratings |= dict(zip(seeds.index, _udr_of(results, seeds), strict=True))
        except (_Unavailable, DamagedCodes) as reason:
            reasons[str(reason)] = None
    if (results.rows.status == "external").any():
        reasons["external runs keep no codes"] = None
    return pd.Series(ratings, dtype=float), list(reasons)


def _kl_per_latent(mean: np.ndarray, logvar: np.ndarray) -> np.ndarray:
    """[D] mean KL divergences of Gaussian posteriors [N, D] from N(0, 1), in nats."""
    return 0.5 * (mean**2 + np.exp(logvar) - logvar - 1).mean(axis=0, dtype=float)


def _udr_of(results: Results, seeds: pd.DataFrame) -> np.ndarray:
    if len(seeds) < 2:
        raise _Unavailable("it needs two or more seeds of a setting")
    folder, ranks, rows = results.database.folder, [], []
    for run in seeds.itertuples():
        path = folder.run(run.run_id).codes(run.step, run.split)
        if not path.exists():
            raise _Unavailable(f"it needs the cached codes, which are not in {folder.path.name}")
        arrays = CachedCodes.read(path).arrays
        if "logvar" not in arrays:
            raise _Unavailable(f"it needs a Gaussian posterior, which {run.method} lacks")
        rows.append(arrays["rows"])
        if not np.array_equal(rows[0], rows[-1]):
            raise _Unavailable("it needs the seeds to be encoded on the same rows")
        informative = _kl_per_latent(arrays["codes"], arrays["logvar"]) > _INFORMATIVE_KL
        ranks.append(unit_ranks(arrays["codes"][:, informative]))
    return udr(ranks)
