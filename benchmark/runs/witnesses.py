"""The fixed input on which a user's method, regime, metric or data set is witnessed.

Each function runs a fresh copy of the code. It tries the input that is cheap and the same for
every study first, and the real thing only if the code refuses that.
"""

import json
import warnings
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from disbench.datasets import DatasetSpec, split
from disbench.metrics import evaluate, make_sample
from disbench.plugins import Plugin
from disbench.plugins.witness import Witness, condensed
from disbench.runs.kinds import METRIC, MODEL, NETWORK, REGIME, Kind, class_in
from disbench.spec import Params

if TYPE_CHECKING:  # a worker that only scores never loads torch
    from torch import Tensor

    from disbench.models import Encoder, Examined, Setup

Plugins = dict[str, Plugin]


def _first(*attempts: Callable[[], dict[str, Any]]) -> Witness:
    """Raises what the last attempt does, if none works."""
    with redirect_stdout(None), warnings.catch_warnings(action="ignore"):
        for attempt in attempts[:-1]:
            with suppress(Exception):
                return condensed(attempt())
        return condensed(attempts[-1]())


def _fresh(kind: Kind, name: str, plugins: Plugins) -> Any:
    return class_in(kind, name, plugins[name].load() if name in plugins else None)


def of_method(name: str, params: Params, data: DatasetSpec, plugins: Plugins) -> Witness:
    import torch

    from disbench.training.setup import make_setup
    from disbench.training.trial import observe_training

    def attempt(dtype: torch.dtype, batch_size: int) -> dict[str, Any]:
        method = _fresh(MODEL, name, plugins)
        settings = method.stored_settings(params)
        setup = make_setup(_fresh(NETWORK, settings.architecture, plugins)(), data, params)
        build = partial(method, settings)
        return observe_training(build, replace(setup, batch_size=batch_size), dtype)

    real = params["batch_size"]
    return _first(partial(attempt, torch.float64, 4), partial(attempt, torch.float32, real))


class Bystander(ExitStack):
    """A process that witnesses methods, so that a loss that crashes takes only its own runs."""

    _pool: ProcessPoolExecutor | None = None

    def of_method(self, *arguments: Any) -> Witness:
        self._pool = self._pool or self.enter_context(ProcessPoolExecutor(1))
        try:
            return self._pool.submit(of_method, *arguments).result()
        except BrokenProcessPool:
            self._pool = None
            raise RuntimeError("it ended its process") from None


def made_up_codes(build: Callable[[], "Encoder"], count: int = 64) -> "Tensor":
    """An encoder's codes of the first `count` of 64 made-up rows, to which it is fitted first."""
    import torch

    from disbench.training.trial import made_up_rows, seeded

    with seeded(0), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        model = build()
        rows = made_up_rows(64, model.setup.image_shape, 0).float()
        if model.fits:
            model.fit(lambda: iter([rows]))
        return model.eval().encode(rows[:count]).mean


def of_encoder(name: str, found: "Examined", setup: "Setup", plugins: Plugins) -> Witness:
    """For a subclass of `Encoder`. A function or a network has `OwnEncoder.witnessed`."""

    def build() -> "Encoder":
        return _fresh(MODEL, name, plugins)(found.settings, setup, home=found.home)

    return _first(lambda: {"codes": made_up_codes(build)})


def of_regime(name: str, settings: Params, data: DatasetSpec, plugins: Plugins) -> Witness:
    regime, info = (
        _fresh(REGIME, name, plugins).model_validate_json(json.dumps(settings)),
        data.info(),
    )

    def on_made_up_rows() -> dict[str, Any]:
        rng = np.random.RandomState(0)
        factors = rng.randint(info.factor_sizes, size=(20_000, len(info.factor_sizes)))
        seen = {
            repr([regime.tied_pairs(info), sorted(regime.labels_needed(info))]): [],
            "withheld": regime.withholds(factors, info),
            "joint": regime.log_joint(factors, info),
            "drawn": regime.draw(factors, info, 5_000, rng),
        }
        return {key: values for key, values in seen.items() if values is not None}

    return _first(on_made_up_rows, lambda: {"rows": split(data, regime).train})


def of_metric(name: str, settings: Params, factors: tuple[str, ...], plugins: Plugins) -> Witness:
    metric = _fresh(METRIC, name, plugins).model_validate_json(json.dumps(settings))

    def attempt(names: tuple[str, ...]) -> dict[str, Any]:
        rng = np.random.RandomState(0)
        seen: dict[str, Any] = {repr(metric.all_outputs()): []}
        labels = rng.randint(6, size=(300, len(names)))
        noise = rng.normal(size=(300, len(names) + 2))
        aligned = np.pad(labels, [(0, 0), (0, 2)]) + noise / 3
        mixing = rng.normal(size=(noise.shape[1], noise.shape[1]))
        for case, codes in {"aligned": aligned, "mixed": aligned @ mixing}.items():
            sample = make_sample(
                codes,
                labels if names else None,
                factor_names=names,
                logvar=noise - 2,
                extras={"nll": noise[:, 0] ** 2, "kl": noise[:, 1] ** 2},
                decoder=lambda z: z.sin().sum(1).view(-1, 1, 1, 1) * z.new_ones(8, 8, 1).cumsum(0),
            )
            found = evaluate(name, metric, sample, 0)
            if not found.values:
                raise ValueError(next(iter(found.missing.values())))
            seen |= {f"{case} {output}": [value] for output, value in found.values.items()}
        return seen

    return _first(partial(attempt, ("a", "b", "c")), partial(attempt, factors))


def of_data(data: DatasetSpec) -> Witness:
    """All that it generates."""
    dataset = data.load()
    rows = dataset.plain(np.arange(len(dataset)))
    return condensed({"rows": rows, "factors": dataset.factors, repr(dataset.info.categorical): []})
