"""The most memory that this process has needed on its device."""

import resource
import sys
from pathlib import Path

import torch


def peak_bytes(device: torch.device) -> int:
    """On a GPU, what torch has reserved since the last reset; else the peak resident size."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    try:
        # Linux's getrusage would count the parent's peak too.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
