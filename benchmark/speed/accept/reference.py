"""One run trained with `backward` and torch.optim, sharing only its batches with the engine."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from disbench.datasets import DatasetSpec
from disbench.models import ARCHITECTURES, METHODS, Batch
from disbench.models.networks import accelerate
from disbench.models.noise import PooledNoise
from disbench.training.checkpoint import Checkpoint
from disbench.training.curves import Curves
from disbench.training.feed import Feed, ImagePool
from disbench.training.setup import make_setup
from disbench.training.step import noise_shares
from disbench.training.trainer import Member, build_model
from disbench.training.weights import owner


@dataclass(frozen=True)
class Runs:
    """Runs of one built-in method, on some rows of a data set."""

    method: str
    data: DatasetSpec
    rows: np.ndarray
    batch_size: int
    steps: int
    settings: dict[str, Any]

    def member(self, seed: int, resume: Checkpoint | None = None) -> Member:
        """Runs differ in their learning rate too, so that one run's cannot pass for another's."""
        method = METHODS[self.method]
        known = {k: v for k, v in self.settings.items() if k in method.Settings.model_fields}
        known["lr"] = method.Settings.model_fields["lr"].default * (1 + seed // 16 / 2)
        settings = method.Settings(**known).resolve(self.data.info().factor_names)
        params = {"batch_size": self.batch_size, "steps": self.steps}
        setup = make_setup(ARCHITECTURES[settings.architecture](), self.data, params)
        return Member(build_model(method, settings, setup, seed), seed, self.rows, resume)


def train_plainly(
    member: Member, pool: ImagePool, until: int, dtype: torch.dtype, low: torch.dtype | None = None
) -> Checkpoint:
    """The member's state at step `until`. With `low`, torch's own layers compute in it."""
    model, device, resume = member.model, pool.device, member.resume
    optimisers = _optimisers(member, device, dtype)
    first = resume.weights() if resume else {k: t.clone() for k, t in model.state_dict().items()}
    shares = noise_shares(model.train(), device, dtype)
    model.load_state_dict(first)
    accelerate(model, low, kernels=False)
    sizes = {kind: part.stop for kind, part in shares[-1].items()}
    feed = Feed(pool, [member.train_rows], [member.seed], model.setup.batch_size, sizes, dtype)
    curves = Curves(model.setup.steps, deepcopy(resume.curves) if resume else None)

    for step in range(resume.step if resume else 0, until):
        feed.load(step)
        images = feed.images[0].to(dtype) / 255
        kept: dict[str, Tensor] = {}
        log: dict[str, Tensor] = {}
        for phase, share in zip(model.phases(), shares, strict=True):
            if not phase.runs_at(step):
                continue
            starts = {kind: part.start for kind, part in share.items()}
            noise = PooledNoise({kind: drawn[0] for kind, drawn in feed.noise.items()}, starts)
            buffers = {
                n: b.clone() for n, b in model.named_buffers() if owner(n) not in phase.trains
            }
            for weight in model.parameters():
                weight.grad = torch.zeros_like(weight)
            loss = model(phase.loss, Batch(images, feed.factors[0], feed.step, noise, dict(kept)))
            loss.value.backward()
            for name, weight in model.named_parameters():
                if clip := model.optimiser(owner(name)).of(name).clip:
                    torch.nn.utils.clip_grad_value_(weight, clip)
            for module in phase.trains:
                optimisers[module].step()
            model.load_state_dict(buffers, strict=False)
            kept |= {name: value.detach() for name, value in loss.keep.items()}
            log |= {phase.loss: loss.value, **loss.terms}
        for term, value in log.items():
            curves.add(term, step, np.array([value.item()]))

    state = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    for name, weight in model.named_parameters():
        for key, ours in _MOMENTS.items() if weight.requires_grad else ():
            state[f"adam.{ours}.{name}"] = optimisers[owner(name)].state[weight][key]
    return Checkpoint(until, {name: t.cpu() for name, t in state.items()}, curves.totals, 0)


_MOMENTS = {"exp_avg": "mean", "exp_avg_sq": "square", "step": "count"}


def _optimisers(
    member: Member, device: torch.device, dtype: torch.dtype
) -> dict[str, torch.optim.Optimizer]:
    """One for each module, with the moments that it resumes from. Moves the model to the device."""
    model = member.model.to(device, dtype)
    weights: dict[str, dict[str, torch.nn.Parameter]] = defaultdict(dict)
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            weights[owner(name)][name] = weight
    optimisers: dict[str, torch.optim.Optimizer] = {}
    for module, own in weights.items():
        wanted = model.optimiser(module)
        optimiser = optimisers[module] = torch.optim.AdamW(
            [
                {"params": [weight], "weight_decay": float(wanted.of(name).weight_decay)}
                for name, weight in own.items()
            ],
            float(wanted.lr),
            (float(wanted.betas[0]), float(wanted.betas[1])),
        )
        for name, weight in own.items():
            for key, ours in _MOMENTS.items():
                moment = torch.zeros(()) if key == "step" else torch.zeros_like(weight)
                if member.resume:
                    moment.copy_(member.resume.state[f"adam.{ours}.{name}"])
                optimiser.state[weight][key] = moment
    return optimisers
