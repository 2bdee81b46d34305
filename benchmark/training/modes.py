"""Ways to execute a step, from the fastest to the plainest."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
import torch

from disbench.base.errors import first_line
from disbench.base.paths import file_hash
from disbench.models import kernels
from disbench.models.kernels.check import ChainShape, check_kernels
from disbench.models.kernels.cpu.library import target
from disbench.spec import digest

GPU_SECONDS_TO_COMPILE = 180
"""What each loss to be compiled must have ahead of it. docs/speed.md gives the reasons."""


@dataclass(frozen=True)
class Mode:
    kernels: bool = False  # Triton's
    compiled: bool = False
    graphed: bool = False
    cpu_kernels: bool = False

    def __str__(self) -> str:
        used = {
            "Triton kernels": self.kernels,
            f"{target()} kernels": self.cpu_kernels,
            "torch.compile": self.compiled,
            "CUDA graph": self.graphed,
        }
        return " + ".join(name for name, on in used.items() if on) or "eager"

    def fallbacks(self) -> list["Mode"]:
        """This mode, then what to try when it fails."""
        uncompiled, stock = replace(self, compiled=False), replace(self, kernels=False)
        ladder = [self, uncompiled, Mode(self.kernels), stock, Mode(graphed=self.graphed), Mode()]
        # The kernels alone come before any mode without them, but plain PyTorch comes last.
        return sorted(dict.fromkeys(ladder), key=Mode().__eq__)


def resolve_precision(precision: str, device: torch.device, notes: list[str]) -> str:
    """The precision that `device` will really use."""
    if device.type != "cuda":
        return "float32" if precision == "auto" else precision
    if precision not in ("auto", "bfloat16"):
        return precision
    if torch.cuda.get_device_capability(device) >= (8, 0):
        return "bfloat16"
    if precision == "bfloat16":
        notes.append("training in float32, because this GPU has no bfloat16 arithmetic")
    return "float32"


def first_mode(chains: set[ChainShape], device: torch.device, precision: str) -> Mode:
    """The fastest mode that costs next to nothing to set up."""
    if device.type == "cuda":
        return Mode(kernels=bool(chains) and precision == "bfloat16", graphed=True)
    return Mode(cpu_kernels=precision == "float32")


def compiling_pays(device: torch.device, seconds_left: float, losses: int) -> bool:
    """Whether to compile so many losses. A CPU does not: compiled code cannot call its kernels.

    `seconds_left` is what their remaining steps would take uncompiled, or 0 until that is timed.
    """
    return device.type == "cuda" and seconds_left > GPU_SECONDS_TO_COMPILE * losses


def keep_compiled_code() -> None:
    """torch's own default is under /tmp, which a cluster's next job does not see.

    Each state of our Triton kernels has its own, since torch's keys do not cover their gradients.
    """
    # Planning a study makes torch export its default, which must not pass for the user's choice.
    chosen = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    defaults = [Path(folder, "torchinductor_*") for folder in ("/tmp", tempfile.gettempdir())]
    if not chosen or any(Path(chosen).match(str(default)) for default in defaults):
        state = digest([*map(file_hash, sorted(Path(kernels.__file__).parent.glob("*.py")))])
        cache = platformdirs.user_cache_path("disbench-compiled") / state
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)


def verified(
    mode: Mode, chains: set[ChainShape], device: torch.device, dtype: torch.dtype, notes: list[str]
) -> Mode:
    """The mode, less the kernels if they fail their check on these chains and this machine."""
    if mode.kernels:
        try:
            check_kernels(chains, device, dtype)
        except Exception as error:
            notes.append(f"training without the Triton kernels: {first_line(error)}")
            return replace(mode, kernels=False)
    return mode
