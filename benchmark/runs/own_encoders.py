"""A user's function or nn.Module, from images to codes, as a model."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import ConfigDict, Field, PositiveInt, create_model
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from disbench.base.errors import UsageError, first_line, suggest
from disbench.base.sparse import dense
from disbench.models import Codes, Encoder, EncoderSettings, Setup
from disbench.models.blocks import equal_blocks
from disbench.plugins import FilePlugin, Plugin
from disbench.plugins.witness import Witness, condensed
from disbench.training.trial import made_up_rows, seeded

_BATCH, _PROBE = 128, 3
_UNSET = "its own default"


@contextmanager
def _as_a_script(home: Path, *seed: int) -> Iterator[None]:
    """In the encoder's own folder, with every global random generator seeded."""
    with chdir(home), seeded(int(np.random.SeedSequence(seed).generate_state(1)[0]), gpus=True):
        yield


class OwnSettings(EncoderSettings):
    """Any other setting is an argument of the function, or of the class."""

    model_config = ConfigDict(extra="allow")

    decoder: str | None = Field(None, exclude_if=lambda name: name is None)
    """A function or module in the same file. By default the `decode` that goes with `encode`."""
    batch_size: PositiveInt = Field(_BATCH, exclude_if=lambda size: size == _BATCH)
    revision: str = ""
    """The name of its witness."""

    def arguments(self) -> dict[str, Any]:
        own = OwnSettings.model_fields
        return {key: value for key, value in self.model_dump().items() if key not in own}


class OwnEncoder(Encoder):
    """`bound` makes the subclass for one function."""

    Settings: ClassVar[Any] = OwnSettings
    target: ClassVar[str]
    plugins: ClassVar[dict[str, Plugin]]  # the encoder's, and any live decoder's, by name
    folder: ClassVar[Path]

    def __init__(self, settings: Any, setup: Setup, home: Path | None = None) -> None:
        super().__init__(settings, setup)
        self.home, self.batch_size = home or self.folder, settings.batch_size
        if not self.home.is_dir():
            raise UsageError(f"{self.home}, where {self.target} was, is gone. Run its study again.")
        self.networks = nn.ModuleList()
        # Networks that it names or calls become this model's, to follow it to the device.
        with _as_a_script(self.home, self.seed):
            self._functions = self._load(settings)  # a tuple, so that torch leaves them alone
            self.decodes = self._functions[1] is not None
            with register_module_forward_pre_hook(lambda network, _: self._hold(network)):
                self._probe()  # some load their networks when they are first called
            self.witness = condensed(self._probe())

    @classmethod
    def witnessed(cls, settings: Any, setup: Setup, seed: int = 0) -> Witness:
        """What it gives on made-up rows. Raises ValueError if it fails on them."""
        try:
            with seeded(seed):
                return cls(settings, setup).witness
        except UsageError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [f for f in frames if Path(f.filename).parent == cls.folder]
            place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
            shape = [_PROBE, *setup.image_shape]
            raise ValueError(
                f"{cls.target} failed on a batch of shape {shape}{place}: {first_line(error)}"
            ) from error

    def _load(self, settings: Any) -> tuple[Callable, Callable | None]:
        names: dict[str, Any] = {}
        for plugin in self.plugins.values():
            names |= plugin.load(self.home) if isinstance(plugin, FilePlugin) else plugin.load()
        target, arguments = names[self.target], settings.arguments()
        if isinstance(target, type):
            target, arguments = target(**arguments), {}
        decoder = getattr(target, "decode", None)
        if settings.decoder:
            decoder = _named(names, settings.decoder.rpartition(":")[2], "the encoder's file")
            decoder = decoder() if isinstance(decoder, type) else decoder
        elif self.target == "encode":
            decoder = names.get("decode")
        for function in target, getattr(target, "__self__", None), decoder:
            scopes = getattr(function, "__dict__", {}), getattr(function, "__globals__", {})
            for value in function, *scopes[0].values(), *scopes[1].values():
                if isinstance(value, nn.Module):
                    self._hold(value)
        encode = _given(getattr(target, "encode", target), arguments)
        return encode, None if decoder is None else _given(decoder, arguments)

    def _hold(self, network: nn.Module) -> None:
        if not any(network is held for held in self.networks.modules()):
            self.networks.append(network.eval())

    @torch.no_grad()
    def _probe(self) -> dict[str, Any]:
        noise, shape = torch.Generator().manual_seed(0), self.setup.image_shape
        images = torch.rand(_PROBE, *shape, generator=noise)
        codes, logvar = self.encode(images)
        seen = {
            "codes": codes.unflatten(1, self._code_shape),
            "logvar": [] if logvar is None else logvar,
        }
        more = made_up_rows(13, shape, 0).float()
        with suppress(Exception):  # vectors may have any range, but not every encoder takes any
            seen["more codes"] = self.encode(
                more if len(shape) > 1 else torch.special.ndtri(more) * 4
            ).mean
        if self.decodes:
            drawn = seen["decoded"] = self._decoded(codes)
            if drawn.shape != images.shape:
                raise UsageError(
                    f"the decoder of {self.target} must return {[*images.shape]}, like the data, "
                    f"and not {[*drawn.shape]}"
                )
            if drawn.ndim > 2 and not -0.5 <= drawn.min() <= drawn.max() <= 1.5:
                raise UsageError(
                    f"the decoder of {self.target} must return images from 0 to 1, and gave "
                    f"{drawn.min():.3g} to {drawn.max():.3g}. If those are logits, take a sigmoid"
                )
        return seen

    def _call(self, function: Any, batch: Tensor) -> Any:
        # Seeded by the batch, so that its result does not depend on what was encoded before.
        with _as_a_script(self.home, self.seed, int(abs(batch.nan_to_num().sum()) * 255) % 2**32):
            return function(batch.clone())

    def encode(self, images: Tensor) -> Codes:
        given = self._call(self._functions[0], images)
        codes, logvar = given if isinstance(given, Codes) else (given, None)
        codes, logvar = dense(codes), dense(logvar)
        if not isinstance(codes, Tensor | np.ndarray):
            raise UsageError(
                f"{self.target} must return one tensor or array, or disbench.models.Codes(mean, "
                f"logvar), and not a {type(given).__name__}"
            )
        codes = torch.as_tensor(codes).detach().to(self.anchor)
        codes = codes.flatten(1) if codes.shape[2:] == (1, 1) else codes
        if codes.ndim not in (2, 3) or len(codes) != len(images):
            raise UsageError(
                f"for {len(images)} rows, {self.target} must return [{len(images)}, D] or "
                f"[{len(images)}, blocks, width], and not {[*codes.shape]}"
            )
        self._code_shape = codes.shape[1:]
        spread = None if logvar is None else torch.as_tensor(logvar).to(codes).flatten(1)
        return Codes(codes.flatten(1), spread)

    def _decoded(self, codes: Tensor) -> Tensor:
        drawn = self._call(self._functions[1], codes.unflatten(1, self._code_shape))
        return torch.as_tensor(drawn).to(self.anchor)

    def decode(self, codes: Tensor) -> Tensor:
        if not self.decodes:
            raise NotImplementedError
        return self.as_decoded(self._decoded(codes))

    def blocks(self) -> tuple[tuple[int, ...], ...] | None:
        if len(self._code_shape) == 1 or self._code_shape[1] == 1:
            return None
        return equal_blocks(self._code_shape.numel(), self._code_shape[1])


