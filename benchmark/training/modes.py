"""Ways to execute a step, from the fastest to the plainest."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
import torch

import disbench
from disbench.base.errors import first_line
from disbench.models import Method
from disbench.models.kernels.check import check_kernels
from disbench.models.networks import ConvChain

COMPILE_FROM = 1000
"""Steps below which compiling cannot pay for itself."""


@dataclass(frozen=True)
class Mode:
    kernels: bool = False
    compiled: bool = False
    graphed: bool = False

    def __str__(self) -> str:
        used = {
            "Triton kernels": self.kernels,
            "torch.compile": self.compiled,
            "CUDA graph": self.graphed,
        }
        return " + ".join(name for name, on in used.items() if on) or "eager"

    def fallbacks(self) -> list["Mode"]:
        """This mode, then what to try when it fails."""
        uncompiled = replace(self, compiled=False)
        ladder = [self, uncompiled, replace(uncompiled, graphed=False), Mode(graphed=self.graphed)]
        return list(dict.fromkeys([*ladder, Mode()]))


def resolve_precision(precision: str, device: torch.device) -> str:
    """The precision that `device` will really use."""
    if device.type != "cuda":
        return "float32" if precision == "auto" else precision
    if precision in ("auto", "bfloat16"):
        return "bfloat16" if torch.cuda.get_device_capability(device) >= (8, 0) else "float32"
    return precision


def fastest_mode(model: Method, device: torch.device, precision: str) -> Mode:
    if device.type != "cuda":
        return Mode()
    convolutional = any(isinstance(m, ConvChain) and m.suits_kernels for m in model.modules())
    return Mode(
        kernels=convolutional and precision == "bfloat16",
        compiled=model.setup.steps >= COMPILE_FROM,
        graphed=True,
    )


def keep_compiled_code() -> None:
    """torch's own default is under /tmp, which a cluster's next job does not see.

    Each version has its own, since torch's keys do not cover our kernels' backward passes.
    """
    # Planning a study makes torch export its default, which must not pass for the user's choice.
    chosen = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    defaults = [Path(folder, "torchinductor_*") for folder in ("/tmp", tempfile.gettempdir())]
    if not chosen or any(Path(chosen).match(str(default)) for default in defaults):
        cache = platformdirs.user_cache_path("disbench-compiled", version=disbench.__version__)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)


def verified(mode: Mode, device: torch.device, dtype: torch.dtype, notes: list[str]) -> Mode:
    """The mode, less the kernels if they fail their check on this machine."""
    if mode.kernels:
        try:
            check_kernels(device, dtype)
        except Exception as error:
            notes.append(f"training without the Triton kernels: {first_line(error)}")
            return replace(mode, kernels=False)
    return mode
