"""A full stack in the fastest mode: one step's gradients against float64, then its speed."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from disbench.base.memory import peak_resident_bytes
from disbench.datasets import DATASETS
from disbench.models import Method
from disbench.speed.accept.checks import Check, check, no_fallback
from disbench.speed.accept.reference import Runs
from disbench.speed.baselines import baseline_rate
from disbench.speed.measure import WORKLOADS
from disbench.speed.plain import BATCH
from disbench.training.checkpoint import Checkpoint
from disbench.training.feed import ImagePool
from disbench.training.memory import free_bytes, peak_bytes
from disbench.training.modes import Mode, resolve_precision
from disbench.training.plain import train_plainly
from disbench.training.trainer import Trainer
from disbench.training.weights import owner

LEAST_RATIOS = {"beta_tcvae": 11, "factor_vae": 9}
"""To one CUDA-graphed model, on an H100 or H200. Other devices' speed is only reported."""
MOST_BYTES = 8e9


@dataclass(frozen=True)
class Size:
    runs: int
    rows: int
    before: int  # steps before the one that is compared; at the start, bfloat16 is far from exact
    timed: int


ON_GPU, ON_CPU = Size(32, 700_000, 200, 1000), Size(2, 2000, 2, 2)


def is_judged(device: torch.device) -> bool:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    return ("H100" in name or "H200" in name) and "MIG" not in name


def fastest(device: torch.device) -> tuple[str, Mode]:
    """The precision and the mode of a long run on a GPU. A CPU rehearses in bfloat16."""
    precision, on_gpu = resolve_precision("bfloat16", device, []), device.type == "cuda"
    return precision, Mode(on_gpu and precision == "bfloat16", on_gpu, on_gpu)


def checks(device: torch.device) -> Iterator[Check]:
    size, data = ON_GPU if device.type == "cuda" else ON_CPU, DATASETS["dsprites"]()
    dataset = data.load()
    rows = np.random.default_rng(0).choice(len(dataset.factors), size.rows, replace=False)
    pool = ImagePool(dataset, [rows], device)
    for method in LEAST_RATIOS:
        runs = Runs(method, data, rows, BATCH, size.before + 1 + size.timed, {})
        yield from _measure(runs, size, pool)


def _measure(runs: Runs, size: Size, pool: ImagePool) -> Iterator[Check]:
    device, name = pool.device, runs.method
    free_bytes(device)
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    precision, mode = fastest(device)
    trainer = Trainer(map(runs.member, range(size.runs)), pool, precision, mode, size.runs)
    trainer.advance(size.before)
    yield no_fallback(f"{name}: mode", {str(trainer.mode)}, str(mode), trainer.notes)

    starts = {run: trainer.checkpoint(run) for run in (0, size.runs - 1)}
    trainer.advance(size.before + 1)
    ends = {run: trainer.checkpoint(run) for run in starts}
    began = time.perf_counter()
    trainer.advance(runs.steps)
    rate = size.runs * size.timed / (time.perf_counter() - began)
    peak, host = peak_bytes(device), peak_resident_bytes()

    low = torch.bfloat16 if precision == "bfloat16" else None
    for run, start in starts.items():
        yield _compare(runs, run, start, ends[run], pool, low)
    if trainer.diverged:
        yield Check(name=f"{name}: losses", verdict="wrong", detail="some stopped being finite")
    detail = f"{peak / 1e9:.1f} GB with the images; {host / 1e9:.1f} GB on the host"
    yield check(f"{name}: memory", peak <= MOST_BYTES, "slow", detail, bytes=peak, host_bytes=host)

    baseline = baseline_rate(WORKLOADS[name], device, size.timed, graphed=mode.graphed)
    least = LEAST_RATIOS[name] if is_judged(device) else 0
    detail = f"{rate:,.1f} steps/s, {rate / baseline:.2f} times one plain model"
    yield check(
        f"{name}: speed",
        rate >= least * baseline,
        "slow",
        f"{detail} ({f'least {least}' if least else 'not judged on this device'})",
        work=f"{name}, {size.runs} runs",
        rate=rate,
        baseline=baseline,
        bytes=peak,
        setup_seconds=trainer.setup_seconds,
    )


def _compare(
    runs: Runs,
    run: int,
    start: Checkpoint,
    end: Checkpoint,
    pool: ImagePool,
    low: torch.dtype | None,
) -> Check:
    """No fixed tolerance suits bfloat16, so the error of torch's own sets the scale."""
    member = runs.member(run, start)
    exact, stock = (
        train_plainly(replace(member, model=runs.member(run).model), pool, end.step, *types)
        for types in [(torch.float64, None), (torch.float32, low)]
    )
    wanted, ours, torchs = (_one_step(member.model, start, each) for each in (exact, end, stock))
    errors = {
        part: [((found[part] - value).norm() / value.norm()).item() for found in (ours, torchs)]
        for part, value in wanted.items()
    }
    passed = all(
        error <= 2 * usual + (1e-3 if part == "loss" else 0.01)
        for part, (error, usual) in errors.items()
    )
    detail = ", ".join(f"{part} {a:.1e} (torch {b:.1e})" for part, (a, b) in errors.items())
    return check(f"{runs.method}: error of run {run}", passed, "wrong", detail, errors=errors)


def _one_step(model: Method, start: Checkpoint, end: Checkpoint) -> dict[str, Tensor]:
    """The step between two checkpoints: its loss, and each module's gradient, by Adam's means."""
    parts = defaultdict(list)
    for name, _ in model.named_parameters():
        decay = float(model.optimiser(owner(name)).betas[0])
        before, after = (each.state[f"adam.mean.{name}"].double() for each in (start, end))
        parts[owner(name)].append((after - decay * before).flatten() / (1 - decay))
    loss = (end.curves["loss"] - start.curves["loss"])[0].sum()
    return {"loss": torch.tensor([loss])} | {part: torch.cat(ts) for part, ts in parts.items()}
