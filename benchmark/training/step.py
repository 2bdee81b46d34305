"""One training step of a stack: every phase's loss, gradients and update."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from disbench.models import Batch, Method, Phase, SeededNoise
from disbench.models.noise import PooledNoise
from disbench.training.feed import Feed
from disbench.training.weights import StackedWeights, owner

Tensors = dict[str, Tensor]
Step = Callable[[], Tensors]
"""Trains on what the feed holds, and returns the terms of the losses, [runs] each."""


def noise_offsets(model: Method, device: torch.device, dtype: torch.dtype) -> list[dict[str, int]]:
    """How much noise a step has drawn before each phase and at its end, found by trying one."""
    setup, noise = model.setup, SeededNoise(0, device, dtype)
    images = torch.full((setup.batch_size, *setup.image_shape), 0.5, device=device, dtype=dtype)
    factors = torch.zeros(setup.batch_size, len(setup.factor_names), device=device).long()
    offsets = [dict(noise.drawn)]
    kept: Tensors = {}
    for phase in model.phases():
        loss = model(phase.loss, Batch(images, factors, images.new_zeros(()), noise, kept))
        if loss.value.ndim:
            raise ValueError(
                f"{phase.loss} must be a scalar, not of shape {list(loss.value.shape)}"
            )
        kept |= {name: value.detach() for name, value in loss.keep.items()}
        offsets.append(dict(noise.drawn))
    return offsets


def _run_loss(
    model: Method,
    name: str,
    offset: dict[str, int],
    step: Tensor,
    state: Tensors,
    pixels: Tensor,
    factors: Tensor,
    pools: Tensors,
    kept: Tensors,
) -> tuple[Tensor, Tensors, Tensors]:
    """One phase's loss for one run."""
    batch = Batch(pixels.to(step.dtype) / 255, factors, step, PooledNoise(pools, offset), kept)
    loss = functional_call(model, state, (name, batch))
    terms = {term: value.detach() for term, value in loss.terms.items()}
    return loss.value, terms, {key: value.detach() for key, value in loss.keep.items()}


def _alone(function: Callable) -> Callable:
    """What vmap does, for a stack of one: plain PyTorch, with none of vmap's restrictions."""

    def over(change: Callable[[Tensor], Tensor], items: Sequence[Tensor | Tensors]) -> list:
        return [
            {name: change(t) for name, t in item.items()}
            if isinstance(item, dict)
            else change(item)
            for item in items
        ]

    return lambda *args: over(lambda t: t[None], function(*over(lambda t: t.squeeze(0), args)))


def make_step(
    model: Method,
    weights: StackedWeights,
    feed: Feed,
    phases: Sequence[tuple[Phase, dict[str, int]]],
    compiled: bool,
) -> Step:
    """`model` lends its code, and `weights` the numbers. Each phase comes with its noise offset."""
    over_runs: Callable = vmap if len(feed.images) > 1 else _alone

    def stacked_loss(phase: Phase, offset: dict[str, int]) -> Callable:
        function = over_runs(partial(_run_loss, model, phase.loss, offset, feed.step))
        return torch.compile(function, dynamic=False, fullgraph=True) if compiled else function

    losses = [stacked_loss(phase, offset) for phase, offset in phases]

    def state_for(phase: Phase) -> Tensors:
        """Other modules get no gradient, and what the loss writes to their buffers is dropped."""
        state = weights.parameters | weights.buffers
        for name, tensor in state.items():
            if owner(name) not in phase.trains and name in weights.saved:
                state[name] = tensor.clone() if name in weights.buffers else tensor.detach()
        return state

    def step() -> Tensors:
        log: Tensors = {}
        kept: Tensors = {}
        for (phase, _), loss in zip(phases, losses, strict=True):
            value, terms, keep = loss(state_for(phase), feed.images, feed.factors, feed.noise, kept)
            names = weights.trained_by(phase.trains)
            own = [weights.parameters[name] for name in names]
            gradients = torch.autograd.grad(value.sum(), own, materialize_grads=True)
            weights.update(dict(zip(names, gradients, strict=True)))
            kept = kept | keep
            log |= {phase.loss: value.detach(), **terms}
        return log

    return step
