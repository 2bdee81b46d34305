"""Which devices a study uses, and how many workers."""

import json
import math
import re
import subprocess
import sys
from collections.abc import Callable

import joblib
import psutil
import torch

from disbench.base.errors import UsageError

_WORKER_BYTES = 1.5 * 2**30

# In a process of its own, since the launcher would otherwise hold memory on every GPU.
_PROBE = """
import json, sys, torch
for name in sys.argv[1:]:
    try:
        ones = torch.ones(8, 8, device=name)
        fault = "" if (ones @ ones).sum().item() == 512 else "it gave a wrong sum"
    except Exception as error:
        fault = (str(error).strip() or repr(error)).splitlines()[0]
    print("probed", json.dumps([name, fault]), flush=True)
"""
_OLD = re.compile("kernel image|ARCH_MISMATCH|driver", re.IGNORECASE)
_CU126 = (
    "An older GPU (such as a V100) or driver needs torch's CUDA 12.6 build: "
    "see the cu126 wheel at pytorch.org/get-started/locally"
)


def gpu_faults(names: list[str]) -> dict[str, str]:
    """Try one operation on each GPU, and say why it failed on those where it did.

    torch calls a GPU available even if this build has no code for it.
    """
    done = subprocess.run(
        [sys.executable, "-P", "-c", _PROBE, *names], capture_output=True, text=True
    )
    found = dict(json.loads(line) for line in re.findall("^probed (.*)", done.stdout, re.MULTILINE))
    crash = f"a first operation ended its process with status {done.returncode}"
    return {
        name: f"torch {torch.__version__} cannot use {name}: {fault.rstrip('.')}."
        + (f" {_CU126}." if _OLD.search(fault) else "")
        for name in names
        if (fault := found.get(name, crash))
    }


def choose_gpus(device: str, warn: Callable[[str], object] = print) -> list[str]:
    """The working GPUs that `--device` names; none means the CPU. `auto` warns of the others."""
    if device == "cpu":
        return []
    if not re.fullmatch(r"auto|cuda|cuda:\d+(,cuda:\d+)*", device):
        raise UsageError(
            f"unknown device '{device}'. Use auto, cpu, cuda, cuda:0 or cuda:0,cuda:1."
        )
    # The count comes from the driver's own library, so it includes GPUs that torch cannot start.
    visible = [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    chosen = visible if device in ("auto", "cuda") else list(dict.fromkeys(device.split(",")))
    if device != "auto" and (not chosen or not set(chosen) <= set(visible)):
        raise UsageError(
            f"--device {device} is not available: torch {torch.__version__} sees "
            f"{', '.join(visible) or 'no GPU'}. Use --device auto."
        )
    faults = gpu_faults(chosen) if chosen else {}
    for fault in faults.values():
        if device != "auto":
            raise UsageError(fault)
        warn(fault)
    return [name for name in chosen if name not in faults]


def cpu_workers(gpus: int) -> int:
    """One per core that feeds no GPU, as far as the memory goes."""
    return max(1, min(cores() - gpus, int(psutil.virtual_memory().total / _WORKER_BYTES)))


def most_memory(device: str) -> float:
    """The bytes that a run could have here. Asking a GPU would start CUDA in this process."""
    on_gpu = device != "cpu" and torch.cuda.device_count()
    return math.inf if on_gpu else psutil.virtual_memory().total


def cores() -> int:
    return joblib.cpu_count()


def default_stack_size(on_gpu: bool) -> int:
    """A CPU gains nothing from stacking: see docs/speed.md."""
    return 32 if on_gpu else 1
