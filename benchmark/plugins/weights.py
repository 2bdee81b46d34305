"""The weights that a user's encoder reads: the files it opens, and the arrays it holds."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from disbench.base.paths import file_hash
from disbench.plugins.identity import identity, is_own_module
from disbench.plugins.imports import is_own

_WEIGHTS = {".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".onnx", ".h5", ".npy", ".npz"}
_WEIGHTS |= {".pkl", ".pickle", ".joblib", ".msgpack", ".tar"}
_DEPTH = 8
_watchers: list[set[str]] = []


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is only ever one."""

    def hook(event: str, arguments: tuple) -> None:
        named = _watchers and event == "open" and not isinstance(arguments[0], int)
        if named and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _watchers[-1].add(str(Path(os.fsdecode(arguments[0])).resolve()))

    sys.addaudithook(hook)


@contextmanager
def files_opened() -> Iterator[set[str]]:
    """Collects the files that Python opens for reading."""
    _listen()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def reachable(*roots: Any) -> list[Any]:
    """The networks, arrays and texts that these objects name, as far as installed code."""
    found, level = [], list(roots)
    seen: dict[int, Any] = {}
    for _ in range(_DEPTH):
        level = [seen.setdefault(id(value), value) for value in level if id(value) not in seen]
        found += [v for v in level if isinstance(v, nn.Module | Tensor | np.ndarray | str | Path)]
        level = [part for value in level for part in _parts(value)]
    return found


def _parts(value: Any) -> list[Any]:
    if isinstance(value, nn.Module):
        return [type(value)]
    if isinstance(value, CodeType):
        return list(value.co_consts)
    if isinstance(value, FunctionType):
        if not is_own_module(value.__globals__.get("__name__", "")):
            return list(value.__closure__ or ())
        names = [item for name, item in value.__globals__.items() if name[:2] != "__"]
        return [value.__code__, value.__defaults__, value.__closure__, *names]
    if isinstance(value, type | ModuleType):
        home = value.__module__ if isinstance(value, type) else value.__name__
        members = vars(value).items() if is_own_module(home) else ()
        return [item for name, item in members if name[:2] != "__" or name == "__init__"]
    return gc.get_referents(value)


def file_hashes(opened: set[str], held: list[Any], home: Path) -> list[str]:
    """Of what was read below `home`, and of files of weights that were read or named anywhere."""
    named = {home / text for text in held if isinstance(text, str | Path)}
    hashes = set()
    for path in named | set(map(Path, opened)):
        beside = str(path) in opened and path.is_relative_to(home)
        wanted = path.suffix in _WEIGHTS or (beside and path.suffix not in (".py", ".pyc"))
        with suppress(OSError, ValueError):  # most texts name no file
            if wanted and is_own(str(path)):
                hashes.add(file_hash(path))
    return sorted(hashes)


def array_hashes(held: list[Any]) -> list[str]:
    networks = [t for value in held if isinstance(value, nn.Module) for t in _state(value)]
    arrays = [value for value in held if isinstance(value, Tensor | np.ndarray)]
    return sorted({identity(array) for array in networks + arrays})


def _state(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if isinstance(value, Tensor)]
