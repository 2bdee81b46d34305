"""Which run `bench show` means: by its id, the best, or the representative one."""

import numpy as np

from disbench.base.errors import UsageError, plural, suggest
from disbench.reports.choosing import RULES, merits
from disbench.reports.results import Results
from disbench.reports.statistics import representative

BEST, REPRESENTATIVE = "best", "representative"


def pick(results: Results, run: str, metric: str | None, rule: str | None) -> tuple[int, list[str]]:
    """The run's row, and notes on how it was chosen."""
    if rule is not None and run != BEST:
        raise UsageError("--rule says how `bench show best` picks. Leave it out here.")
    if run not in (BEST, REPRESENTATIVE):
        return by_id(results, run), []
    if rule is not None and rule not in RULES:
        raise UsageError(f"unknown rule '{rule}'. {suggest(rule, RULES)}")
    if len(datasets := results.titles("dataset")) > 1:
        raise UsageError(
            "scores on different data do not compare. Narrow the runs with --dataset or --where "
            f"to one of: {', '.join(datasets.values())}."
        )
    results.require([metric] if metric else [])
    score = results.one(metric) if metric else results.default_score()
    if score is None or results[score].isna().all():
        raise UsageError(
            f"none of these runs has {f'a value of {metric}' if metric else 'a score'}"
        )

    if run == BEST:
        rule = rule or "oracle"
        ratings, reasons = merits(results, rule, score)
        if ratings.empty:
            raise UsageError(f"{rule} cannot rate these runs: {'; '.join(reasons)}.")
        by = f"{score.name} (the oracle's pick)" if rule == "oracle" else rule
        among = results.take(ratings.index).pooled(f"{plural(len(ratings), 'run')} by {by}")
        notes = [f"This is the best of {among}."]
        return ratings.idxmax(), notes + [f"{rule} left some out: {why}." for why in reasons]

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
        raise UsageError(
            f"no selected run has an id that starts with '{start}'. `bench status --runs` lists "
            f"the ids. {suggest(start, [BEST, REPRESENTATIVE])[:-1]}, or an id."
        )
    return found[0]
