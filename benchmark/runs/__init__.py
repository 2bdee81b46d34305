"""From names and stored settings to components, models and rows.

`disbench.runs(...)` is also the function behind `bench runs`: see `disbench.api.runs.runs`. A
package and a function cannot share a name, and stored plugins and queued jobs import from this
package, so the package passes a call on.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    @property
    def __wrapped__(self) -> Callable[..., Any]:  # where `inspect` looks for the signature
        return import_module("disbench.api.runs").runs

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> tuple:
        return import_module, (__name__,)


sys.modules[__name__].__class__ = _Callable
