"""Each layer of `conv` through the Triton kernels, against torch in float64."""

import importlib.util
from collections.abc import Iterator

import torch

from disbench.models.kernels.check import ChainShape, kernel_error
from disbench.models.networks import Conv
from disbench.speed.accept.checks import Check, check
from disbench.training.modes import resolve_precision

TOLERANCE = 0.01


def checks(device: torch.device) -> Iterator[Check]:
    """A CPU runs them in Triton's interpreter, which is slow and has no bfloat16."""
    on_gpu = device.type == "cuda"
    too_old = on_gpu and resolve_precision("auto", device, []) != "bfloat16"
    if too_old or not importlib.util.find_spec("triton"):
        why = "they need bfloat16" if too_old else "Triton is not installed"
        yield Check(name="kernels", verdict="skipped", detail=why)
        return
    side, batch, dtype = (64, 64, torch.bfloat16) if on_gpu else (16, 2, torch.float32)
    chains = []
    for depth in 1, 3:
        channels = (depth, *Conv.channels)
        chains.append(ChainShape(channels, False, side, batch))
        chains.append(ChainShape(channels[::-1], True, side >> len(Conv.channels), batch))
    for layer in dict.fromkeys(layer for chain in chains for layer in chain.layers()):
        error = kernel_error(layer, device, dtype, runs=3)
        way, (inputs, outputs) = "up" if layer.up else "down", layer.channels
        name = f"{way} from {layer.side} x {layer.side} x {inputs} to {outputs} channels"
        yield check(name, error < TOLERANCE, "wrong", f"relative error {error:.1e}", error=error)