def _given(function: Callable, arguments: dict[str, Any]) -> Callable:
    """The function with those of the arguments that it takes."""
    taken = _parameters(function) if arguments else {}
    return partial(function, **{key: value for key, value in arguments.items() if key in taken})


def _parameters(target: Any) -> dict[str, inspect.Parameter]:
    """Those that a study can set: all of a class's, and a function's after its batch."""
    if not isinstance(target, type):
        target = getattr(target, "encode", getattr(target, "forward", target))
    found = list(inspect.signature(target).parameters.values())[not isinstance(target, type) :]
    return {p.name: p for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _named(names: dict[str, Any], name: str, where: str) -> Any:
    if not (callable(found := names.get(name)) or hasattr(found, "encode")):
        own = [key for key, value in names.items() if callable(value) and key[0] != "_"]
        raise UsageError(f"{where} has no class or function called '{name}'. {suggest(name, own)}")
    return found


def bound(name: str, plugins: dict[str, Plugin], folder: Path) -> type[OwnEncoder]:
    """The model that the stored `name` stands for."""
    target = name.rpartition(":")[2]
    return type(target, (OwnEncoder,), {"target": target, "plugins": plugins, "folder": folder})


def declared(name: str, plugin: Plugin, folder: Path, names: dict[str, Any]) -> type[OwnEncoder]:
    """`bound`, with a setting for each argument. `names` are what the plugin defines."""
    model = bound(name, {name: plugin}, folder)
    target = _named(names, model.target, plugin.main)
    if isinstance(target, type) and not ("__call__" in dir(target) or hasattr(target, "encode")):
        raise UsageError(
            f"{model.target} must derive from disbench.models.Method, or from nn.Module if it is "
            "an encoder that needs no training"
        )
    fields: dict[str, Any] = {
        key: (Any, ... if p.default is p.empty else Field(_UNSET, exclude_if=lambda v: v == _UNSET))
        for key, p in _parameters(target).items()
        if key not in OwnSettings.model_fields
    }
    model.Settings = create_model("Settings", __base__=OwnSettings, **fields)
    return model
