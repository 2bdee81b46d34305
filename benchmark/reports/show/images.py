"""The pictures that need the run's data or its decoder, and so torch."""

import io
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.distance import cdist

from disbench.datasets import Dataset
from disbench.models import Method, SeededNoise
from disbench.reports.document import Plot
from disbench.reports.plots.run import draw_sheets, sheet
from disbench.reports.show.latents import Latents

MOST_BLOCKS = 20
QUANTILES = (0.01, 0.99)
STILLS, _FRAMES, _ANIMATED_IMAGES = 9, 17, 4
SHOWN, _QUERIES, _NEIGHBOURS = 10, 5, 3


@dataclass(frozen=True)
class Painter:
    """Images are uint8 [..., H, W, C]. A model that cannot draw raises NotImplementedError."""

    method: Method

    @property
    def _dtype(self) -> torch.dtype:
        return next(self.method.parameters(), torch.empty(0)).dtype

    def _batches(self, images: np.ndarray) -> tuple[torch.Tensor, ...]:
        return (torch.from_numpy(images).to(self._dtype) / 255).split(500)

    @torch.no_grad()
    def encode(self, images: np.ndarray) -> np.ndarray:
        return torch.cat([self.method.encode(part).mean for part in self._batches(images)]).numpy()

    def draws(self, images: np.ndarray) -> bool:
        try:
            self.decode(self.encode(images))
        except NotImplementedError:
            return False
        return True

    @torch.no_grad()
    def decode(self, codes: np.ndarray) -> np.ndarray:
        flat = torch.from_numpy(codes).to(self._dtype).flatten(0, -2)
        pixels = torch.cat([self.method.decode(part).sigmoid() for part in flat.split(256)])
        images = (255 * pixels.nan_to_num()).round().byte().numpy()
        return images.reshape(*codes.shape[:-1], *images.shape[1:])

    @torch.no_grad()
    def samples(self, lines: int, columns: int) -> np.ndarray:
        codes = self.method.sample_prior(lines * columns, SeededNoise(0, dtype=self._dtype))
        return self.decode(codes.numpy().reshape(lines, columns, -1))

    @torch.no_grad()
    def logvar(self, images: np.ndarray) -> np.ndarray | None:
        """[n, G] for a model such as HFVAE, whose first G latents alone are Gaussian."""
        parts = self._batches(images)
        logvar = torch.cat([self.method.partial_logvar(part) for part in parts]).numpy()
        return logvar if logvar.size else None


@dataclass(frozen=True)
class Gallery:
    """Real images by their codes [N, D], for a model that cannot draw."""

    dataset: Dataset
    rows: np.ndarray
    codes: np.ndarray

    def nearest(self, codes: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
        """For each of [B, D], the image with the nearest code, other than its own."""
        distances = np.where(own_rows[:, None] == self.rows, np.inf, cdist(codes, self.codes))
        return self.dataset.images(self.rows[distances.argmin(axis=1)])

    def along(self, codes: np.ndarray, latent: int) -> np.ndarray:
        """For [lines, steps, D]. The moved latent comes first, or many others would outweigh it."""
        flat, count = codes.reshape(-1, codes.shape[-1]), max(1, len(self.rows) // 50)
        near = np.argsort(abs(flat[:, [latent]] - self.codes[:, latent]), kind="stable")[:, :count]
        others = cdist(np.delete(flat, latent, 1), np.delete(self.codes, latent, 1))
        found = near[range(len(flat)), np.take_along_axis(others, near, 1).argmin(axis=1)]
        images = self.dataset.images(self.rows[found])
        return images.reshape(*codes.shape[:2], *images.shape[1:])


def traversal(latents: Latents, block: list[int], row: int, steps: int) -> np.ndarray:
    """[steps, D]: the row's codes, with the block moved over the range that the data covers.

    One latent moves evenly from its 1% to its 99% quantile. A block takes the values of real rows
    spread along its first principal axis, since a straight line could leave what the decoder knows.
    """
    codes, own = np.tile(latents.codes[row], (steps, 1)), latents.codes[:, block]
    if len(block) == 1:
        low, high = np.quantile(own, QUANTILES)
        codes[:, block[0]] = np.linspace(low, high, steps)
        return codes
    centred = own - own.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])
    codes[:, block] = own[order[(np.linspace(*QUANTILES, steps) * len(own)).astype(int)]]
    return codes


def neighbours_plot(title: str, latents: Latents, dataset: Dataset) -> Plot:
    """Nearest neighbours within each block, as the intervention paper shows them for flowers."""
    rows = latents.cached.arrays["rows"]
    sheets = {}
    for block in latents.active(latents.blocks, 12):
        nearest = latents.neighbours(block, _QUERIES, _NEIGHBOURS)
        lines = np.column_stack([np.arange(len(nearest)), nearest])
        sheets[latents.name(block)] = np.stack([dataset.images(rows[line]) for line in lines])
    caption = (
        "Each line shows a query image, and then its nearest neighbours in one latent or block."
    )
    return Plot("neighbours", caption, partial(draw_sheets, title, sheets))


def reconstructions_plot(title: str, latents: Latents, dataset: Dataset, model: Painter) -> Plot:
    originals = dataset.images(latents.cached.arrays["rows"][:SHOWN])
    images = np.stack([originals, model.decode(latents.codes[:SHOWN])])
    draw = partial(draw_sheets, title, {"": images}, ["image", "decoded"])
    return Plot("reconstructions", "Images, and the decoder's mean for their codes.", draw)


def samples_plot(title: str, model: Painter) -> Plot:
    draw = partial(draw_sheets, title, {"": model.samples(4, SHOWN)})
    return Plot("samples", "The decoder's mean for samples from the prior.", draw)


def traversals_plot(title: str, latents: Latents, model: Painter) -> Plot:
    blocks = latents.active(latents.blocks, MOST_BLOCKS)
    images = model.decode(np.stack([traversal(latents, b, 0, STILLS) for b in blocks]))
    caption = (
        "Each line moves one latent or block from its 1% to its 99% quantile "
        f"({len(blocks)} of {len(latents.blocks)} are shown)."
    )
    draw = partial(draw_sheets, title, {"": images}, [latents.name(block) for block in blocks])
    return Plot("traversals", caption, draw)


def traversals_gif(latents: Latents, model: Painter) -> bytes:
    """A column for each latent or block and a line for each of a few images, there and back."""
    blocks, rows = latents.active(latents.blocks, MOST_BLOCKS), range(_ANIMATED_IMAGES)
    codes = np.array([[traversal(latents, b, row, _FRAMES) for b in blocks] for row in rows])
    frames, font, top = [], ImageFont.load_default(13), 20
    for images in np.moveaxis(model.decode(codes), 2, 0):
        zoom = max(1, 64 // images.shape[3])
        pixels = sheet(images.repeat(zoom, axis=2).repeat(zoom, axis=3))
        frame = Image.fromarray(np.pad(pixels, [(top, 0), (0, 0), (0, 0)], constant_values=255))
        for column, block in enumerate(blocks):
            x, name = frame.width * (column + 0.5) / len(blocks), latents.name(block).split()[0]
            ImageDraw.Draw(frame).text((x, top / 2), name.replace("–", "-"), "black", font, "mm")
        frames.append(frame)
    file, loop = io.BytesIO(), frames[1:] + frames[-2:0:-1]
    frames[0].save(file, "GIF", save_all=True, append_images=loop, duration=90, loop=0)
    return file.getvalue()
