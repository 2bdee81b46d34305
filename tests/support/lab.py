"""The engine on small stacks."""

import os

import numpy as np
import pytest
import torch

from disbench.datasets import Dataset, DatasetInfo, Split
from disbench.models import ARCHITECTURES, METHODS, MethodSettings, Setup
from disbench.training.feed import ImagePool
from disbench.training.recipe import Recipe
from disbench.training.supervision import Supervision
from disbench.training.trainer import Member, Trainer, build_model

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

_HEAD_START = {"head_start": 500, "logit_gain": 4}
_SECOND_ORDER = {"block_size": 2, "second_order": True, "translator_steps": 2}
METHOD_CASES = [
    *((name, {}) for name in METHODS),
    ("beta_tcvae", {"estimator": "stratified"}),
    ("beta_tcvae", {"prior": "flow", "flow_depth": 3}),
    ("vae", {"architecture": "mlp_small"}),
    ("factor_vae", {"block_size": 5}),
    ("hfvae", _HEAD_START),
    ("hfvae", {"architecture": "hfvae_celeba", "concrete": 2, "bernoulli": 2, **_HEAD_START}),
    ("hfvae", {"density": "concrete", **_HEAD_START}),
    ("isa_vae", {"learn_exponents": True}),
    ("intervention", {"translator": "pixels"}),
    ("intervention", {"translator": "logits", **_SECOND_ORDER}),
    ("intervention", {"translator": "network", **_SECOND_ORDER}),
    ("infogan_cr", {"architecture": "mlp_small", "switch": 0.25, "gap": 0.5}),
    ("dip_vae", {"variant": "II"}),
    ("bioae", {"weight_decay": 0}),
    ("sae", {"dead_after": 16, "aux_k": 4, "normalise": False}),
    ("contrastive", {"architecture": "mlp_small", "space": "box", "p": 3}),
    ("contrastive", {"architecture": "mlp_small", "space": "sphere"}),
]
"""Every built-in method at its defaults, and the settings that take another path through one."""


class Lab:
    """Small stacks on 16 × 16 pictures of bars, whose factors have dSprites' names."""

    names = ("shape", "scale", "orientation", "pos_x", "pos_y")
    sizes = (3, 6, 2, 8, 8)

    def __init__(self):
        factors = np.random.default_rng(0).integers(self.sizes, size=(300, 5))
        images = np.zeros((300, 16, 16, 1), np.uint8)
        for image, (shape, scale, turned, x, y) in zip(images, factors, strict=True):
            height, width = (scale + 2, 2) if turned else (2, scale + 2)
            image[y : y + height, x : x + width] = 255 - 60 * shape
        info = DatasetInfo("bars", (16, 16, 1), self.names, self.sizes, (0,), paired=True)
        self.dataset = Dataset(info, factors, images.__getitem__)
        self.dataset.groups = factors[:, 3] * 8 + factors[:, 4]

    def member(self, method, seed=0, *, steps=8, rows=slice(200), resume=None, **settings):
        method = METHODS.get(method, method)
        small = {"critic_width": 16, "critic_layers": 2, "labelled_rows": 20, "pairing": "given"}
        small = {key: value for key, value in small.items() if key in method.Settings.model_fields}
        small |= {"architecture": "mlp_smooth"} if method is METHODS["tripod"] else {}
        chosen: MethodSettings = method.Settings(**(small | settings)).resolve(self.names)
        architecture = ARCHITECTURES[chosen.architecture]()
        setup = Setup(architecture, (16, 16, 1), self.names, self.sizes, 200, 8, steps)
        model, rows = build_model(method, chosen, setup, seed), np.arange(300)[rows]
        supervision = Supervision.of(model, seed, self.dataset, Split(rows, rows[:0], rows[:0], {}))
        return Member(model, seed, rows, resume, supervision)

    def trainer(self, members, precision="float64", mode=None, device="cpu", budget=None, **recipe):
        rows = [member.train_rows for member in members]
        pool = ImagePool(self.dataset, rows, torch.device(device), budget)
        return Trainer(members, pool, precision, mode, recipe=Recipe(**recipe))

    def train(self, members, **options):
        trainer = self.trainer(members, **options)
        trainer.advance(members[0].model.setup.steps)
        return trainer


@pytest.fixture(scope="session")
def lab():
    return Lab()
