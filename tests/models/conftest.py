from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from disbench.datasets import Dataset, DatasetInfo
from disbench.models import ARCHITECTURES, METHODS, Batch, SeededNoise, Setup
from disbench.models.networks import MLP
from disbench.training.feed import ImagePool
from disbench.training.trainer import Member, Trainer, build_model

NAMES = ("shape", "scale", "orientation", "pos_x", "pos_y")
SIZES = (3, 6, 40, 32, 32)


class Tiny(MLP):
    encoder_widths = decoder_widths = (64, 64)
    decoder_activation = nn.ReLU


def _build(name, image=(8, 8, 1), *, seed=0, info=None, rows=100, batch=8, steps=10, **settings):
    names, sizes = (info.factor_names, info.factor_sizes) if info else (NAMES, SIZES)
    method = METHODS[name]
    chosen = method.Settings(**({"architecture": "tiny"} | settings)).resolve(names)
    architecture = (ARCHITECTURES | {"tiny": Tiny})[chosen.architecture]()
    setup = Setup(architecture, image, names, sizes, rows, batch, steps)
    return build_model(method, chosen, setup, seed)


@pytest.fixture(scope="session")
def build():
    """An untrained model, with a tiny network unless the settings name another."""
    return _build


@pytest.fixture(scope="session")
def batch_for():
    """A batch of random images for a model, with the same noise at every call."""

    def make(model, step=0):
        rng, setup = np.random.default_rng(0), model.setup
        dtype = next(model.parameters()).dtype
        images = torch.from_numpy(rng.random((setup.rows_per_step, *setup.image_shape))).to(dtype)
        factors = torch.from_numpy(rng.integers(SIZES, size=(setup.rows_per_step, 5)))
        noise = SeededNoise(1, dtype=dtype)
        return Batch.of(setup, images, factors, torch.tensor(step, dtype=dtype), noise, {})

    return make


class World:
    """Every combination of a few factors, drawn by `draw`, and models trained on them."""

    def __init__(self, draw, **sizes):
        self.factors = np.array(list(product(*map(range, sizes.values()))))
        pixels = np.array([255 * draw(*row) for row in self.factors]).round().astype(np.uint8)
        pixels = pixels[..., None]
        self.images = torch.from_numpy(pixels) / 255
        info = DatasetInfo("world", pixels.shape[1:], tuple(sizes), tuple(sizes.values()))
        self.dataset = Dataset(info, self.factors, pixels.__getitem__)

    def train(self, name, runs=({},), *, steps, rows=None, **shared):
        """One stack, with a run for each dict of settings. Returns the models, in eval mode."""
        rows = np.arange(len(self.factors)) if rows is None else rows
        info = self.dataset.info
        shared = {"lr": 2e-3, "batch": 64, "steps": steps, "rows": len(rows)} | shared
        models = [_build(name, info.image_shape, info=info, **(shared | run)) for run in runs]
        members = [Member(m, run.get("seed", 0), rows) for m, run in zip(models, runs, strict=True)]
        trainer = Trainer(members, ImagePool(self.dataset, [rows], torch.device("cpu")), "float32")
        trainer.advance(steps)
        assert not trainer.diverged
        for run, model in enumerate(models):
            model.load_state_dict(trainer.checkpoint(run).weights())
        return [model.float().eval().requires_grad_(False) for model in models]

    def bound(self, model):
        terms = model.bound(self.images, SeededNoise(0))
        return {name: float(values.mean()) for name, values in terms.items()}

    def explained(self, model):
        """The share of the mean image's excess reconstruction loss that the model removes."""
        loss = torch.nn.functional.binary_cross_entropy
        mean, best = (
            float(loss(guess.expand_as(self.images), self.images, reduction="sum"))
            / len(self.images)
            for guess in (self.images.mean(0), self.images)
        )
        return (mean - self.bound(model)["nll"]) / (mean - best)


@pytest.fixture(scope="session")
def world():
    return World
