"""The weights and optimiser state of a stack: each tensor has a leading axis of runs."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.optim.adam import adam

from disbench.models import Adam, Method


def owner(name: str) -> str:
    """The top-level module that a parameter or buffer belongs to."""
    return name.split(".")[0]


def _numbers(optimiser: Adam) -> Adam:
    beta1, beta2 = map(float, optimiser.betas)
    return Adam(float(optimiser.lr), (beta1, beta2), float(optimiser.weight_decay))


class StackedWeights:
    """Parameters, buffers and Adam's moments of several runs of one method."""

    def __init__(self, models: Sequence[Method], device: torch.device, dtype: torch.dtype) -> None:
        def stacked(per_run: list[dict[str, Tensor]]) -> dict[str, Tensor]:
            tensors = {
                name: torch.stack([t[name].detach() for t in per_run]) for name in per_run[0]
            }
            return {
                name: t.to(device, dtype if t.is_floating_point() else t.dtype)
                for name, t in tensors.items()
            }

        self.parameters = stacked([dict(model.named_parameters()) for model in models])
        self.buffers = stacked([dict(model.named_buffers()) for model in models])
        self.saved = set(models[0].state_dict())  # leaves out the settings
        self._trained = [name for name, p in models[0].named_parameters() if p.requires_grad]
        for name in self._trained:
            self.parameters[name].requires_grad_()
        self._means = {name: torch.zeros_like(self.parameters[name]) for name in self._trained}
        self._squares = {name: torch.zeros_like(self.parameters[name]) for name in self._trained}
        self._counts = {name: torch.zeros(len(models), device=device) for name in self._trained}
        self._spans = {module: self._group(models, module) for module in models[0].trainable()}

    @staticmethod
    def _group(models: Sequence[Method], module: str) -> list[tuple[slice, Adam]]:
        """Neighbouring runs with the same optimiser, which one fused call can update."""
        spans, start = [], 0
        for optimiser, runs in groupby(_numbers(model.optimiser(module)) for model in models):
            end = start + len(list(runs))
            spans.append((slice(start, end), optimiser))
            start = end
        return spans

    def trained_by(self, modules: Sequence[str]) -> list[str]:
        return [name for name in self._trained if owner(name) in modules]

    @torch.no_grad()
    def update(self, gradients: dict[str, Tensor]) -> None:
        """One step of Adam. Only the first run of a span keeps its count of steps."""
        for module, group in groupby(gradients, key=owner):
            names = list(group)
            for runs, optimiser in self._spans[module]:
                adam(
                    [self.parameters[name][runs] for name in names],
                    [gradients[name][runs].contiguous() for name in names],
                    [self._means[name][runs] for name in names],
                    [self._squares[name][runs] for name in names],
                    [],
                    [self._counts[name][runs.start] for name in names],
                    fused=True,
                    capturable=self._counts[names[0]].is_cuda,
                    decoupled_weight_decay=True,
                    amsgrad=False,
                    beta1=optimiser.betas[0],
                    beta2=optimiser.betas[1],
                    lr=optimiser.lr,
                    weight_decay=optimiser.weight_decay,
                    eps=1e-8,
                    maximize=False,
                )

    def _views(self, run: int) -> dict[str, Tensor]:
        tensors = self.parameters | self.buffers
        views = {f"model.{n}": t.detach()[run] for n, t in tensors.items() if n in self.saved}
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
        """Overwrite one run's state in place, so that a captured graph still sees it."""
        for name, view in self._views(run).items():
            view.copy_(state[name])
