"""Scores as text for people, and as JSON for programs."""

import json
import math
from typing import Any

from disbench.base.errors import listed
from disbench.base.text import aligned
from disbench.metrics.sample import Sample
from disbench.metrics.scoring import Scored, flatten


def summary(sample: Sample, latent_names: list[str] | None) -> str:
    """One line on what is about to be scored, so that a misread file shows."""
    factors = [
        f"{name} (categorical)" if k in sample.categorical else name
        for k, name in enumerate(sample.factor_names)
    ]
    rows, latents = sample.codes.shape
    named = f" ({listed(latent_names)})" if latent_names else ""
    grouped = "" if sample.groups is None else f"; {len(set(sample.groups.tolist())):,} groups"
    return f"{rows:,} rows{grouped}; {latents} latents{named}; factors: {listed(factors)}"


def table(scored: list[Scored]) -> str:
    rows = [["metric", "score", "95% interval", "shuffled", "better"]]
    for item in scored:
        values = item.evaluation.values
        for key, better in zip(item.names, item.metric.all_outputs().values(), strict=True):
            rows.append(
                [
                    item.title(key),
                    f"{values[key]:.4f}" if key in values else "missing",
                    "{:.4f} to {:.4f}".format(*item.intervals[key])
                    if key in item.intervals
                    else "",
                    f"{item.shuffled[key]:.4f}" if key in item.shuffled else "",
                    better,
                ]
            )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return "\n".join(aligned(list(zip(*columns, strict=True))))


def _json_safe(value: Any) -> Any:
    """`value` with arrays as lists, and null for NaN, which JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_safe(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def as_json(scored: list[Scored]) -> str:
    """What `score` returns, with null for a missing score."""
    return json.dumps(_json_safe(flatten(scored)), indent=2)


def details(sample: Sample, scored: list[Scored]) -> str:
    """JSON with each metric's settings, matrix, per-factor scores, reasons and warnings."""
    metrics = [
        {
            "name": item.name,
            "version": item.metric.version,
            "settings": item.metric.model_dump(mode="json"),
            **vars(item.evaluation),
            "intervals": item.intervals,
            "shuffled": item.shuffled,
        }
        for item in scored
    ]
    report = {"rows": len(sample.codes), "factors": sample.factor_names, "metrics": metrics}
    return json.dumps(_json_safe(report)) + "\n"
