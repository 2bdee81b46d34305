"""Times disent's β-TCVAE as its documentation sets a model up: `CHANNELS DEVICE STEPS`.

This imports nothing of disbench, so that it runs in any environment that has disent.
"""

import json
import sys
import time
from typing import Any

import lightning
import numpy as np
import torch
from disent.dataset import DisentDataset
from disent.dataset.data import ArrayGroundTruthData
from disent.dataset.transform import ToImgTensorF32
from disent.frameworks.vae import BetaTcVae
from disent.model import AutoEncoder
from disent.model.ae import DecoderConv64, EncoderConv64

_IMAGES, _WARM_UP = 4096, 5


class _Clock(lightning.Callback):
    def __init__(self, on_gpu: bool, steps: int) -> None:
        self.on_gpu, self.marks = on_gpu, {_WARM_UP: 0.0, _WARM_UP + steps: 0.0}

    def on_train_batch_end(self, trainer: Any, *args: Any) -> None:
        if trainer.global_step in self.marks:
            if self.on_gpu:
                torch.cuda.synchronize()
            self.marks[trainer.global_step] = time.perf_counter()


def _resident_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main(channels: int, device: str, steps: int) -> None:
    lit = np.random.default_rng(0).integers(20, size=(_IMAGES, 64, 64, channels), dtype=np.uint8)
    data = ArrayGroundTruthData((lit == 0) * np.uint8(255), ("row",), (_IMAGES,))
    dataset = DisentDataset(data, transform=ToImgTensorF32())
    shape, on_gpu = (channels, 64, 64), device != "cpu"
    model = BetaTcVae(
        AutoEncoder(EncoderConv64(shape, 10, z_multiplier=2), DecoderConv64(shape, 10)),
        BetaTcVae.cfg(optimizer="adam", optimizer_kwargs={"lr": 1e-4}, recon_loss="bce"),
    )
    clock = _Clock(on_gpu, steps)
    lightning.Trainer(
        accelerator="gpu" if on_gpu else "cpu",
        devices=[torch.device(device).index] if on_gpu else 1,
        max_steps=_WARM_UP + steps,
        callbacks=[clock],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model, torch.utils.data.DataLoader(dataset, batch_size=64, shuffle=True))
    began, ended = clock.marks.values()
    peak = torch.cuda.max_memory_reserved(device) if on_gpu else _resident_bytes()
    print(json.dumps({"rate": steps / (ended - began), "bytes": peak}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
