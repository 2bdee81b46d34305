"""Which devices a local study uses, and how many workers."""

import os
import re

import joblib
import torch

from disbench.base.errors import UsageError

_WORKER_BYTES = 1.5 * 2**30


def choose_gpus(device: str) -> list[str]:
    """The GPUs that `--device` names; none means the CPU."""
    if device == "cpu":
        return []
    visible = [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    visible = visible if visible and torch.cuda.is_available() else []
    if device == "auto":
        return visible
    if not re.fullmatch(r"cuda|cuda:\d+(,cuda:\d+)*", device):
        raise UsageError(
            f"unknown device '{device}'. Use auto, cpu, cuda, cuda:0 or cuda:0,cuda:1."
        )
    chosen = visible if device == "cuda" else list(dict.fromkeys(device.split(",")))
    if not chosen or not set(chosen) <= set(visible):
        raise UsageError(
            f"--device {device} is not available: torch {torch.__version__} sees "
            f"{', '.join(visible) or 'no GPU'}. Use --device auto."
        )
    return chosen


def cpu_workers(gpus: int) -> int:
    """One per core that feeds no GPU, as far as the memory goes."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(cores() - gpus, int(memory / _WORKER_BYTES)))


def cores() -> int:
    return joblib.cpu_count()


def default_stack_size(on_gpu: bool) -> int:
    """A CPU gains nothing from stacking: see docs/speed.md."""
    return 32 if on_gpu else 1
