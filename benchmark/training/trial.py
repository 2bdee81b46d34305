"""Trying a method's losses on made-up batches, to observe what they use and what they compute."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disbench.models import Batch, Loss, Method, Phase, SeededNoise, Setup

Share = dict[str, slice]
"""One phase's part of each kind of noise."""
Build = Callable[[Setup], Method]

_STEPS = (0, 1, 10, 30, 100, 1_000, 10_000, 100_000, 1_000_000)


@contextmanager
def no_breakpoints() -> Iterator[None]:
    """A user who stops in a loss should see a real batch."""
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
    try:
        yield
    finally:
        sys.breakpointhook = hook


def seed_globals(number: int, gpus: bool = False) -> None:
    """Keep users' code reproducible even if it draws from a global generator, as dropout does."""
    random.seed(number)
    np.random.seed(number % 2**32)
    torch.default_generator.manual_seed(number)
    if gpus:
        torch.cuda.manual_seed_all(number)


@contextmanager
def seeded(number: int, gpus: bool = False) -> Iterator[None]:
    """`seed_globals`, for a while."""
    used = range(torch.cuda.device_count()) if gpus and torch.cuda.is_initialized() else []
    with torch.random.fork_rng(used), ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        seed_globals(number, gpus)
        yield


def made_up_rows(count: int, shape: tuple[int, ...], seed: int) -> Tensor:
    """Noise from 0 to 1. Each image is black below and to the right of a point of its own."""
    rng = np.random.RandomState(seed)
    rows = rng.uniform(size=(count, *shape))
    for image in rows if len(shape) == 3 else ():
        image[rng.randint(shape[0]) :, rng.randint(shape[1]) :] = 0
    return torch.from_numpy(rows)


def trial_losses(
    model: Method, step: int, noise: SeededNoise | None = None, like: Tensor | None = None
) -> Iterator[tuple[Phase, Loss]]:
    """Every phase's loss, whenever it starts. `like` gives the device and the type."""
    setup, like = model.setup, next(model.parameters()) if like is None else like
    images = made_up_rows(setup.rows_per_step, setup.image_shape, step).to(like)
    drawn = np.random.RandomState(step).uniform(size=(len(images), len(setup.factor_sizes)))
    factors = torch.from_numpy(drawn * setup.factor_sizes).to(like.device).long()
    noise = noise or SeededNoise(step, like.device, like.dtype)
    kept: dict[str, Tensor] = {}
    for phase in model.phases():
        batch = Batch.of(setup, images, factors, images.new_full((), step), noise, kept)
        with no_breakpoints():
            loss = model(phase.loss, batch)
        if loss.value.ndim:
            raise ValueError(
                f"{phase.loss} must be a scalar, not of shape {list(loss.value.shape)}"
            )
        kept |= {name: value.detach() for name, value in loss.keep.items()}
        yield phase, loss


def noise_shares(model: Method, device: torch.device, dtype: torch.dtype) -> list[Share]:
    """Which of a step's noise each phase draws."""
    noise, shares = SeededNoise(0, device, dtype), []
    before = dict(noise.drawn)
    for _ in trial_losses(model, 0, noise, torch.zeros((), device=device, dtype=dtype)):
        shares.append({kind: slice(before[kind], end) for kind, end in noise.drawn.items()})
        before = dict(noise.drawn)
    return shares


def trial_values(model: Method, step: int = 0) -> list[float]:
    """The losses as numbers, with the same draws each time."""
    with seeded(0):
        return [loss.value.item() for _, loss in trial_losses(model, step)]


def needs_steps(build: Build, setup: Setup, step: int) -> bool:
    """Whether a method fails at step 0 or `step` unless it is told how many there are in all."""
    try:
        with seeded(0):
            model = build(replace(setup, steps=None))  # type: ignore[arg-type]
        for module in model.trainable():
            model.optimiser(module)
        for at in 0, step:
            trial_values(model, at)
    except Exception:
        return True
    return False


def _summary(tensors: list[Tensor]) -> list[float]:
    """Two numbers for each tensor, of which one depends on the order of its values."""
    flat = [tensor.detach().flatten() for tensor in tensors]
    return [float(n) for v in flat for n in (v.double().norm(), v[::2].sum() - v[1::3].sum())]


def observe_training(build: Build, setup: Setup, dtype: torch.dtype) -> dict[str, Any]:
    """A method's losses and gradients at early and late steps, its optimisers and its codes."""
    with ExitStack() as restore, seeded(0), torch.enable_grad():
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(dtype)  # first weights that are drawn in float32 round unevenly
        steps = {*_STEPS}
        if needs_steps(build, setup, _STEPS[-1]):  # then it may have no meaning beyond them
            steps = {s for s in steps if s < setup.steps} | {setup.steps * n // 8 for n in range(8)}
            steps.add(setup.steps - 1)
        model = build(setup).to(dtype).train()
        trained = {name: w for name, w in model.named_parameters() if w.requires_grad}
        seen: dict[str, Any] = {repr([model.phases(), model.blocks()]): []}
        for module in model.trainable():
            settings = np.hstack([n or 0 for n in astuple(model.optimiser(module))], dtype=float)
            seen[f"{module}'s optimiser"] = np.log(settings + 1e-30)
        for step in sorted(steps):
            for phase, loss in trial_losses(model, step):
                seen[f"{step} {phase.loss}"] = [
                    t.item() for t in (loss.value, *loss.terms.values())
                ]
                own = {n: w for n, w in trained.items() if n.split(".")[0] in phase.trains}
                found = torch.autograd.grad(loss.value, [*own.values()], materialize_grads=True)
                size = torch.stack([gradient.norm() for gradient in found]).norm() + 1e-12
                for (name, weight), gradient in zip(own.items(), found, strict=True):
                    key = f"{step} {phase.loss} {name.split('.')[0]}"
                    seen[key] = [*seen.get(key, ()), *_summary([gradient])]
                    weight.data -= 0.1 * gradient / size  # so that no layer stays at zero
        with torch.no_grad():
            rows = made_up_rows(4, setup.image_shape, 0).to(dtype)
            codes = model.eval().encode(rows)
            seen |= {name: part for name, part in codes._asdict().items() if part is not None}
            if type(model).decode is not Method.decode:
                seen["decoded"] = model.decode(codes.mean)
            seen |= {
                f"bound {k}": v
                for k, v in model.bound(rows, SeededNoise(0, rows.device, dtype)).items()
            }
    return seen
