"""What `tune` makes of a study's models, and the score that chooses among their trials."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from disbench.base.errors import suggest
from disbench.base.text import known_name
from disbench.datasets import DatasetSpec
from disbench.metrics import METRICS, Metric
from disbench.metrics.supervised import MIN_ROWS, SupervisedMetric
from disbench.spec import Estimator, Params, to_json, whole_numbers
from disbench.study.distributions import draw
from disbench.study.options import Tune
from disbench.study.outline import ModelEntry, Outline


class Trials(NamedTuple):
    """`entries` has one setting for each of the `draws`. Without a `space`, it is a plain grid."""

    space: Params
    draws: list[Params]
    entries: list[ModelEntry]


class Judge(NamedTuple):
    """The fields of a `Search` that say how it chooses."""

    estimator: Estimator
    score: str
    sign: int
    label_free: bool


def trials_of(entry: ModelEntry, tune: Tune | None) -> Iterator[Trials]:
    """Each point of a grid is tuned on its own."""
    points = [entry]
    if entry.space():
        grids = product(entry.settings.points(), entry.train.points())
        points = [replace(entry, settings=settings, train=train) for settings, train in grids]
    for point in points:
        if not (tune and (space := point.space())):
            yield Trials({}, [], [point])
            continue
        draws = draw(space, tune.trials, tune.search_seed)
        yield Trials(
            {key: distribution.plain() for key, distribution in space.items()},
            [{key: whole_numbers(node.plain()) for key, node in one.items()} for one in draws],
            [point.at(one) for one in draws],
        )


def judge_of(outline: Outline, metrics: list[tuple[Estimator, Metric]], spec: DatasetSpec) -> Judge:
    """`tune.metric` is a score's name, or a mapping of that `name` and some of its settings."""
    assert outline.tune
    given = outline.tune.metric
    settings = dict(given) if isinstance(given, dict) else {"name": given}
    asked = str(settings.pop("name", ""))
    known: dict[str, dict[str, Judge]] = {}  # by each name of a score, and then by estimator
    for estimator, metric in metrics:
        for position, (part, better) in enumerate(metric.all_outputs().items()):
            tail, sign = f".{part}" if part else "", 1 if better == "higher" else -1
            label_free = metric.label_free or metric.needs_decoder
            judge = Judge(estimator, estimator.name + tail, sign, label_free)
            for name in estimator.name, estimator.name.rpartition(":")[2]:
                for word in (name + tail, name) if position == 0 else (name + tail,):
                    known.setdefault(word, {})[estimator.key] = judge
    named = list(known.get(known_name(asked, known), {}).values())
    if not named:
        raise outline.tune_error(
            "metric",
            f"tune.metric is '{asked}', which the study's `metrics` lack. Add it there, or name "
            f"another. {suggest(asked, known)}",
        )
    found = [judge for judge in named if settings.items() <= judge.estimator.params.items()]
    if len(found) != 1:
        raise outline.tune_error(
            "metric",
            f"tune.metric matches {len(found)} of the study's settings of {asked}, and must match "
            f"one. Write it as {{name: {asked}, SETTING: VALUE}}. They are: "
            f"{'; '.join(to_json(judge.estimator.params) for judge in named)}.",
        )
    if not spec.info().factor_names and not found[0].label_free:
        raise outline.tune_error(
            "metric", f"{asked} needs labels, and the data has none. Choose by another tune.metric."
        )
    rows, kind = spec.validation_size(), METRICS.get(found[0].estimator.name, Metric)
    if issubclass(kind, SupervisedMetric) and rows < MIN_ROWS:
        raise outline.tune_error(
            "metric",
            f"too few rows for three splits: {asked} needs {MIN_ROWS} validation rows, and there "
            f"are {rows}. The validation split has test_size rows, but at most a fifth of the "
            "rows that are not test rows.",
        )
    return found[0]
