"""How much memory a device has and has needed, and whether an error means that it ran out."""

import gc
import re

import psutil
import torch

from disbench.base.memory import peak_resident_bytes

# Only torch's own CUDA allocator raises OutOfMemoryError. The driver, its libraries, Triton and
# the CPU's allocator raise RuntimeError.
_SHORTAGE = re.compile(r"out of memory|_ALLOC(ATION)?_FAILED|DefaultCPUAllocator", re.IGNORECASE)


def peak_bytes(device: torch.device) -> int:
    """On a GPU, what torch has reserved since the last reset; else the peak resident size."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    return peak_resident_bytes()


def free_bytes(device: torch.device) -> int:
    """What a new stack could use, once torch has given back what earlier ones left in its cache."""
    if device.type != "cuda":
        return psutil.virtual_memory().available
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also if a shortage only led to this error, as it does when it ends a graph's capture."""
    if error is None:
        return False
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    said = isinstance(error, RuntimeError) and bool(_SHORTAGE.search(str(error)))
    return said or is_out_of_memory(error.__cause__ or error.__context__)
