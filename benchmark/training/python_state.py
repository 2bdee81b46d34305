"""Values that a loss keeps in Python, which no checkpoint holds and a CUDA graph would freeze."""

import inspect
import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disbench.models import Method
from disbench.training.trial import trial_values

_BOOKKEEPING = set(vars(nn.Module()))


def _summary(value: Any, depth: int = 3) -> Any:
    """Something comparable that changes when the value does, got without waiting for a GPU."""
    if isinstance(value, int | float | complex | str | bytes | np.generic | itertools.count):
        return repr(value)
    if isinstance(value, Tensor):
        return id(value), value._version
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.Generator):
        return _summary(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return _summary(value.get_state())
    if isinstance(value, torch.Generator):
        return _summary(value.get_state().tolist())
    if not depth or isinstance(value, nn.Module | type | ModuleType):
        return id(value)
    if isinstance(value, dict):
        return {key: _summary(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | deque):
        return [_summary(item, depth - 1) for item in value]
    # Some objects give a new view of their attributes each time, whose own id says nothing.
    return _summary(dict(vars(value)), depth) if hasattr(value, "__dict__") else id(value)


def _values(model: nn.Module) -> Iterator[tuple[str, Any]]:
    """What the layers hold, and what a user's classes and their files do."""
    for path, layer in model.named_modules():
        for name in vars(layer).keys() - _BOOKKEEPING:
            yield f"self.{path}.{name}".replace("..", "."), vars(layer)[name]
    for kind in {base for layer in model.modules() for base in type(layer).__mro__}:
        if not kind.__module__.startswith(("builtins", "torch.", "disbench.models.")):
            for name, value in vars(kind).items():
                yield f"{kind.__name__}.{name}", value
                if isinstance(value, FunctionType):  # a decorator's own file is not the user's
                    yield from getattr(inspect.unwrap(value), "__globals__", {}).items()


def generators() -> dict[str, Any]:
    return {
        "Python's random generator": random.getstate(),
        "NumPy's random generator": _summary(np.random.get_state()),
        "torch's CPU generator": _summary(torch.default_generator),
    }


def _changed(state: Callable[[], dict[str, Any]], step: Callable[[], object]) -> list[str]:
    before = state()
    step()
    return sorted(name for name, value in state().items() if before.get(name) != value)


def _held(model: nn.Module) -> dict[str, Any]:
    return {f"`{name}`": _summary(value) for name, value in _values(model) if "__" not in name}


def changed_by(step: Callable[[], object], model: nn.Module) -> list[str]:
    """Take the step, and name the Python values that it changed."""
    return _changed(lambda: generators() | _held(model), step)


def lost_by_saving(model: Method, step: int) -> list[str]:
    """What a step changes besides the `state_dict` and the generators, which each step seeds."""
    trial_values(model, step)  # which may fill caches, once
    saved = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    first = trial_values(model, step)
    model.load_state_dict(saved)
    again: list[float] = []
    named = _changed(lambda: _held(model), lambda: again.extend(trial_values(model, step)))
    return named or ([] if np.array_equal(first, again, equal_nan=True) else ["a value"])
