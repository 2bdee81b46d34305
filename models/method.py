"""What a method is: the description of one run, as modules and losses.

The engine owns optimisers, noise, stacking and checkpoints. It calls a loss under `vmap`, so a
loss must not use `.item()`, boolean masks, `torch.autograd.grad` (use `torch.func.grad`) or an
`if` on a float setting. One that does still trains, one run at a time.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from inspect import signature
from types import FunctionType
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from disbench.models.likelihoods import Likelihood, LikelihoodName
from disbench.models.networks import Architecture, InputShape
from disbench.models.noise import Noise
from disbench.spec import method_settings

_FIXED = "fixed within a stack"
_SHARED = "not redefined by the method"

FixedFloat = Annotated[float, _FIXED]
"""A float setting that stays a Python number. Runs that differ in it are not stacked together."""


class ModelSettings(BaseModel):
    """A model's settings, as a study file names them."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    def chosen_likelihood(self) -> Likelihood | None:
        return None

    def resolve(self, factor_names: tuple[str, ...]) -> Self:
        """Fill in the defaults that depend on the data set, or raise ValueError."""
        return self

    def supervision(self) -> dict[str, bool]:
        """The fields of `Setup` that say what a batch holds besides images."""
        return {}

    def per_run(self) -> dict[str, float]:
        """The settings in which the runs of one stack may differ."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in self
            if isinstance(value, float) and _FIXED not in fields[name].metadata
        }


class MethodSettings(ModelSettings):
    """A trained method's hyperparameters."""

    architecture: str = "conv"
    """The networks to train: the name of a built-in network, or `file.py:Class`."""
    latents: PositiveInt = 10
    """The number of latent dimensions."""
    lr: PositiveFloat = 1e-4
    """The learning rate of Adam."""
    likelihood: Annotated[LikelihoodName, _SHARED] = Field(
        default="bernoulli", exclude_if=lambda name: name == "bernoulli"
    )
    """The distribution of the data given the decoder's output. It sets the reconstruction loss.
    A method that has no such loss refuses a change.
    """
    likelihood_scale: Annotated[FixedFloat, _SHARED] = Field(
        default=1.0, gt=0, exclude_if=lambda scale: scale == 1
    )
    """The fixed standard deviation of `gaussian`, or mean absolute deviation of `laplace`."""

    @model_validator(mode="after")
    def _bernoulli_has_no_scale(self) -> Self:
        if (chosen := self.chosen_likelihood()) and chosen.name == "bernoulli":
            own = _SHARED not in type(self).model_fields["likelihood_scale"].metadata
            vars(self)["likelihood_scale"] = self.likelihood_scale if own else 1.0
        return self

    def chosen_likelihood(self) -> Likelihood | None:
        """None if the method has a setting of its own called `likelihood`."""
        if _SHARED not in type(self).model_fields["likelihood"].metadata:
            return None
        return Likelihood(self.likelihood, self.likelihood_scale)


@dataclass(frozen=True)
class Setup:
    """All that a method knows of its run besides its settings. Stacked runs share it."""

    architecture: Architecture
    image_shape: InputShape
    factor_names: tuple[str, ...]
    factor_sizes: tuple[int, ...]
    train_size: int
    batch_size: int
    steps: int
    likelihood: Likelihood = field(default_factory=Likelihood)
    pairs: bool = False
    labels: bool = False

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * (1 + self.pairs + self.labels)

    def require_batch(self, size: int, user: str) -> None:
        """Raise ValueError if a batch has fewer than the `size` rows that `user` needs."""
        if self.batch_size < size:
            raise ValueError(f"{user} needs a batch_size of {size} or more, not {self.batch_size}")


class Rows(NamedTuple):
    """Images [B, ...] with their factors [B, K]."""

    images: Tensor
    factors: Tensor


