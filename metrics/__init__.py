"""Scores on arrays.

Importing this package is quick: it never imports torch, and imports scikit-learn, scipy and
pandas only when they are used.
"""

from importlib import import_module
from typing import Any

from disbench.metrics.base import (
    ContinuousMetric,
    Evaluation,
    Metric,
    Result,
    evaluate,
    evaluate_together,
)
from disbench.metrics.errors import InputError, MetricWarning, NotApplicable
from disbench.metrics.registry import METRICS
from disbench.metrics.sample import Sample, make_sample
from disbench.metrics.scoring import Scored, score_sample

score: Any

__all__ = [
    "METRICS",
    "ContinuousMetric",
    "Evaluation",
    "InputError",
    "Metric",
    "MetricWarning",
    "NotApplicable",
    "Result",
    "Sample",
    "Scored",
    "evaluate",
    "evaluate_together",
    "make_sample",
    "score",
    "score_sample",
]


def __getattr__(name: str) -> Any:
    """`score` knows data sets and files, so it lives above this package, and is only named here."""
    if name != "score":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return import_module("disbench").score
