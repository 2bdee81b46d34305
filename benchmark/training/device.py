"""The settings under which a process trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from disbench.training.modes import keep_compiled_code


@contextmanager
def training_on(device: torch.device) -> Iterator[None]:
    """Enter this before torch starts its threads, which copy the setting for denormal numbers."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.reset_peak_memory_stats(device)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions keep only 10 bits
    keep_compiled_code()
    # The gradients of sure pixels underflow, and a CPU is many times slower on such numbers.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
