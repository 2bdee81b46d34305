"""A disentanglement benchmark harness with a results database.

The names below are imported when first used, so that only those that need torch pay for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disbench.datasets import load_dataset
    from disbench.execution.api import RunsFailed, run_study
    from disbench.execution.trained import load_model
    from disbench.metrics import score
    from disbench.reports.frames import load_results

_HOMES = {
    "RunsFailed": "disbench.execution.api",
    "load_dataset": "disbench.datasets",
    "load_model": "disbench.execution.trained",
    "load_results": "disbench.reports.frames",
    "run_study": "disbench.execution.api",
    "score": "disbench.metrics",
}

__all__ = ["RunsFailed", "load_dataset", "load_model", "load_results", "run_study", "score"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("disbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'disbench' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
