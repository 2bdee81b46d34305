"""Moving a run's latents by hand, through its decoder."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from disbench.base.errors import UsageError
from disbench.datasets import Dataset
from disbench.reports.plots.run import sheet
from disbench.reports.results import Results
from disbench.reports.show.images import MOST_BLOCKS, Painter, traversal
from disbench.reports.show.latents import Latents
from disbench.runs.trained import open_run
from disbench.store.codes import CachedCodes, DamagedCodes

POSITIONS = 41


class Slider(NamedTuple):
    name: str
    start: int  # the position nearest to the image's own code
    own: float | None  # that code, and the code at each position, unless it moves a block
    values: list[float]
    positions: int = POSITIONS


@dataclass(frozen=True)
class Sliders:
    """One for each latent or block of `bench show`'s traversals, over the same range."""

    latents: Latents
    model: Painter
    dataset: Dataset

    @classmethod
    def of(cls, results: Results) -> Self:
        """Of its one run. It runs no code that the user has not run before."""
        row = results.rows.iloc[0]
        run = open_run(results.database, row.run_id)
        model = Painter(run.model(int(row.step)))
        test, dataset = run.split().test, run.data.load()
        if dataset.info.vectors:
            raise UsageError("the data is vectors, so there are no images to draw")
        if not model.draws(dataset.images(test[:1])):
            raise UsageError(f"{row.method} has no decoder")
        if not (path := run.results.run(row.run_id).codes(row.step, row.split)).exists():
            raise UsageError(
                f"the sliders' ranges come from the cached codes, and {path} is not there"
            )
        try:
            cached = CachedCodes.read(path)
        except DamagedCodes as error:
            raise UsageError(str(error)) from error
        if not cached.is_finite():
            raise UsageError("the run's codes are not finite")
        return cls(Latents(cached, cached.arrays.get("logvar")), model, dataset)

    @property
    def blocks(self) -> list[list[int]]:
        return self.latents.active(self.latents.blocks, MOST_BLOCKS)

    def describe(self, image: int) -> list[Slider]:
        sliders = []
        for block in self.blocks:
            own = self.latents.codes[self._row(image), block]
            path = traversal(self.latents, block, 0, POSITIONS)[:, block]
            start, single = int(((path - own) ** 2).sum(axis=1).argmin()), len(block) == 1
            shown = (own.item(), path[:, 0].tolist()) if single else (None, [])
            sliders.append(Slider(self.latents.name(block), start, *shown))
        return sliders

    def original(self, image: int) -> bytes:
        rows = self.latents.cached.arrays["rows"]
        return _png(self.dataset.images(rows[[self._row(image)]]))

    def decoded(self, image: int, positions: Mapping[int, int]) -> bytes:
        """The image's code, with some sliders, by their numbers, moved to these positions."""
        codes, blocks = self.latents.codes[[self._row(image)]], self.blocks
        for slider, position in positions.items():
            if slider not in range(len(blocks)) or position not in range(POSITIONS):
                raise UsageError(f"there is no position {position} of a slider {slider}")
            block = blocks[slider]
            codes[0, block] = traversal(self.latents, block, 0, POSITIONS)[position, block]
        return _png(self.model.decode(codes))

    def _row(self, image: int) -> int:
        return image % len(self.latents.codes)


def _png(images: np.ndarray) -> bytes:
    Image.fromarray(sheet(images[None])).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
