"""Scores on arrays.

Importing this package is quick: it never imports torch, and imports scikit-learn, scipy and
pandas only when they are used.
"""

from disbench.metrics.base import Evaluation, Metric, Result, evaluate, evaluate_together
from disbench.metrics.errors import InputError, MetricWarning, NotApplicable
from disbench.metrics.registry import METRICS
from disbench.metrics.sample import Sample, make_sample
from disbench.metrics.scoring import Scored, score, score_sample

__all__ = [
    "METRICS",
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
