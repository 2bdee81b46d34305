"""One run trained with `backward` and torch.optim, sharing only its batches with the engine."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, LRScheduler

from disbench.models import Batch, as_floats
from disbench.models.networks import accelerate
from disbench.models.noise import PooledNoise
from disbench.training.checkpoint import Checkpoint
from disbench.training.curves import Curves
from disbench.training.feed import Feed, ImagePool
from disbench.training.recipe import PLAIN, Recipe
from disbench.training.trainer import Member, seed_step
from disbench.training.trial import noise_shares
from disbench.training.weights import owner

RTOL, ATOL = 1e-5, 1e-7
"""Of float64 runs. A bias before a batch norm has rounding for a gradient, which Adam magnifies."""


def train_plainly(
    member: Member,
    pool: ImagePool,
    until: int,
    dtype: torch.dtype,
    low: torch.dtype | None = None,
    recipe: Recipe = PLAIN,
) -> Checkpoint:
    """The member's state at step `until`. With `low`, torch's own layers compute in it."""
    model, device, resume = member.model, pool.device, member.resume
    optimisers = _optimisers(member, device, dtype, recipe)
    rates = _rates(recipe, model.setup.steps, until)
    first = resume.weights() if resume else {k: t.clone() for k, t in model.state_dict().items()}
    shares = noise_shares(model.train(), device, dtype)
    model.load_state_dict(first)
    accelerate(model, low, kernels=False)
    sizes = {kind: part.stop for kind, part in shares[-1].items()}
    feed = Feed(
        pool,
        [member.train_rows],
        [member.seed],
        model.setup.batch_size,
        sizes,
        dtype,
        [member.supervision],
    )
    curves = Curves(model.setup.steps, deepcopy(resume.curves) if resume else None)

    for step in range(resume.step if resume else 0, until):
        feed.load(step)
        seed_step(member.seed, step, device)
        images = as_floats(feed.images[0], dtype)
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
            batch = Batch.of(model.setup, images, feed.factors[0], feed.step, noise, dict(kept))
            loss = model(phase.loss, batch)
            loss.value.backward()
            if recipe.grad_clip:
                trained = [w for n, w in model.named_parameters() if owner(n) in phase.trains]
                torch.nn.utils.clip_grad_norm_(trained, recipe.grad_clip)
            for name, weight in model.named_parameters():
                if clip := model.optimiser(owner(name)).of(name).clip:
                    torch.nn.utils.clip_grad_value_(weight, clip)
            for module in optimisers.keys() & phase.trains:  # a frozen module has none
                _step(optimisers[module], rates[step])
            model.load_state_dict(buffers, strict=False)
            kept |= {name: value.detach() for name, value in loss.keep.items()}
            log |= {phase.loss: loss.value, **loss.terms}
        for term, value in log.items():
            curves.add(term, step, np.array([value.item()]))

    state = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    for name, weight in model.named_parameters():
        adam = weight.requires_grad and recipe.optimizer != "sgd"
        for key, ours in _MOMENTS.items() if adam else ():
            state[f"adam.{ours}.{name}"] = optimisers[owner(name)].state[weight][key]
    return Checkpoint(until, {name: t.cpu() for name, t in state.items()}, curves.totals, 0)


def _rates(recipe: Recipe, steps: int, until: int) -> list[float]:
    """Each step's share of the learning rate, from torch's schedulers."""

    def follow(count: int, kind: type[LRScheduler], *settings: float) -> Iterator[float]:
        optimiser = torch.optim.SGD([torch.zeros(())], 1.0)
        scheduler = kind(optimiser, *settings)  # type: ignore[arg-type]
        for _ in range(count):
            yield float(scheduler.get_last_lr()[0])
            optimiser.step()
            scheduler.step()

    warm = recipe.warmup_steps
    rates = list(follow(warm, LinearLR, 1 / warm, 1, warm - 1)) if warm else []
    if recipe.lr_schedule == "cosine":
        return [*rates, *follow(until - warm, CosineAnnealingLR, steps - warm)]
    end = 0 if recipe.lr_schedule == "linear" else 1
    return [*rates, *follow(until - warm, LinearLR, 1, end, steps - warm)]


def _step(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = optimiser.defaults["lr"] * rate
        if isinstance(optimiser, torch.optim.SGD):  # whose own decay is not decoupled
            group["params"][0].data.mul_(1 - group["lr"] * group["decay"])
    optimiser.step()


_MOMENTS = {"exp_avg": "mean", "exp_avg_sq": "square", "step": "count"}


def _optimisers(
    member: Member, device: torch.device, dtype: torch.dtype, recipe: Recipe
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
        if recipe.optimizer == "adamw" and not wanted.weight_decay:
            wanted = replace(wanted, weight_decay=recipe.weight_decay)
        lr, betas = float(wanted.lr), (float(wanted.betas[0]), float(wanted.betas[1]))
        decay = "decay" if recipe.optimizer == "sgd" else "weight_decay"
        groups = [{"params": [w], decay: float(wanted.of(n).weight_decay)} for n, w in own.items()]
        optimiser = optimisers[module] = (
            torch.optim.SGD(groups, lr, recipe.momentum)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(groups, lr, betas)
        )
        for name, weight in own.items():
            for key, ours in _MOMENTS.items():
                moment = torch.zeros(()) if key == "step" else torch.zeros_like(weight)
                if member.resume:
                    moment.copy_(member.resume.state[f"adam.{ours}.{name}"])
                optimiser.state[weight][key] = moment
    return optimisers


def worst_difference(found: Checkpoint, exact: Checkpoint) -> tuple[float, str]:
    """The largest difference in weights, Adam's state or curves, as a share of the tolerance."""
    ours, theirs = (
        {name: np.asarray(t, float) for name, t in [*c.state.items(), *c.curves.items()]}
        for c in (found, exact)
    )
    if odd := [n for n in ours.keys() ^ theirs.keys() if n in theirs or not n.startswith("adam.")]:
        return np.inf, min(odd)
    shares = {n: (abs(ours[n] - t) / (ATOL + RTOL * abs(t))).max() for n, t in theirs.items()}
    return max((float(np.nan_to_num(share, nan=np.inf)), name) for name, share in shares.items())
