"""A method that is no VAE. See docs/how-to/add-a-self-supervised-method.md."""

from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disbench.models import Batch, Codes, Loss, Method, MethodSettings, Noise, Setup


class Student(Method):
    """From one view of an image, predict a slowly moving teacher's code of another, as in BYOL."""

    needs_images = True

    class Settings(MethodSettings):
        decay: float = 0.99
        grain: float = 0.1

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        size = settings.latents
        self.student = setup.architecture.encoder(setup.image_shape, size)
        self.teacher = deepcopy(self.student).requires_grad_(False)
        self.predictor = nn.Sequential(
            nn.Linear(size, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, size)
        )

    def view(self, images: Tensor, noise: Noise) -> Tensor:
        """Each image with some of its lines blacked out, and with grain."""
        height, width, channels = self.setup.image_shape
        kept = noise.uniform(len(images), height, 1, 1) > 0.2
        grain = noise.normal(len(images), height, width, channels)
        return images * kept + self.settings.grain * grain

    def loss(self, batch: Batch) -> Loss:
        first, second = (self.view(batch.images, batch.noise) for _ in range(2))
        with torch.no_grad():
            for old, new in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
                old.copy_(new + self.settings.decay * (old - new))
            target = F.normalize(self.teacher(second))
        guess = F.normalize(self.predictor(self.student(first)))
        return Loss((guess - target).square().sum(1).mean(), {"spread": target.std(0).mean()})

    def encode(self, images: Tensor) -> Codes:
        return Codes(self.teacher(images))