@dataclass(frozen=True)
class Batch:
    """One step's input for one run."""

    images: Tensor
    """Images [B, H, W, C] from 0 to 1, or vectors [B, F]."""
    factors: Tensor
    """The factors' indices [B, K], with -1 where unknown. An unsupervised method ignores them."""
    step: Tensor
    """A scalar: the number of steps that were finished before this one."""
    noise: Noise
    """The run's source of random numbers."""
    kept: dict[str, Tensor] = field(default_factory=dict)
    """The tensors that earlier phases of this step kept."""
    curves: dict[str, Tensor] = field(default_factory=dict)
    """A VAE's regulariser may add scalars here, which are recorded as training curves."""
    partners: Rows | None = None
    """Each row's partner, if the settings derive from `PairSettings`."""
    labelled: Rows | None = None
    """Rows with labels, if the settings derive from `LabelSettings`."""

    @classmethod
    def of(
        cls,
        setup: Setup,
        images: Tensor,
        factors: Tensor,
        step: Tensor,
        noise: Noise,
        kept: dict[str, Tensor],
    ) -> "Batch":
        """From a step's rows: the batch's own, then any partners, then any labelled ones."""
        if not (setup.pairs or setup.labels):
            return cls(images, factors, step, noise, kept)
        size = setup.batch_size
        own, *more = (Rows(*p) for p in zip(images.split(size), factors.split(size), strict=True))
        partners, labelled = more[0] if setup.pairs else None, more[-1] if setup.labels else None
        return cls(own.images, own.factors, step, noise, kept, {}, partners, labelled)

    @property
    def changed(self) -> Tensor:
        """[B, K]: the factors in which each row differs from its partner, or may."""
        assert self.partners is not None
        return (self.factors != self.partners.factors) | (self.factors < 0)


@dataclass(frozen=True)
class Loss:
    """A scalar to minimise, scalars to record as curves, and tensors for later phases."""

    value: Tensor
    terms: dict[str, Tensor] = field(default_factory=dict)
    keep: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Phase:
    """One update within a step: the method called `loss` trains the modules named in `trains`.

    All other modules are constants in that phase, their buffers included. The phase is left out
    before step `start`, and from step `stop` on.
    """

    loss: str
    trains: tuple[str, ...]
    start: int = 0
    stop: int | None = None

    def runs_at(self, step: int) -> bool:
        return self.start <= step and (self.stop is None or step < self.stop)


@dataclass(frozen=True)
class Adam:
    """The optimiser of one module. Weight decay is decoupled, as in AdamW."""

    lr: float
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    spares_biases: bool = False
    """Whether biases are exempt from the decay and the clipping."""
    clip: float | None = None
    """The limit on each element of a gradient."""

    def of(self, parameter: str) -> Self:
        """The optimiser of the parameter with this name."""
        spared = self.spares_biases and parameter.endswith("bias")
        return replace(self, weight_decay=0.0, clip=None) if spared else self


def as_floats(data: Tensor, dtype: torch.dtype) -> Tensor:
    """What a method is given: a data set's uint8 images from 0 to 1, and vectors as they are."""
    return data.to(dtype) / 255 if data.dtype == torch.uint8 else data.to(dtype)


class Codes(NamedTuple):
    """What gets scored: `mean` [B, D], and `logvar` [B, D] if every latent is Gaussian."""

    mean: Tensor
    logvar: Tensor | None = None


class _LiveSettings(nn.Module):
    """Settings whose floats are scalar buffers, so that each run of a stack sees its own."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        per_run = settings.per_run()
        for name, value in settings:
            if name in per_run:
                number = torch.tensor(value, dtype=torch.float64)
                self.register_buffer(name, number, persistent=False)
            else:
                setattr(self, name, value)


def _given_pixels(function: Callable) -> Callable:
    """Lets a method that expects [B, H, W, C] floats take a data set's uint8 images too."""
    name = [*signature(function).parameters, "", ""][1]

    @wraps(function)
    def converting(self: "Method", *args: Any, **options: Any) -> Any:
        if name in options:
            options[name] = Method._pixels(self, options[name])
        elif args:
            args = (Method._pixels(self, args[0]), *args[1:])
        return function(self, *args, **options)

    return converting


