"""The source of a live object, which may have no text: its code and the values that it names.

A hash of a pickle will not do: it holds addresses, the cell's number and the order of sets.
"""

import copyreg
import dis
import hashlib
import sys
from bisect import bisect_left
from collections.abc import Iterator
from functools import _lru_cache_wrapper, cached_property
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from disbench.base.errors import UsageError
from disbench.plugins.imports import is_own, own_root

_CODE = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable")
_DEFINED_IN_PYTHON = 1 << 9  # a type's flag
_DERIVED = ("_abc_impl", "__hash__")


def is_own_module(name: str) -> bool:
    """A script's, a notebook's and `exec`'s modules have no file, or one that is the user's."""
    if name == "__main__" or name not in sys.modules:
        return True
    top = name.partition(".")[0]
    package, file = (
        getattr(sys.modules.get(n), "__dict__", {}).get("__file__") for n in (top, name)
    )
    return top != "disbench" and is_own(package or file)


def _globals_used(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
        elif step.opname == "IMPORT_NAME" and own_root(step.argval):
            raise UsageError(
                f"{code.co_qualname} imports {step.argval} as it runs, so disbench would not "
                "notice an edit to that module. Import it at the top."
            )
        elif isinstance(step.argval, CodeType):
            yield from _globals_used(step.argval)


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Without what a docstring or the layout adds. A jump names its target by its place here."""
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    return [
        (s.opname, bisect_left(offsets, s.argval) if s.opcode in dis.hasjrel else s.argval)
        for s in steps
    ]


def _parts(value: Any, exact: bool) -> Any:
    """What the value consists of, one level down."""
    torch = sys.modules.get("torch")
    if not exact:
        if isinstance(value, CodeType):
            return [value.co_argcount, value.co_varnames, _instructions(value)]
        if torch and isinstance(value, torch.Tensor) and value.is_floating_point():
            return [str(value.dtype), list(value.shape)]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f":
            return [str(value.dtype), list(value.shape) or value.item()]
    if isinstance(value, dict | MappingProxyType):
        return [type(value).__name__, *value.items()]
    if isinstance(value, set | frozenset):
        return sorted(identity(item, exact) for item in value)
    if isinstance(value, CodeType):
        return [value.co_argcount, *(getattr(value, part) for part in _CODE)]
    if isinstance(value, CellType):
        return [] if value == CellType() else [value.cell_contents]
    if isinstance(value, staticmethod | classmethod):
        return [type(value), value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, FunctionType):
        code, scope = value.__code__, value.__globals__
        if not is_own_module(scope.get("__name__", "")):  # such as a library's decorator
            return [scope["__name__"].partition(".")[0], code.co_qualname, value.__closure__]
        used = {name: scope[name] for name in _globals_used(code) if name in scope}
        return [code, value.__defaults__, value.__kwdefaults__, value.__closure__, used]
    if isinstance(value, type | ModuleType):
        home = value.__module__ if isinstance(value, type) else value.__name__
        # A class that `exec` made without a `__name__` claims to be a built-in.
        from_exec = home == "builtins" and getattr(value, "__flags__", 0) & _DEFINED_IN_PYTHON
        if not (from_exec or is_own_module(home)):
            return [home.partition(".")[0], value.__name__]  # wherever an upgrade moves it to
        members = {
            name: member
            for name, member in sorted(vars(value).items())
            if name not in _DERIVED and (name[:2] != "__" or isinstance(member, FunctionType))
        }
        fields = getattr(value, "model_fields", {})
        settings = {k: [f.annotation, f.default, f.metadata] for k, f in fields.items()}
        return [value.__name__, getattr(value, "__bases__", ()), members, settings]
    if torch and isinstance(value, torch.Tensor):
        data = value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes()
        return [str(value.dtype), list(value.shape), data]
    if isinstance(value, _lru_cache_wrapper):
        return [value.__wrapped__]
    registered = copyreg.dispatch_table.get(type(value))  # unions, patterns, NumPy's functions
    reduced = registered(value) if registered else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def identity(thing: Any, exact: bool = False) -> str:
    """Follows classes, functions and the values that they name, as far as installed code.

    Docstrings and rounding do not count, and arrays of floats are left to the witness. With
    `exact` they all count, which gives the hash that release 2 stored.
    """
    total = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that no other gets its id

    def add(value: Any) -> None:
        if type(value) is float and not exact:
            total.update(f"{value:.5e},".encode())
        elif value is None or type(value) in (bool, int, float, complex, str):
            total.update(f"{value!r},".encode())
        elif type(value) is bytes:
            total.update(hashlib.sha256(value).digest())
        elif type(value) in (list, tuple):
            total.update(f"{type(value).__name__}{len(value)}".encode())
            for item in value:
                add(item)
        elif id(value) in seen:
            total.update(f"@{seen[id(value)][0]}".encode())
        else:
            seen[id(value)] = len(seen), value
            add(_parts(value, exact))

    add(thing)
    return total.hexdigest()[:16]
