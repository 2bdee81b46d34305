"""Run several metrics on one sample."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from disbench.base.settings import explain
from disbench.departures import VARIANT, of_score, variants
from disbench.metrics.base import Evaluation, Metric, evaluate
from disbench.metrics.errors import InputError
from disbench.metrics.registry import METRICS, metric_name
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import MIN_ROWS
from disbench.metrics.uncertainty import margins, shuffled_scores

DEFAULT_METRICS = ("mig", "kim_mnih", "higgins", "dci", "sap", "irs")

MetricSpec = str | Mapping[str, Any] | Metric | type[Metric]
Finder = Callable[[Any], tuple[str, type[Metric]]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Chosen:
    """One metric that was asked for."""

    name: str
    metric: Metric
    """With its settings resolved."""
    variant: str
    """Such as "[group_size=8]" if the metric was asked for with several settings, else ""."""

    @property
    def names(self) -> list[str]:
        """The full names of all its parts, missing ones too, with the headline first."""
        return [f"{self.name}.{part}" if part else self.name for part in self.metric.all_outputs()]

    def departs(self, key: str) -> list[str]:
        """What makes this part a variant of ours, if anything."""
        built_in = type(self.metric) is METRICS.get(self.name)
        return variants(of_score(key, dict(self.metric))) if built_in else []

    def title(self, key: str) -> str:
        return key + self.variant + (f" {VARIANT}" if self.departs(key) else "")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scored(Chosen):
    """One metric as it ran. Mappings are keyed by full dotted name."""

    evaluation: Evaluation
    intervals: dict[str, tuple[float, float]]
    shuffled: dict[str, float]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"a metric's setting cannot be a {type(value).__name__}")


def _built_in(given: Any) -> tuple[str, type[Metric]]:
    name = metric_name(given)
    return name, METRICS[name]


def _build(spec: MetricSpec, find: Finder) -> tuple[str, Metric]:
    """The name and the metric that a name, a class, a mapping or an instance stands for."""
    settings = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    given = settings.pop("name", None)
    if isinstance(given, str):
        name, kind = find(given)
    elif issubclass(kind := given if isinstance(given, type) else type(given), Metric):
        name = next((name for name in METRICS if METRICS[name] is kind), kind.__name__)
    else:
        raise InputError(f'a metric is a name, a dict with a "name" or a Metric, got {spec!r}')
    if isinstance(spec, Metric):
        return name, spec
    try:
        return name, kind.model_validate_json(json.dumps(settings, default=_plain), strict=True)
    except ValidationError as error:
        _, message = explain(error, settings, kind.model_fields)
        raise InputError(f"{name}: {message}") from None


def _variant(metric: Metric, siblings: list[Metric]) -> str:
    """The settings that tell `metric` from the others of its name."""
    others = [sibling.model_dump(mode="json") for sibling in siblings]
    differing = [
        f"{key}={json.dumps(value, separators=(',', ':'))}"
        for key, value in metric.model_dump(mode="json").items()
        if any(other.get(key) != value for other in others)
    ]
    return f"[{','.join(differing)}]" if differing else ""


def each(metrics: MetricSpec | Iterable[MetricSpec]) -> list[MetricSpec]:
    return [metrics] if isinstance(metrics, str | Mapping | Metric | type) else list(metrics)


def choose(
    metrics: MetricSpec | Iterable[MetricSpec],
    dataset: str | None,
    factor_names: Sequence[str],
    find: Finder = _built_in,
    continuous: bool = False,
) -> list[Chosen]:
    """Each distinct metric, with its settings resolved for this data."""
    found: list[tuple[str, Metric]] = []
    for spec in each(metrics):
        name, metric = _build(spec, find)
        try:
            metric = metric.resolve(dataset, factor_names)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None
        metric = metric.for_continuous() if continuous else metric
        if (name, metric) not in found:
            found.append((name, metric))
    if not found:
        raise InputError("no metrics were asked for")
    return [
        Chosen(name=name, metric=m, variant=_variant(m, [o for key, o in found if key == name]))
        for name, m in found
    ]


def score_sample(
    sample: Sample,
    metrics: MetricSpec | Iterable[MetricSpec] = DEFAULT_METRICS,
    *,
    dataset: str | None = None,
    intervals: bool = False,
    shuffled: bool = False,
    seed: int = 0,
    find: Finder = _built_in,
) -> list[Scored]:
    """Each metric's scores, settings, matrix and warnings.

    `dataset` settles only the metrics' settings: the sample says which factors are categorical.
    `find` looks a name up.
    """
    rows, latents = sample.codes.shape
    if rows < MIN_ROWS:
        hint = "; are the codes transposed?" if latents > rows else ""
        raise InputError(f"too few rows: {rows}, and a score needs at least {MIN_ROWS}{hint}")
    scored = []
    continuous = sample.factors is not None and bool(sample.continuous)
    for chosen in choose(metrics, dataset, sample.factor_names, find, continuous):
        name, metric = chosen.name, chosen.metric
        evaluation = evaluate(name, metric, sample, seed)
        values = evaluation.values
        widths = margins(name, metric, sample, seed) if intervals and values else {}
        if intervals and (lacking := [key for key in values if key not in widths]):
            evaluation.warnings.append(
                f"no interval for {', '.join(lacking)}: half of the rows do not give a score"
            )
        # Shuffling cannot change a score that does not look at the factors.
        label_free = metric.needs_decoder or metric.label_free
        baseline = shuffled and values and sample.factors is not None and not label_free
        scored.append(
            Scored(
                name=name,
                metric=metric,
                variant=chosen.variant,
                evaluation=evaluation,
                intervals={
                    key: (value - widths[key], value + widths[key])
                    for key, value in values.items()
                    if key in widths
                },
                shuffled=shuffled_scores(name, metric, sample, seed) if baseline else {},
            )
        )
    return scored


def notes(scored: Sequence[Scored]) -> list[str]:
    """Each reason for a missing score and each warning once, after the names it applies to."""
    grouped: dict[str, list[str]] = {}
    for item in scored:
        for key, reason in item.evaluation.missing.items():
            grouped.setdefault(f"no score: {reason}", []).append(key + item.variant)
        for warning in item.evaluation.warnings:
            grouped.setdefault(warning, []).append(item.name + item.variant)
    return [f"{', '.join(names)}: {text}" for text, names in grouped.items()]


def flatten(scored: Sequence[Scored]) -> dict[str, float]:
    """The mapping that `score` returns."""
    flat = {}
    for item in scored:
        for key in item.names:
            label = key + item.variant
            flat[label] = item.evaluation.values.get(key, math.nan)
            if key in item.intervals:
                flat[f"{label}:low"], flat[f"{label}:high"] = item.intervals[key]
            if key in item.shuffled:
                flat[f"{label}:shuffled"] = item.shuffled[key]
    return flat
