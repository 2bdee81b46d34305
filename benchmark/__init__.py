"""A disentanglement benchmark harness with a results database.

The names below are imported when first used, so that only those that need torch pay for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disbench import datasets, metrics, models
    from disbench.api.audit import audit, audit_report
    from disbench.api.bundle import bundle
    from disbench.api.check import check
    from disbench.api.maintain import cancel, prune, rebuild, status
    from disbench.api.merging import merge
    from disbench.api.results import compare, export, load_results, report, show
    from disbench.api.run import RunsFailed, run_study
    from disbench.api.runs import runs
    from disbench.api.score import save_codes, score, score_codes
    from disbench.api.splits import load_split
    from disbench.api.tidy import delete, empty_bin, list_bin, rename, undo_delete
    from disbench.base.errors import UsageError
    from disbench.datasets import load_dataset
    from disbench.inputs.columns import Columns
    from disbench.runs.trained import load_model
    from disbench.web.server import browse

_HOMES = {
    "Columns": "disbench.inputs.columns",
    "UsageError": "disbench.base.errors",
    "RunsFailed": "disbench.api.run",
    "bundle": "disbench.api.bundle",
    "browse": "disbench.web.server",
    "check": "disbench.api.check",
    "load_dataset": "disbench.datasets",
    "load_model": "disbench.runs.trained",
    "load_split": "disbench.api.splits",
    "merge": "disbench.api.merging",
    "run_study": "disbench.api.run",
    **dict.fromkeys(["audit", "audit_report"], "disbench.api.audit"),
    **dict.fromkeys(["save_codes", "score", "score_codes"], "disbench.api.score"),
    **dict.fromkeys(
        ["compare", "export", "load_results", "report", "show"], "disbench.api.results"
    ),
    **dict.fromkeys(["cancel", "prune", "rebuild", "status"], "disbench.api.maintain"),
    **dict.fromkeys(
        ["delete", "empty_bin", "list_bin", "rename", "undo_delete"], "disbench.api.tidy"
    ),
}

__all__ = [
    "RunsFailed",
    "UsageError",
    "compare",
    "load_dataset",
    "load_model",
    "load_results",
    "run_study",
    "score",
]
__all__ += ["cancel", "check", "export", "merge", "prune", "rebuild", "report", "show", "status"]
__all__ += ["audit", "audit_report", "browse", "runs"]
__all__ += ["Columns", "datasets", "load_split", "metrics", "models", "save_codes", "score_codes"]
__all__ += ["bundle", "delete", "empty_bin", "list_bin", "rename", "undo_delete"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("disbench")
    if name in ("datasets", "metrics", "models", "runs"):  # the last can be called
        return import_module(f"disbench.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'disbench' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
