"""From a run's stored settings back to its model and rows."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from disbench.base.errors import UsageError
from disbench.datasets import Dataset, DatasetSpec, Split, split
from disbench.models import Architecture, Encoder, Method, Setup, as_floats
from disbench.runs import outside
from disbench.runs.components import MODEL, NETWORK, REGIME, stored_class, stored_settings
from disbench.spec import RunSpec, to_json
from disbench.store.files import set_aside
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint, DamagedCheckpoint
from disbench.training.recipe import Recipe
from disbench.training.setup import make_setup
from disbench.training.supervision import Supervision
from disbench.training.trainer import build_model
from disbench.training.trial import setup_read


def _encoder_builder(run: RunSpec, results: ResultsFolder) -> Callable[[Setup], Method]:
    home = results.code.home(run.params.get("revision", ""))
    plugins = {name: results.code.read(d) for name, d in run.params.get("plugins", {}).items()}
    kind: Any
    if run.kind == "own_encoder":
        kind = outside.bound(run.model, plugins, home or Path.cwd())
    else:
        kind = stored_class(MODEL, run.model, run.params, results.code)
    settings = kind.Settings.model_validate_json(json.dumps(run.settings))
    return partial(build_model, cast(Any, partial(kind, home=home)), settings, seed=run.seed)


def _builder(
    run: RunSpec, data: DatasetSpec, results: ResultsFolder
) -> tuple[Callable[[Setup], Method], Setup]:
    if not run.trains:
        return _encoder_builder(run, results), make_setup(Architecture(), data, {})
    method = stored_class(MODEL, run.model, run.params, results.code)
    settings = method.Settings.model_validate_json(json.dumps(run.settings))
    architecture = stored_class(NETWORK, settings.architecture, run.params, results.code)()
    build = partial(build_model, method, settings, seed=run.seed)
    return build, make_setup(architecture, data, run.params)


def untrained_model(run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> Method:
    build, setup = _builder(run, data, results)
    return build(setup)


def reads_steps(run: RunSpec, data: DatasetSpec, results: ResultsFolder, until: int) -> bool:
    """Whether the run's first `until` steps depend on how many it has in all."""
    if Recipe.of(run.params).lr_schedule != "constant":
        return True
    return "steps" in setup_read(*_builder(run, data, results), until - 1)


def model_at(
    run: RunSpec,
    step: int,
    data: DatasetSpec,
    results: ResultsFolder,
    device: torch.device,
    weights: dict[str, torch.Tensor] | None = None,
) -> Method:
    """The run's model at a step, in eval mode and without gradients.

    `weights` are that step's, for a caller that has them in memory. Else they are read.
    """
    if not run.trains:
        return _encoder(run, data, results, device)
    dtype = torch.float64 if run.params["precision"] == "float64" else torch.float32
    model, folder = untrained_model(run, data, results).to(device, dtype), results.run(run.id)
    if weights is None and not folder.has_model(step):
        saved = ", ".join(map(str, folder.checkpoint_steps())) or "none"
        raise UsageError(f"run {run.id} has no checkpoint at step {step} (saved: {saved})")
    if step:
        weights = weights or Checkpoint.read(folder.checkpoint(step)).weights()
        # Weights that two layers share are stored once, under their first name.
        own = model.state_dict(keep_vars=True)
        tensors = {id(own[name]): weights[name] for name in own.keys() & weights.keys()}
        shared = {name: tensors[id(t)] for name, t in own.items() if id(t) in tensors}
        model.load_state_dict(weights | shared, strict=True)
    return model.eval().requires_grad_(False)


def _encoder(
    run: RunSpec, data: DatasetSpec, results: ResultsFolder, device: torch.device
) -> Encoder:
    """One that learns from the training rows is fitted again if its checkpoint is not there."""
    model, saved = untrained_model(run, data, results).to(device), results.run(run.id).checkpoint(0)
    assert isinstance(model, Encoder)
    if model.fits and saved.exists():
        model.load_state_dict(Checkpoint.read(saved).weights())
    elif model.fits:
        splits = Splits(data, results)
        dataset, rows = splits.dataset(run), np.sort(splits.of(run).train)

        def batches() -> Iterator[torch.Tensor]:
            for start in range(0, len(rows), model.batch_size):
                stored = torch.from_numpy(dataset.images(rows[start : start + model.batch_size]))
                yield as_floats(stored.to(device), torch.float32)

        with torch.no_grad():
            model.fit(batches)
    return model.eval()


def latest_sound_step(run: RunSpec, results: ResultsFolder) -> tuple[int, list[str]]:
    """The step of the newest whole checkpoint, or 0, and what was wrong with any newer ones."""
    folder = results.run(run.id)
    problems: list[str] = []
    for step in reversed(folder.checkpoint_steps()):
        try:
            return Checkpoint.read(folder.checkpoint(step)).step, problems
        except DamagedCheckpoint as error:
            set_aside(folder.checkpoint(step))
            problems.append(f"{error}; it was set aside, and those steps are trained again")
    return 0, problems


class Splits:
    """The rows of each regime on one data set, drawn once."""

    def __init__(self, data: DatasetSpec, results: ResultsFolder) -> None:
        self._data, self._code = data, results.code
        self._drawn: dict[str, Split] = {}
        self._samplers: dict[Any, Any] = {}
        self._fitted: dict[Split, Dataset] = {}

    def of(self, run: RunSpec) -> Split:
        if run.dataset_params["fingerprint"] != self._data.fingerprint():
            raise UsageError(f"the data of {run.dataset} has changed since this run was planned")
        key = to_json([run.regime, run.regime_params])
        if key not in self._drawn:
            regime = stored_settings(REGIME, run.regime, run.regime_params, self._code)
            self._drawn[key] = split(self._data, regime)
        return self._drawn[key]

    @cached_property
    def _loaded(self) -> Dataset:
        return self._data.load()

    def dataset(self, run: RunSpec) -> Dataset:
        """The data as the run sees it."""
        if (rows := self.of(run)) not in self._fitted:
            self._fitted[rows] = self._loaded.fitted_to(rows.train)
        return self._fitted[rows]

    def supervision(self, run: RunSpec, model: Method) -> Supervision:
        return Supervision.of(model, run.seed, self.dataset(run), self.of(run), self._samplers)
