"""`disbench.check`: the conformance checks, on a user's own classes."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from disbench.base.errors import UsageError
from disbench.execution.scoring import metric_of
from disbench.runs.components import Catalog
from disbench.runs.conformance import Finding, check_metric, check_model, check_regime
from disbench.runs.kinds import DATA, METRIC, NETWORK, REGIME, stored_settings
from disbench.spec import with_inputs
from disbench.store.folders import ResultsFolder
from disbench.study.load import load_study

_STUDY = {
    "dataset": {"name": "dsprites", "train_size": 2000, "test_size": 2000},
    "models": ["pca"],
    "metrics": ["mig"],
    "train": {"batch_size": 8},
}


def _study_of(subject: Any) -> Any:
    """A study as it is, or a small one around a class."""
    if isinstance(subject, Mapping | os.PathLike) or (
        isinstance(subject, str) and ".py:" not in subject
    ):
        return subject
    places = {
        REGIME: {"regimes": [subject]},
        METRIC: {"metrics": [subject]},
        DATA: {"dataset": subject},
        NETWORK: {"models": [{"name": "vae", "architecture": subject}]},
    }
    for kind, place in places.items():
        with suppress(UsageError):
            Catalog(Path.cwd()).find(kind, subject)
            return _STUDY | place
    return _STUDY | {"models": [subject]}


def findings(subject: Any, profile: str | None, overrides: Sequence[str]) -> Iterator[Finding]:
    study = load_study(_study_of(subject), profile, overrides)
    own = study.catalog.plugins
    seen: set[object] = set()
    if not own:
        raise UsageError("this study names no class or function of yours, so nothing is checked.")
    with tempfile.TemporaryDirectory(prefix="disbench-check-") as scratch:
        results = ResultsFolder(Path(scratch))
        study.catalog.keep(results.code)
        for run in with_inputs(study.runs):
            data, model = study.data[run.data_key], (run.model, run.params.get("architecture"))
            if model not in seen and "plugins" in run.params:
                yield from check_model(run, data, results)
            rows = run.regime, run.dataset in own and run.dataset
            if rows not in seen and {run.regime, run.dataset} & own.keys():
                regime = stored_settings(REGIME, run.regime, run.regime_params, results.code)
                yield from check_regime(
                    run.regime if run.regime in own else run.dataset, regime, data
                )
            for estimator in study.wanted.estimators[run.data_key]:
                if estimator.name not in seen and estimator.name in own:
                    yield from check_metric(estimator.name, metric_of(estimator, results), data)
                    seen.add(estimator.name)
            seen |= {model, rows}


def check(
    subject: Any, *, profile: str | None = None, overrides: Sequence[str] = ()
) -> list[Finding]:
    """Test that your classes behave as the engine assumes, and return a `Finding` for each check.

    `subject` may be a class, a function or `file.py:Name`, which is tried on dSprites. It may also
    be a study, whose own models, regimes and metrics are tried with its settings and data. A check
    that fails raises an `AssertionError`.
    """
    found = list(findings(subject, profile, overrides))
    if failed := [f"{f.subject}: {f.check}: {f.detail}" for f in found if f.verdict == "failed"]:
        raise AssertionError("\n".join(failed))
    return found
