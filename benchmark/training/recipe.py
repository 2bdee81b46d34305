"""How a run's weights are updated: the optimiser, the schedule of its rate, and clipping."""

import math
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from disbench.spec import RECIPE_PREFIX, Params

if TYPE_CHECKING:
    from torch import Tensor


class Recipe(BaseModel):
    """The learning rates themselves, and Adam's betas, are the method's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    """The optimiser. The learning rate is a setting of each method, such as `lr`."""
    weight_decay: float = Field(default=0.01, ge=0)
    """The decoupled weight decay of `adamw`. A method's own `weight_decay`, if above 0, wins."""
    momentum: float = Field(default=0.0, ge=0, lt=1)
    """The momentum of `sgd`. The other optimisers ignore it."""
    lr_schedule: Literal["constant", "cosine", "linear"] = "constant"
    """How the learning rate changes after the warm-up. With `cosine` or `linear` it falls to 0 at
    the end of training."""
    warmup_steps: int = Field(default=0, ge=0, le=2**24)
    """The number of steps over which the learning rate rises. With w of them, step t (counted from
    0) uses (t + 1) / w of the rate."""
    grad_clip: PositiveFloat | None = None
    """The largest norm that a gradient may have. Each run is clipped on its own, and so is each
    phase of a step, such as the update of a critic."""

    @classmethod
    def of(cls, params: Params) -> "Recipe":
        """The recipe of a run with these `params`."""
        stored = {key: params.get(RECIPE_PREFIX + key) for key in Recipe.model_fields}
        return Recipe(**{key: value for key, value in stored.items() if value is not None})

    @model_validator(mode="after")
    def _drop_unused(self) -> Self:
        """So that a grid of optimisers and decays has one run for each that differs."""
        for key, user in SETTING_OF.items():
            if self.optimizer != user:
                vars(self)[key] = Recipe.model_fields[key].default
        return self

    def params(self) -> Params:
        """What a run stores. Defaults are left out, so that runs without a recipe keep their id."""
        return {
            RECIPE_PREFIX + key: getattr(self, key)
            for key, field in Recipe.model_fields.items()
            if getattr(self, key) != field.default
        }

    def rate(self, step: "Tensor", steps: int) -> "Tensor | float":
        """The share of the learning rate at `step`, counted from 0, of `steps` in all.

        It is computed on the device, so a CUDA graph replays it.
        """
        warmup = self.warmup_steps
        rising = ((step + 1) / warmup).clamp(max=1) if warmup else 1.0
        if self.lr_schedule == "constant":
            return rising
        spent = ((step - warmup) / max(1, steps - warmup)).clamp(0, 1)
        falling = 1 - spent if self.lr_schedule == "linear" else (1 + (math.pi * spent).cos()) / 2
        return rising * falling


SETTING_OF = {"weight_decay": "adamw", "momentum": "sgd"}
"""The optimiser that each of these settings belongs to."""

PLAIN = Recipe()
