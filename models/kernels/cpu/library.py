"""Building the C kernels, once for each kind of CPU, and calling them."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs
import torch
from torch import Tensor

from disbench.base.locks import locked
from disbench.base.paths import file_hash
from disbench.spec import digest

SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
TARGETS = {
    "AVX-512": "-DV=16 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512",
    "AVX2": "-DV=8 -mavx2 -mfma",
    "NEON": "-DV=4",
    "portable": "-DV=4",
}
"""Never -march=native: a node may only use what another has built if the name says all it needs."""
FLAGS = "-O2 -ffp-contract=fast -fno-math-errno -pthread"
TOLERANCE = 1e-4
"""Rounding gives a relative error of a few millionths, and a wrong index about 1."""
_NUMBERS: dict[type, type] = {bool: ctypes.c_long, int: ctypes.c_long, float: ctypes.c_double}


class KernelError(RuntimeError):
    """The kernels cannot be built here, or do not agree with torch."""


def target() -> str:
    """The instructions that torch uses here, so that ATEN_CPU_CAPABILITY limits the kernels too."""
    other = "NEON" if platform.machine().lower() in ("aarch64", "arm64") else "portable"
    named = {"AVX512": "AVX-512", "AVX2": "AVX2"}
    return named.get(torch.backends.cpu.get_cpu_capability(), other)


def _build(path: Path, flags: list[str]) -> None:
    """Under another name first, so that a killed build leaves nothing that could be loaded."""
    found = next(filter(shutil.which, ("cc", "gcc", "clang")), "")
    if not (compiler := shlex.split(os.environ.get("CC") or found)):
        raise KernelError("there is no C compiler. Install GCC or Clang, or name one in CC")
    with TemporaryDirectory(dir=path.parent) as folder:
        built, sources = Path(folder, path.name), [s for s in SOURCES if s.suffix == ".c"]
        command: list = [*compiler, *flags, "-shared", "-fPIC", *sources, "-lm", "-o", built]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = sorted(done.stderr.splitlines(), key=lambda line: "error" not in line)
            raise KernelError(f"{compiler[0]} ended with {done.returncode}. {''.join(said[:1])}")
        with built.open("rb+") as file:
            os.fsync(file.fileno())
        built.replace(path)


@cache
def library() -> ctypes.CDLL:
    """From the user's cache. The compiler is no part of its name: a node need not have one."""
    flags = f"{FLAGS} {TARGETS[target()]}".split()
    system = flags, sys.platform, platform.machine(), platform.libc_ver()
    name = f"{target()}-{digest([system, *map(file_hash, SOURCES)])}.so"
    path = platformdirs.user_cache_path("disbench-compiled") / name
    with suppress(OSError):
        return ctypes.CDLL(str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path.with_suffix(".lock")):
            with suppress(OSError):  # another worker may have built it meanwhile
                return ctypes.CDLL(str(path))
            _build(path, flags)
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise KernelError(f"cannot build {path}: {error}") from error


def call(name: str, *arguments: Tensor | ctypes.Array | int | float | None) -> None:
    """Tensors, which must be contiguous float32, go as pointers; numbers as longs and doubles."""
    function = getattr(library(), name)
    if not function.argtypes:
        function.argtypes = [_NUMBERS.get(type(value), ctypes.c_void_p) for value in arguments]
    if not function(*[a.data_ptr() if isinstance(a, Tensor) else a for a in arguments]):
        raise MemoryError(f"the kernel {name} ran out of memory")


def in_memory(gradient: Tensor) -> Tensor:
    """Contiguous. Autograd has a kind of zeros that only claims to be, and points at nothing."""
    return gradient.contiguous() if gradient.data_ptr() else gradient.new_zeros(gradient.shape)


def random(*shapes: Sequence[int]) -> list[Tensor]:
    """Input for a check, which leaves torch's own generator alone."""
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator, dtype=torch.float32) for shape in shapes]


def compare(what: str, found: Iterable[Tensor], exact: Sequence[Tensor]) -> None:
    """Raise unless a kernel's results are torch's."""
    for ours, theirs in zip(found, exact, strict=True):
        error, size = float((ours - theirs).norm()), float(theirs.norm())
        if not error <= TOLERANCE * size:
            raise KernelError(f"{what} differs from torch's by {error:.2g} in {size:.2g}")
