"""Every method as a stack in float64, graphed on a GPU and resumed, against a plain CPU loop."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from disbench.datasets import DATASETS
from disbench.models import METHODS
from disbench.speed.accept.checks import Check, check
from disbench.speed.accept.reference import Runs, train_plainly
from disbench.training.checkpoint import Checkpoint
from disbench.training.feed import ImagePool
from disbench.training.modes import Mode
from disbench.training.trainer import Trainer

STEPS, RESUME_AT, SEEDS = 10, 3, (0, 16)
RTOL, ATOL = 1e-5, 1e-7
_SETTINGS = {"critic_width": 32, "switch": 0.5}  # infogan_cr changes its phases at step 5


def checks(device: torch.device) -> Iterator[Check]:
    return (compare(method, device) for method in METHODS)


def compare(method: str, device: torch.device) -> Check:
    data = DATASETS["dsprites"].model_validate({"resolution": 16})
    dataset = data.load()
    rows = np.random.default_rng(0).choice(len(dataset.factors), 200, replace=False)
    runs = Runs(method, data, rows, batch_size=8, steps=STEPS, settings=_SETTINGS)
    mode, pool = Mode(graphed=device.type == "cuda"), ImagePool(dataset, [rows], device)

    first = Trainer([runs.member(seed) for seed in SEEDS], pool, "float64", mode)
    first.advance(RESUME_AT)
    with TemporaryDirectory() as folder:
        first.save(lambda run, saved: _write(Path(folder, str(run)), saved))
        first.advance(RESUME_AT + 1)  # which must not reach the checkpoints
        first.finish_saving()
        resumes = [Checkpoint.read(Path(folder, str(run))) for run in range(len(SEEDS))]
    second = Trainer(list(map(runs.member, SEEDS, resumes)), pool, "float64", mode)
    second.advance(STEPS)

    on_cpu = ImagePool(dataset, [rows], torch.device("cpu"))
    excess, where = max(
        _worst(
            second.checkpoint(run), train_plainly(runs.member(seed), on_cpu, STEPS, torch.float64)
        )
        for run, seed in enumerate(SEEDS)
    )
    notes = first.notes + second.notes
    if excess <= 1 and notes:
        return Check(name=method, verdict="fallback", detail=notes[0])
    detail = f"{second.mode}; at worst {excess:.1e} of the tolerance, in {where}"
    return check(method, excess <= 1, "wrong", detail, mode=str(second.mode), excess=excess)


def _write(path: Path, checkpoint: Checkpoint) -> None:
    path.write_bytes(checkpoint.to_bytes())


def _worst(found: Checkpoint, exact: Checkpoint) -> tuple[float, str]:
    """The largest difference in weights, Adam's state or curves, as a share of the tolerance."""
    ours, theirs = (
        {name: np.asarray(t, float) for name, t in [*c.state.items(), *c.curves.items()]}
        for c in (found, exact)
    )
    if ours.keys() != theirs.keys():
        return np.inf, min(ours.keys() ^ theirs.keys())
    shares = {n: (abs(ours[n] - t) / (ATOL + RTOL * abs(t))).max() for n, t in theirs.items()}
    return max((float(np.nan_to_num(share, nan=np.inf)), name) for name, share in shares.items())
