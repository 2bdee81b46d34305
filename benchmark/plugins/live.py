"""A class, function or network from a notebook or a script, kept as it stood in memory."""

import base64
import functools
import io
import pickle
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import cloudpickle
from pydantic import BaseModel

from disbench.base.errors import UsageError, first_line
from disbench.plugins.identity import identity, is_own_module

_PYTHON = "{}.{}".format(*sys.version_info)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, functools._lru_cache_wrapper) and is_own_module(obj.__module__):
            return functools.lru_cache, (obj.__wrapped__,)  # else it would go by its name alone
        if isinstance(obj, functools.cached_property):
            return type(obj), (obj.func,), {"attrname": obj.attrname}
        if isinstance(obj, type) and issubclass(obj, BaseModel) and is_own_module(obj.__module__):
            obj.model_rebuild(raise_errors=False)  # pydantic 2.12 cannot unpickle an unbuilt one
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # Given its id, loading would write the stored state over the user's own class.
            make, (*arguments, _, extra), state, *rest = reduced
            state[0].pop("__pydantic_parent_namespace__", None)  # unrelated local variables
            return make, (*arguments, None, extra), state, *rest
        return reduced


def name_of(thing: Any) -> str:
    """A class's or a function's name, or else that of the object's class."""
    return getattr(thing, "__name__", type(thing).__name__).strip("<>")


@dataclass(frozen=True)
class LivePlugin:
    """A pickle of the class, and of the user's functions and values that it names."""

    main: str
    digest: str
    python: str
    pickled: str
    source_hash: str = ""  # known only where it was read from memory

    @classmethod
    def of(cls, thing: Any) -> Self:
        stream, title = io.BytesIO(), name_of(thing)
        with ExitStack() as restore:
            for name, module in list(sys.modules.items()):
                if type(module) is ModuleType and module.__name__ == name and is_own_module(name):
                    cloudpickle.register_pickle_by_value(module)
                    restore.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                _Pickler(stream).dump(thing)
                exact, source = identity(thing, exact=True), identity(thing)
            except (pickle.PicklingError, TypeError, RecursionError) as error:
                raise UsageError(
                    f"{title} uses a value that cannot be sent to a worker "
                    f"({first_line(error)}). Create that value inside a method."
                ) from error
        return cls(title, exact, _PYTHON, base64.b64encode(stream.getvalue()).decode(), source)

    def load(self) -> dict[str, Any]:
        if self.python != _PYTHON:
            raise UsageError(
                f"{self.main} was stored from memory by Python {self.python}, and loads only "
                f"there. This is Python {_PYTHON}."
            )
        try:
            return {self.main: pickle.loads(base64.b64decode(self.pickled))}
        except Exception as error:
            raise UsageError(f"{self.main} failed to load: {first_line(error)}") from error
