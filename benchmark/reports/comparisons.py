"""Which models are compared with a baseline, and by which test."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from disbench.base.errors import UsageError, listed, suggest
from disbench.reports.results import Results, ScoreColumn, is_fixed


class Comparison(NamedTuple):
    record: dict[str, Any]  # what is compared, as columns of an analysis
    samples: list[np.ndarray]  # one of differences, or the model's scores and the baseline's


def with_baseline(
    results: Results, baseline: str | None
) -> Iterator[tuple[str, str, Results, int | None]]:
    """Each of `results.conditions()`, with the id of the baseline if it has one."""
    found = [(*each, _matching(each[2], baseline)) for each in results.conditions()]
    if baseline is not None and all(each[-1] is None for each in found):
        known = list(results.titles("model").values())
        raise UsageError(f"these runs have no model '{baseline}'. {suggest(baseline, known)}")
    return iter(found)


def _matching(results: Results, baseline: str | None) -> int | None:
    """A whole title wins over a name."""
    if baseline is None:
        return None
    titles = results.titles("model")
    found = [i for i in titles if titles[i] == baseline] or results.answering("model", baseline)
    if len(found) > 1:
        options = listed([f"'{titles[i]}'" for i in found])
        raise UsageError(f"'{baseline}' has several settings here. Name one of: {options}.")
    return found[0] if found else None


def compared(
    dataset: str, regime: str, part: Results, score: ScoreColumn, baseline: int
) -> Iterator[Comparison]:
    """Each other model of one condition that has this score."""
    titles = part.titles("model")
    for model in (i for i in titles if i != baseline):
        test, samples = _samples(part, score, model, baseline)
        if n := min(map(len, samples)):
            record = {"dataset": dataset, "regime": regime, "model": titles[model]}
            record |= {"baseline": titles[baseline], "metric": score.name}
            yield Comparison({**record, "better": score.direction, "test": test, "n": n}, samples)


def _samples(
    results: Results, score: ScoreColumn, model: int, baseline: int
) -> tuple[str, list[np.ndarray]]:
    sides, fixed, external = [], [], False
    for i in model, baseline:
        rows = results.rows[results.rows.model_id == i]
        sides.append(results[score][rows.index].set_axis(rows.seed).dropna())
        external |= bool((rows.kind == "external").any())
        fixed.append(is_fixed(rows))
    ours, theirs = sides
    if any(fixed) and len(ours) and len(theirs):
        return "fixed", [ours.to_numpy() - theirs.to_numpy()]
    if not external and set(ours.index) == set(theirs.index):
        return "paired", [(ours - theirs).to_numpy()]
    return "Welch", [ours.to_numpy(), theirs.to_numpy()]
