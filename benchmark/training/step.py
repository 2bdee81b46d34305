"""One training step of a stack: every phase's loss, gradients and update."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from disbench.models import Batch, Method, Phase, as_floats
from disbench.models.kernels import cpu
from disbench.models.noise import PooledNoise
from disbench.training.divergence import GRADIENT
from disbench.training.feed import Feed
from disbench.training.modes import Mode
from disbench.training.trial import Share
from disbench.training.weights import StackedWeights, owner

Tensors = dict[str, Tensor]
Step = Callable[[], Tensors]
"""Trains on what the feed holds. Returns losses, their terms and sums of gradients.

Each is [runs], or a scalar for a stack of one.
"""


class _FunctionalCall:
    """`functional_call` for one model. Searching it anew at every step would slow a small one."""

    def __init__(self, model: Method) -> None:
        names = {id(t): name for name, t in (*model.named_parameters(), *model.named_buffers())}
        self._model = model
        self._places: list[tuple[Any, str, Tensor, str]] = [
            (table, key, tensor, names[id(tensor)])
            for layer in model.modules()
            for table in (layer._parameters, layer._buffers)
            for key, tensor in table.items()
            if tensor is not None
        ]

    def __call__(self, state: Tensors, arguments: tuple) -> Any:
        for table, key, own, name in self._places:
            table[key] = state.get(name, own)
        try:
            return self._model(*arguments)
        finally:
            for table, key, own, _ in self._places:
                table[key] = own


def _run_loss(
    model: Method,
    call: Callable,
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
    loss = call(state, (name, batch))
    terms = {term: value.detach() for term, value in loss.terms.items()}
    return loss.value, terms, {key: value.detach() for key, value in loss.keep.items()}


class Losses:
    """A model's losses, applied to every run. Each is compiled once, whichever phases use it."""

    def __init__(self, model: Method, feed: Feed) -> None:
        self._model, self._feed = model, feed
        self.compiled: dict[str, Callable] = {}

    def get(self, name: str, compiled: bool) -> Callable:
        call = partial(functional_call, self._model) if compiled else _FunctionalCall(self._model)
        function: Callable = partial(_run_loss, self._model, call, name, self._feed.step)
        if len(self._feed.images) > 1:  # one run is plain PyTorch, with none of vmap's restrictions
            function = vmap(function)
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
    mode: Mode,
) -> Step:
    """`losses` lends the code, and `weights` the numbers."""
    runs = 0 if len(feed.images) == 1 else slice(None)
    tensors, images, factors = weights.for_losses, feed.images[runs], feed.factors[runs]

    def update_of(phase: Phase, share: Share) -> Callable[[Tensors], tuple[Tensors, Tensors]]:
        loss, names = losses.get(phase.loss, mode.compiled), weights.trained_by(phase.trains)
        own = [tensors[name] for name in names]
        pools = {kind: feed.noise[kind][runs, part] for kind, part in share.items()}
        # Other modules get no gradient, and what the loss writes to their buffers is dropped.
        others = [n for n in tensors if owner(n) not in phase.trains and n in weights.saved]
        state = tensors | {name: tensors[name].detach() for name in others}
        scratch = [name for name in others if name in weights.buffers]

        def update(kept: Tensors) -> tuple[Tensors, Tensors]:
            # Copied out here, or compiled code would hold the place, and serve one phase only.
            noise = {kind: pool.clone() for kind, pool in pools.items()}
            copies = {name: state[name].clone() for name in scratch}
            value, terms, keep = loss(state | copies, images, factors, noise, kept)
            found = torch.autograd.grad(
                value.sum() if value.ndim else value, own, materialize_grads=True
            )
            sums = weights.update(dict(zip(names, found, strict=True)), feed.step)
            watched = {GRADIENT + module: total for module, total in sums.items()}
            return {phase.loss: value.detach(), **terms, **watched}, kept | keep

        return update

    updates = [update_of(phase, share) for phase, share in phases]

    def step() -> Tensors:
        log: Tensors = {}
        kept: Tensors = {}
        with cpu.turned(mode.cpu_kernels):
            for update in updates:
                logged, kept = update(kept)
                log |= logged
        return log

    return step
