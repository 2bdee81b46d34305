"""Trying a method's losses once on a made-up batch, to learn what they use."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from disbench.models import Batch, Method, SeededNoise, Setup

Share = dict[str, slice]
"""One phase's part of each kind of noise."""


@contextmanager
def no_breakpoints() -> Iterator[None]:
    """A user who stops in a loss should see a real batch."""
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
    try:
        yield
    finally:
        sys.breakpointhook = hook


def noise_shares(
    model: Method, device: torch.device, dtype: torch.dtype, step: int = 0
) -> list[Share]:
    """Which of a step's noise each phase draws."""
    setup, noise = model.setup, SeededNoise(0, device, dtype)
    images = torch.full((setup.rows_per_step, *setup.image_shape), 0.5, device=device, dtype=dtype)
    factors = torch.zeros(setup.rows_per_step, len(setup.factor_names), device=device).long()
    shares = []
    kept: dict[str, Tensor] = {}
    for phase in model.phases():
        before = dict(noise.drawn)
        batch = Batch.of(setup, images, factors, images.new_full((), step), noise, kept)
        with no_breakpoints():
            loss = model(phase.loss, batch)
        if loss.value.ndim:
            raise ValueError(
                f"{phase.loss} must be a scalar, not of shape {list(loss.value.shape)}"
            )
        kept |= {name: value.detach() for name, value in loss.keep.items()}
        shares.append({kind: slice(before[kind], end) for kind, end in noise.drawn.items()})
    return shares


def setup_read(build: Callable[[Setup], Method], setup: Setup, step: int = 0) -> set[str]:
    """The parts of its `setup` that a method reads, to be built and to train at `step`."""
    read = set()

    class Watched(Setup):
        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    with torch.random.fork_rng(devices=[]):
        model = build(Watched(**vars(setup)))
        for module in model.trainable():
            model.optimiser(module)
        for at in {0, step}:
            noise_shares(model.float(), torch.device("cpu"), torch.float32, at)
    return read
