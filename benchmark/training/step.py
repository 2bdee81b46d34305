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
Share = dict[str, slice]
"""One phase's part of each kind of noise."""


def noise_shares(model: Method, device: torch.device, dtype: torch.dtype) -> list[Share]:
    """Which of a step's noise each phase draws, found by trying one step."""
    setup, noise = model.setup, SeededNoise(0, device, dtype)
    images = torch.full((setup.batch_size, *setup.image_shape), 0.5, device=device, dtype=dtype)
    factors = torch.zeros(setup.batch_size, len(setup.factor_names), device=device).long()
    shares = []
    kept: Tensors = {}
    for phase in model.phases():
        before = dict(noise.drawn)
        loss = model(phase.loss, Batch(images, factors, images.new_zeros(()), noise, kept))
        if loss.value.ndim:
            raise ValueError(
                f"{phase.loss} must be a scalar, not of shape {list(loss.value.shape)}"
            )
        kept |= {name: value.detach() for name, value in loss.keep.items()}
        shares.append({kind: slice(before[kind], end) for kind, end in noise.drawn.items()})
    return shares


def _run_loss(
    model: Method,
    name: str,
    step: Tensor,
    state: Tensors,
    pixels: Tensor,
    factors: Tensor,
    pools: Tensors,
    kept: Tensors,
) -> tuple[Tensor, Tensors, Tensors]:
    """One phase's loss for one run."""
    noise = PooledNoise(pools, dict.fromkeys(pools, 0))
    batch = Batch(pixels.to(step.dtype) / 255, factors, step, noise, kept)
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


class Losses:
    """A model's losses, applied to every run. Each is compiled once, whichever phases use it."""

    def __init__(self, model: Method, feed: Feed) -> None:
        self._model, self._feed = model, feed
        self.compiled: dict[str, Callable] = {}

    def get(self, name: str, compiled: bool) -> Callable:
        over_runs: Callable = vmap if len(self._feed.images) > 1 else _alone
        function = over_runs(partial(_run_loss, self._model, name, self._feed.step))
        if not compiled:
            return function
        if not self.compiled:
            torch.compiler.reset()  # earlier stacks would count towards the limit of recompiles
        if name not in self.compiled:
            self.compiled[name] = torch.compile(function, dynamic=False, fullgraph=True)
        return self.compiled[name]


def make_step(
    losses: Losses,
    weights: StackedWeights,
    feed: Feed,
    phases: Sequence[tuple[Phase, Share]],
    compiled: bool,
) -> Step:
    """`losses` lends the code, and `weights` the numbers."""
    functions = [losses.get(phase.loss, compiled) for phase, _ in phases]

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
        for (phase, share), loss in zip(phases, functions, strict=True):
            # Cut out here, or compiled code would hold the place, and serve one phase only.
            noise = {kind: feed.noise[kind][:, part].clone() for kind, part in share.items()}
            value, terms, keep = loss(state_for(phase), feed.images, feed.factors, noise, kept)
            names = weights.trained_by(phase.trains)
            own = [weights.parameters[name] for name in names]
            gradients = torch.autograd.grad(value.sum(), own, materialize_grads=True)
            weights.update(dict(zip(names, gradients, strict=True)))
            kept = kept | keep
            log |= {phase.loss: value.detach(), **terms}
        return log

    return step
