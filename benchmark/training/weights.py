"""The weights and optimiser state of a stack: each tensor has a leading axis of runs."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from typing import Self

import torch
from torch import Tensor
from torch.optim.adam import adam

from disbench.models import Adam, Method
from disbench.models.kernels import cpu
from disbench.models.kernels.cpu.adam import AdamInC
from disbench.training.recipe import PLAIN, Recipe

Groups = dict[tuple[int, int, Adam], list[str]]
"""The parameters that one optimiser updates in one span of runs."""


def owner(name: str) -> str:
    """The top-level module that a parameter or buffer belongs to."""
    return name.split(".")[0]


def _numbers(optimiser: Adam) -> Adam:
    beta1, beta2 = map(float, optimiser.betas)
    lr, decay = float(optimiser.lr), float(optimiser.weight_decay)
    return replace(optimiser, lr=lr, betas=(beta1, beta2), weight_decay=decay)


def _clipped(gradients: dict[str, Tensor], limit: float) -> dict[str, Tensor]:
    """What `clip_grad_norm_` does, to each run on its own."""
    norms = [gradient.reshape(len(gradient), -1).norm(dim=1) for gradient in gradients.values()]
    scale = (limit / (torch.stack(norms).norm(dim=0) + 1e-6)).clamp(max=1)
    return {name: g * scale.view(-1, *[1] * (g.ndim - 1)) for name, g in gradients.items()}


def _sums(gradients: dict[str, Tensor]) -> dict[str, Tensor]:
    parts = defaultdict(list)
    for name, gradient in gradients.items():
        within_run = list(range(1, gradient.ndim))
        parts[owner(name)].append(gradient.sum(within_run) if within_run else gradient)
    return {module: torch.stack(sums).sum(0) for module, sums in parts.items()}


class StackedWeights:
    """Parameters, buffers and the optimiser's moments of several runs of one method."""

    def __init__(
        self,
        like: Method,
        runs: int,
        device: torch.device,
        dtype: torch.dtype,
        recipe: Recipe = PLAIN,
    ) -> None:
        """Room for so many runs, which `add` fills one by one: the host never holds them all."""

        def stacked(named: Iterator[tuple[str, Tensor]]) -> dict[str, Tensor]:
            return {
                name: torch.zeros(
                    runs, *t.shape, device=device, dtype=dtype if t.is_floating_point() else t.dtype
                )
                for name, t in named
            }

        self._recipe, self._steps, self._runs = recipe, like.setup.steps, runs
        self.parameters = stacked(like.named_parameters())
        self.buffers = stacked(like.named_buffers())
        self.saved = set(like.state_dict())  # leaves out the settings
        self._trained = [name for name, p in like.named_parameters() if p.requires_grad]
        tensors = self.parameters | self.buffers
        self.for_losses = {n: (t[0] if runs == 1 else t).detach() for n, t in tensors.items()}
        """The same memory, for autograd. A stack of one has no axis of runs here."""
        for name in self._trained:
            self.for_losses[name].requires_grad_()
        self._means = {name: torch.zeros_like(self.parameters[name]) for name in self._trained}
        self._squares = {name: torch.zeros_like(self.parameters[name]) for name in self._trained}
        self._counts = {name: torch.zeros(runs, device=device).float() for name in self._trained}
        # For each module, neighbouring runs with the same optimiser: one fused call updates them.
        self._spans: dict[str, list[tuple[slice, Adam]]] = {name: [] for name in like.trainable()}
        self._grouped: dict[tuple[str, ...], Groups] = {}
        self._in_c: dict[tuple[str, ...], AdamInC] = {}

    def add(self, run: int, model: Method) -> None:
        """Copy in the next run's first weights, and note its optimisers."""
        own = dict(model.named_parameters()) | dict(model.named_buffers())
        for name, stack in (self.parameters | self.buffers).items():
            stack.detach()[run].copy_(own[name].detach())
        for module, spans in self._spans.items():
            optimiser = _numbers(model.optimiser(module))
            if self._recipe.optimizer == "adamw" and not optimiser.weight_decay:
                optimiser = replace(optimiser, weight_decay=self._recipe.weight_decay)
            start = spans.pop()[0].start if spans and spans[-1][1] == optimiser else run
            spans.append((slice(start, run + 1), optimiser))

    def trained_by(self, modules: Sequence[str]) -> list[str]:
        return [name for name in self._trained if owner(name) in modules]

    def _alike(self, trained: Iterable[str]) -> Groups:
        groups = defaultdict(list)
        for name in trained:
            for runs, optimiser in self._spans[owner(name)]:
                groups[runs.start, runs.stop, optimiser.of(name)].append(name)
        return groups

    @torch.no_grad()
    def update(self, gradients: dict[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        """One step of the optimiser, after `step` earlier ones.

        Returns for each module a number for each run, which is finite as long as its gradients are.
        As in `for_losses`, a stack of one has no axis of runs in either.
        """
        if (trained := tuple(gradients)) not in self._grouped:
            self._grouped[trained] = self._alike(trained)
        recipe, groups = self._recipe, self._grouped[trained]
        rate, take_step = recipe.rate(step, self._steps), self._adam
        clips = recipe.grad_clip or any(optimiser.clip for _, _, optimiser in groups)
        if recipe.optimizer == "sgd":
            take_step = self._sgd
        elif self._runs == 1 and not clips and cpu.serves(*gradients.values()):
            return self._adam_in_c(gradients, groups, float(rate))
        if self._runs == 1:
            gradients = {name: gradient[None] for name, gradient in gradients.items()}
        sums = {module: total.squeeze(0) for module, total in _sums(gradients).items()}
        if recipe.grad_clip:
            gradients = _clipped(gradients, recipe.grad_clip)
        for (start, stop, optimiser), names in groups.items():
            runs, clip = slice(start, stop), optimiser.clip
            own = {name: gradients[name][runs].contiguous() for name in names}
            if clip:
                own = {name: gradient.clamp(-clip, clip) for name, gradient in own.items()}
            take_step(runs, own, optimiser, optimiser.lr * rate)
        return sums

    def _adam_in_c(
        self, gradients: dict[str, Tensor], groups: Groups, rate: float
    ) -> dict[str, Tensor]:
        sums: dict[str, Tensor] = {}
        parts = self.parameters, self._means, self._squares, self._counts
        for (_, _, optimiser), names in groups.items():
            for module, found in groupby(names, owner):
                if (own := tuple(found)) not in self._in_c:
                    self._in_c[own] = AdamInC([part[name] for part in parts] for name in own)
                numbers = optimiser.lr * rate, optimiser.betas, optimiser.weight_decay
                total = self._in_c[own].step([gradients[name] for name in own], *numbers)
                sums[module] = sums[module] + total if module in sums else total
        return sums

    def _adam(
        self, runs: slice, gradients: dict[str, Tensor], optimiser: Adam, lr: Tensor | float
    ) -> None:
        """Only the first run of a span keeps its count of steps."""
        counts = [self._counts[name][runs.start] for name in gradients]
        adam(
            [self.parameters[name][runs] for name in gradients],
            list(gradients.values()),
            [self._means[name][runs] for name in gradients],
            [self._squares[name][runs] for name in gradients],
            [],
            counts,
            fused=True,
            capturable=counts[0].is_cuda,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=optimiser.betas[0],
            beta2=optimiser.betas[1],
            lr=lr.float()
            if isinstance(lr, Tensor) and lr.is_cuda
            else lr,  # as the kernel reads it
            weight_decay=optimiser.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _sgd(
        self, runs: slice, gradients: dict[str, Tensor], optimiser: Adam, lr: Tensor | float
    ) -> None:
        """The momentum is kept where Adam keeps its mean."""
        for name, gradient in gradients.items():
            weight, velocity = self.parameters[name][runs], self._means[name][runs]
            velocity.mul_(self._recipe.momentum).add_(gradient)
            weight.sub_(velocity.add(weight, alpha=optimiser.weight_decay) * lr)

    def state_dict(self, run: int) -> dict[str, Tensor]:
        """Views of one run's weights."""
        tensors = self.parameters | self.buffers
        return {name: t.detach()[run] for name, t in tensors.items() if name in self.saved}

    def _views(self, run: int) -> dict[str, Tensor]:
        views = {f"model.{name}": view for name, view in self.state_dict(run).items()}
        for name in self._trained:
            first = next(runs.start for runs, _ in self._spans[owner(name)] if run < runs.stop)
            views[f"adam.mean.{name}"] = self._means[name][run]
            views[f"adam.square.{name}"] = self._squares[name][run]
            views[f"adam.count.{name}"] = self._counts[name][first]
        return views

    def export(self, run: int) -> dict[str, Tensor]:
        """A copy of one run's state, on the CPU."""
        return {name: view.to("cpu", copy=True) for name, view in self._views(run).items()}

    def restore(self, run: int, state: dict[str, Tensor]) -> None:
        """Overwrite one run's state."""
        for name, view in self._views(run).items():
            view.copy_(state[name])

    def _groups(self) -> list[dict[str, Tensor]]:
        return [self.parameters, self.buffers, self._means, self._squares, self._counts]

    def snapshot(self) -> Self:
        """A copy on the same device, which training leaves alone."""
        twin = copy.copy(self)
        twin.parameters, twin.buffers, twin._means, twin._squares, twin._counts = (
            {name: t.detach().clone() for name, t in group.items()} for group in self._groups()
        )
        return twin

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Put everything back afterwards, in place, so that a captured graph still sees it."""
        before = self.snapshot()
        try:
            yield
        finally:
            for group, saved in zip(self._groups(), before._groups(), strict=True):
                for name, tensor in group.items():
                    tensor.detach().copy_(saved[name])
