"""What a model is that takes no steps."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from disbench.models.method import Method, ModelSettings, Setup

Batches = Callable[[], Iterator[Tensor]]
"""Gives one pass over the training rows, as a method sees them."""


class EncoderSettings(ModelSettings):
    """An `Encoder` has no architecture, and the study's `train` passes it by."""


class Examined(NamedTuple):
    """What planning learns of an encoder. `home` is the folder that its weights are read from.

    `rises` is added to the class's `version`, where a change touched only some of its settings.
    """

    settings: EncoderSettings
    random: bool = False
    home: Path | None = None
    rises: int = 0


class Encoder(Method):
    """A model that is scored at step 0, as it comes or once it is fitted to the training rows."""

    Settings: ClassVar[Any] = EncoderSettings

    fits: ClassVar[bool] = False
    """Whether it learns from the training rows, in `fit`."""

    def __init__(self, settings: Any, setup: Setup, home: Path | None = None) -> None:
        super().__init__(settings, setup)
        self.anchor = nn.Parameter(torch.zeros(()), requires_grad=False)  # says where it runs
        self.seed, self.batch_size = torch.initial_seed(), 500
        self.decodes = type(self).decode is not Method.decode

    @classmethod
    def examine(cls, settings: Any, setup: Setup, folder: Path) -> Examined:
        """Complete the settings that identify it, or raise ValueError. Paths start at `folder`."""
        return Examined(settings)

    def fit(self, batches: Batches) -> None:
        raise NotImplementedError

    def as_decoded(self, data: Tensor) -> Tensor:
        """What `decode` returns for this data: logits for images from 0 to 1."""
        return data if data.ndim == 2 else data.logit(eps=1 / 512)
