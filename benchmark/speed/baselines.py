"""Times one baseline, in a process of its own: `WORKLOAD DEVICE STEPS eager|graph`."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

from disbench.datasets import Dataset, DatasetInfo
from disbench.models import ARCHITECTURES, METHODS, Setup
from disbench.speed.measure import WORKLOADS, Workload
from disbench.speed.plain import BATCH, plain_step
from disbench.training.device import training_on
from disbench.training.feed import ImagePool
from disbench.training.graphs import GraphedStep
from disbench.training.memory import peak_bytes
from disbench.training.modes import Mode
from disbench.training.trainer import Member, Trainer, build_model

_IMAGES, _WARM_UP = 4096, 5
Train = Callable[[int], float]
"""Takes so many steps, and returns their seconds."""


def _stock_loop(work: Workload, images: np.ndarray, device: torch.device, graphed: bool) -> Train:
    resident = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous().to(device)
    step = plain_step(resident, work.model == "factor_vae", work.architecture)
    run = GraphedStep(step) if graphed else step

    def train(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            log = run()
        log["loss"].item()  # waits for a GPU
        return time.perf_counter() - began

    return train


def _single_run(
    model: str, images: np.ndarray, steps: int, device: torch.device, graphed: bool
) -> Train:
    """Our own method as one plain float32 model: no stack, kernels or compilation."""
    method, shape = METHODS[model], images.shape[1:]
    settings = method.Settings().resolve(())
    setup = Setup(ARCHITECTURES[settings.architecture](), shape, (), (), _IMAGES, BATCH, steps)
    data = Dataset(
        DatasetInfo("noise", shape, (), ()), np.zeros((_IMAGES, 0), int), images.__getitem__
    )
    member = Member(build_model(method, settings, setup, 0), 0, np.arange(_IMAGES))
    pool = ImagePool(data, [member.train_rows], device)
    trainer = Trainer([member], pool, "float32", Mode(graphed=graphed))

    def train(steps: int) -> float:
        goal, before = trainer.step + steps, trainer.seconds[0]
        trainer.advance(goal)
        if trainer.notes or trainer.step < goal:
            raise SystemExit("; ".join(trainer.notes) or "the run diverged")
        return trainer.seconds[0] - before

    return train


def baseline_rate(work: Workload, device: torch.device, steps: int, graphed: bool) -> float:
    """Steps per second of one plain model, with TF32 convolutions, as torch has by default."""
    shape = _IMAGES, work.side, work.side, work.channels
    lit = np.random.default_rng(0).integers(20, size=shape, dtype=np.uint8)
    images = (lit == 0) * np.uint8(255)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
        if work.model in ("beta_tcvae", "factor_vae"):
            train = _stock_loop(work, images, device, graphed)
        else:
            train = _single_run(work.model, images, _WARM_UP + steps, device, graphed)
        train(_WARM_UP)
        return steps / train(steps)


def main(workload: str, device_name: str, steps: str, way: str) -> None:
    with training_on(device := torch.device(device_name)):
        rate = baseline_rate(WORKLOADS[workload], device, int(steps), way == "graph")
    print(json.dumps({"rate": rate, "bytes": peak_bytes(device)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