class Method(nn.Module):
    """One run of a method. Subclasses build their modules in `__init__`."""

    Settings: ClassVar[type[MethodSettings]] = MethodSettings

    version: ClassVar[int] = 1
    """Part of every run's id. Raise it when the same settings would train another model."""

    unstackable: ClassVar[str | None] = None
    """Why the runs of this method must train one at a time, if they must."""

    needs_images: ClassVar[bool] = False
    """Whether it has no meaning for vector data."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in "encode", "bound":
            if isinstance(vars(cls).get(name), FunctionType):
                setattr(cls, name, _given_pixels(vars(cls)[name]))

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__()
        self.settings: Any = _LiveSettings(settings)
        chosen: dict[str, Any] = {"likelihood": settings.chosen_likelihood() or setup.likelihood}
        self.setup: Setup = replace(setup, **chosen | settings.supervision())

    @classmethod
    def implied_settings(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        """What a stored run means by leaving a setting out, where that is not today's default."""
        return {}

    @classmethod
    def stored_settings(cls, params: dict[str, Any]) -> Any:
        """The `Settings` of the run with these `params`."""
        given = cls.implied_settings(params) | method_settings(params)
        return cls.Settings.model_validate_json(json.dumps(given))

    def forward(self, name: str, *args: Any) -> Any:
        """Call the method `name`. `torch.func.functional_call` can only enter through here."""
        return getattr(self, name)(*args)

    # Training

    def trainable(self) -> tuple[str, ...]:
        """The names of the modules (and bare parameters) that hold weights."""
        return tuple(dict.fromkeys(name.split(".")[0] for name, _ in self.named_parameters()))

    def phases(self) -> list[Phase]:
        return [Phase("loss", self.trainable())]

    def optimiser(self, module: str) -> Adam:
        return Adam(self.settings.lr)

    def loss(self, batch: Batch) -> Loss:
        raise NotImplementedError

    # Using the trained model

    def _pixels(self, images: Any) -> Tensor:
        """Floats from 0 to 1, from those or from uint8."""
        like = next(self.parameters(), torch.zeros(()))
        if len(self.setup.image_shape) == 1:
            return images if isinstance(images, Tensor) else torch.as_tensor(images).to(like)
        height, width, channels = self.setup.image_shape
        if height != channels > 1 and tuple(images.shape[1:]) == (channels, height, width):
            raise ValueError("images must be [B, H, W, C]: use images.permute(0, 2, 3, 1)")
        if isinstance(images, Tensor) and images.is_floating_point():
            return images
        images = torch.as_tensor(images)
        if images.dtype not in (torch.uint8, torch.bool) and not images.is_floating_point():
            raise ValueError(f"images must be floats from 0 to 1, or uint8, not {images.dtype}")
        return images.to(like) / (255 if images.dtype == torch.uint8 else 1)

    def encode(self, images: Tensor) -> Codes:
        """[B, H, W, C] images, 0 to 1 -> the codes that are scored."""
        raise NotImplementedError

    def decode(self, codes: Tensor) -> Tensor:
        """[B, D] codes, as `encode` gives them -> [B, H, W, C] logits of the pixels."""
        raise NotImplementedError

    def sample_prior(self, count: int, noise: Noise) -> Tensor:
        """[count, D] codes for `decode`."""
        raise NotImplementedError

    def bound(self, images: Tensor, noise: Noise) -> dict[str, Tensor]:
        """The ELBO's terms that this method has, [B] each, in nats: `nll` and `kl`."""
        return {}

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        """The latents' indices in groups, if some groups are to be scored as one."""
        return None

    def partial_logvar(self, images: Tensor) -> Tensor:
        """[B, G] log-variances, where `encode` gives none but the first G latents are Gaussian."""
        return images.new_zeros(len(images), 0)

    def discrete_variables(self) -> tuple[tuple[int, ...], ...] | None:
        """The latents that are each discrete variable's class probabilities; one for a Bernoulli.

        By default, the blocks that sum to 1.
        """
        return None

    def sensitive(self) -> dict[str, int]:
        """The index of the latent that is trained to hold each of these factors."""
        return {}

    def learned(self) -> dict[str, list[float]]:
        """A few learned numbers to store with the results."""
        return {}
