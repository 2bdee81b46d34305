"""What this machine is, and whether it has the tools that the fast path needs."""

import importlib.util
import os
import platform
import shutil
import subprocess
from collections.abc import Iterator

import psutil
import torch

from disbench.speed.accept.checks import Check, check


def checks(device: torch.device) -> Iterator[Check]:
    on_gpu = device.type == "cuda"
    name = torch.cuda.get_device_name(device) if on_gpu else f"{platform.machine()} CPU"
    figures: dict[str, object] = {
        "cores": os.cpu_count(),
        "host_bytes": psutil.virtual_memory().total,
    }
    if on_gpu:
        figures |= {
            "capability": torch.cuda.get_device_capability(device),
            "built_for": torch.cuda.get_arch_list(),
            "cuda": torch.version.cuda,
            "free_and_total_bytes": torch.cuda.mem_get_info(device),
        }
        if shutil.which("nvidia-smi"):
            query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
            figures["driver"] = subprocess.run(query, capture_output=True, text=True).stdout.split()
    ones = torch.ones(64, 64, device=device)
    right = (ones @ ones).sum().item() == 64**3
    yield check("one operation", right, "wrong", f"{name}, torch {torch.__version__}", **figures)

    if on_gpu:
        compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
        tools = {
            "Triton": bool(importlib.util.find_spec("triton")),
            "a C compiler, which Triton needs": any(map(shutil.which, compilers)),
        }
        for tool, present in tools.items():
            yield check(tool, present, "fallback", "" if present else "not found")
