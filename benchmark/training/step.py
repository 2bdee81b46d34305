"""One training step of a stack: every phase's loss, gradients and update."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from disbench.models import Batch, Method, Phase, as_floats
from disbench.models.noise import PooledNoise
from disbench.training.divergence import GRADIENT
from disbench.training.feed import Feed
from disbench.training.trial import Share
from disbench.training.weights import StackedWeights, owner

Tensors = dict[str, Tensor]
Step = Callable[[], Tensors]
"""Trains on what the feed holds. Returns losses, their terms and sums of gradients, [runs] each."""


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
    batch = Batch.of(model.setup, as_floats(pixels, step.dtype), factors, step, noise, kept)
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


def _sums(gradients: Tensors) -> Tensors:
    """For each module, a number for each run that is finite as long as its gradients are."""
    parts = defaultdict(list)
    for name, gradient in gradients.items():
        within_run = list(range(1, gradient.ndim))
        parts[GRADIENT + owner(name)].append(gradient.sum(within_run) if within_run else gradient)
    return {name: torch.stack(sums).sum(0) for name, sums in parts.items()}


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
            found = torch.autograd.grad(value.sum(), own, materialize_grads=True)
            gradients = dict(zip(names, found, strict=True))
            log |= {phase.loss: value.detach(), **terms} | _sums(gradients)
            weights.update(gradients, feed.step)
            kept = kept | keep
        return log

    return step
