"""Every method as a stack in float64, graphed on a GPU and resumed, against a plain CPU loop."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from disbench.datasets import DATASETS
from disbench.models import METHODS
from disbench.speed.accept.checks import Check, check
from disbench.speed.accept.reference import Runs
from disbench.training.checkpoint import Checkpoint
from disbench.training.feed import ImagePool
from disbench.training.modes import Mode
from disbench.training.plain import train_plainly, worst_difference
from disbench.training.recipe import PLAIN, Recipe
from disbench.training.trainer import Trainer

STEPS, RESUME_AT, SEEDS = 10, 3, (0, 16)
RECIPES = (
    Recipe(optimizer="adamw", lr_schedule="cosine", warmup_steps=2, grad_clip=1),
    Recipe(optimizer="sgd", momentum=0.9, lr_schedule="linear", grad_clip=10),
)
# infogan_cr changes its phases at step 5.
_SETTINGS = {"critic_width": 32, "switch": 0.5, "labelled_rows": 20, "pairing": "interventional"}


def checks(device: torch.device) -> Iterator[Check]:
    yield from (compare(method, device) for method in METHODS)
    yield from (compare("factor_vae", device, recipe) for recipe in RECIPES)


def compare(method: str, device: torch.device, recipe: Recipe = PLAIN) -> Check:
    name = method if recipe == PLAIN else f"{method} with {recipe.optimizer}"
    data = DATASETS["dsprites"].model_validate({"resolution": 16})
    dataset = data.load()
    on_grid = (dataset.factors % [1, 3, 20, 8, 8] == 0).all(axis=1)  # so that rows have partners
    rows = np.flatnonzero(on_grid)
    # The plain loop would take minutes on Tripod's own network.
    settings = _SETTINGS | ({"architecture": "mlp_smooth"} if method == "tripod" else {})
    runs = Runs(method, data, rows, batch_size=8, steps=STEPS, settings=settings)
    mode, pool = Mode(graphed=device.type == "cuda"), ImagePool(dataset, [rows], device)

    first = Trainer([runs.member(seed) for seed in SEEDS], pool, "float64", mode, recipe=recipe)
    first.advance(RESUME_AT)
    with TemporaryDirectory() as folder:
        first.save(lambda run, saved: _write(Path(folder, str(run)), saved))
        first.advance(RESUME_AT + 1)  # which must not reach the checkpoints
        first.finish_saving()
        resumes = [Checkpoint.read(Path(folder, str(run))) for run in range(len(SEEDS))]
    second = Trainer(list(map(runs.member, SEEDS, resumes)), pool, "float64", mode, recipe=recipe)
    second.advance(STEPS)

    on_cpu = ImagePool(dataset, [rows], torch.device("cpu"))
    plain = (
        train_plainly(runs.member(seed), on_cpu, STEPS, torch.float64, recipe=recipe)
        for seed in SEEDS
    )
    excess, where = max(worst_difference(second.checkpoint(n), c) for n, c in enumerate(plain))
    notes = first.notes + second.notes
    if excess <= 1 and notes:
        return Check(name=name, verdict="fallback", detail=notes[0])
    detail = f"{second.mode}; at worst {excess:.1e} of the tolerance, in {where}"
    return check(name, excess <= 1, "wrong", detail, mode=str(second.mode), excess=excess)


def _write(path: Path, checkpoint: Checkpoint) -> None:
    path.write_bytes(checkpoint.to_bytes())
