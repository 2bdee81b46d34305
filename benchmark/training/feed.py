"""Each step's images and noise, for every run of a stack."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from disbench.datasets import Dataset
from disbench.datasets.looks import DRAWS, Look
from disbench.models.noise import draw
from disbench.training.memory import free_bytes
from disbench.training.supervision import NONE, Supervision

BLOCK = 50
"""Steps whose random numbers are drawn at once. Changing it would change every run."""

_STREAMS = {"rows": 0, "normal": 1, "uniform": 2, "look": 3}
_CPU_BUDGET = 2**28  # bytes per worker; beyond it, workers share the memory-mapped cache


class ImagePool:
    """The training images of a stack: resident on the device if they fit, else streamed."""

    def __init__(
        self,
        dataset: Dataset,
        row_sets: Sequence[np.ndarray],
        device: torch.device,
        budget: int | None = None,
    ) -> None:
        self.dataset, self.device = dataset, device
        self.rows = np.unique(np.concatenate(row_sets))
        self.factors = torch.from_numpy(dataset.factors[self.rows].astype(np.int64)).to(device)
        shape = (len(self.rows), *dataset.plain_shape)
        self.look = dataset.look and Look(
            dataset.look.kind, torch.from_numpy(dataset.look.texture).to(device)
        )
        if budget is None:
            budget = free_bytes(device) // 2 if device.type == "cuda" else _CPU_BUDGET
        self.dtype = torch.float32 if dataset.info.vectors else torch.uint8
        self.images: Tensor | None = None
        if math.prod(shape) * self.dtype.itemsize <= budget:
            self.images = torch.empty(shape, dtype=self.dtype, device=device)
            for start in range(0, len(self.rows), 8192):
                part = slice(start, start + 8192)
                self.images[part] = torch.from_numpy(dataset.plain(self.rows[part]))

    def gather(self, places: Tensor, host_places: np.ndarray, out: Tensor) -> None:
        """Write the images at these places of the pool (given on both sides) into `out`."""
        if self.images is None:
            images = self.dataset.plain(self.rows[host_places])
            out.copy_(torch.from_numpy(images).view_as(out))
            return
        source, target = self.images.flatten(1), out.view(len(places), -1)
        if source.shape[1] % 8 == 0:  # copying eight pixels at a time is several times faster
            source, target = source.view(torch.int64), target.view(torch.int64)
        torch.index_select(source, 0, places, out=target)


class Feed:
    """Fills the same tensors before every step, as a CUDA graph needs.

    A run's batch (drawn with replacement) and noise are a function of its seed and the step, so
    regrouping and resuming change nothing.
    """

    def __init__(
        self,
        pool: ImagePool,
        train_rows: Sequence[np.ndarray],
        seeds: Sequence[int],
        batch_size: int,
        noise_sizes: dict[str, int],
        dtype: torch.dtype,
        supervisions: Sequence[Supervision] = (),
    ) -> None:
        self._pool, self._seeds, self._batch_size = pool, seeds, batch_size
        self._sources = list(zip(train_rows, supervisions or [NONE] * len(seeds), strict=True))
        self._place_of = np.zeros(len(pool.dataset), np.int64)
        self._place_of[pool.rows] = np.arange(len(pool.rows))
        first = self._sources[0][1]
        batch_size *= 1 + (first.pairs is not None) + (first.labelled is not None)
        self._block = -1
        runs, device = len(seeds), pool.device
        shape = (runs, batch_size, *pool.dataset.info.image_shape)
        self.images = torch.zeros(shape, dtype=pool.dtype, device=device)
        self._plain = self.images  # before a data set's random look is put on them
        if pool.look:
            self._plain = self.images.new_zeros(runs * batch_size, *pool.dataset.plain_shape)
        self.factors = pool.factors.new_zeros(runs, batch_size, pool.factors.shape[1])
        self.noise = {
            kind: torch.zeros(runs, size, dtype=dtype, device=device)
            for kind, size in noise_sizes.items()
        }
        self.step = torch.zeros((), dtype=dtype, device=device)

    def prefetch(self, step: int) -> None:
        """Draw the block that holds `step`. A GPU works through its queue meanwhile."""
        block = step // BLOCK
        if block == self._block:
            return

        def generators(stream: str) -> list[np.random.Generator]:
            return [np.random.default_rng([seed, _STREAMS[stream], block]) for seed in self._seeds]

        drawn = {
            kind: np.stack([draw(g, kind, (BLOCK, noise.shape[1])) for g in generators(kind)], 1)
            for kind, noise in self.noise.items()
        }
        picks = zip(generators("rows"), self._sources, strict=True)
        rows = [own.draw(train, (BLOCK, self._batch_size), rng) for rng, (train, own) in picks]
        self._host_rows = drawn["rows"] = self._place_of[np.concatenate(rows, axis=1)]
        if self._pool.look:
            shape = (*rows[0].shape, DRAWS)
            drawn["look"] = np.hstack([g.random(shape, np.float32) for g in generators("look")])
        self._drawn = {name: torch.from_numpy(a).to(self._pool.device) for name, a in drawn.items()}
        self._drawn["factors"] = self._pool.factors[self._drawn["rows"]]
        self._block = block

    def load(self, step: int) -> None:
        self.prefetch(step)
        at = step % BLOCK
        self._pool.gather(self._drawn["rows"][at], self._host_rows[at], self._plain)
        if look := self._pool.look:
            self.images.copy_(
                look(self._plain, self._drawn["look"][at], torch).view_as(self.images)
            )
        self.factors.copy_(self._drawn["factors"][at].view_as(self.factors))
        for kind, noise in self.noise.items():
            noise.copy_(self._drawn[kind][at])
        self.step.fill_(step)
