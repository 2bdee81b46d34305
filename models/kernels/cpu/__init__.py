"""Kernels in C for one CPU core or a few: convolutions, dense layers, losses and Adam.

They are off unless a caller turns them on, and then serve only the calls that they can.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor
from torch._C._functorch import TransformType, get_interpreter_stack

_ON = ContextVar("cpu_kernels", default=False)
_PLAIN = Tensor, torch.nn.Parameter


@contextmanager
def turned(on: bool) -> Iterator[None]:
    token = _ON.set(on)
    try:
        yield
    finally:
        _ON.reset(token)


def _is_plain(tensor: Tensor) -> bool:
    in_memory = type(tensor) in _PLAIN and tensor.layout is torch.strided and tensor.is_cpu
    return in_memory and tensor.dtype is torch.float32 and tensor.numel() > 0


def serves(*tensors: Tensor, under_vmap: bool = False) -> bool:
    """Whether the kernels are on, and may take these. Only torch has forward-mode derivatives."""
    if torch.compiler.is_compiling() or not _ON.get():
        return False
    transforms = {level.key() for level in get_interpreter_stack() or ()}
    return (
        transforms <= ({TransformType.Vmap} if under_vmap else set())
        and torch.autograd.forward_ad._current_level < 0
        and not torch.is_autocast_enabled("cpu")
        and all(map(_is_plain, tensors))
    )
