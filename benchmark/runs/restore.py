"""From a run's stored settings back to its model and rows."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from disbench.base.errors import UsageError
from disbench.datasets import Dataset, DatasetSpec, Split, split
from disbench.models import Architecture, Encoder, Method, Setup, as_floats
from disbench.models.versions import stored_encoder, stored_network
from disbench.plugins.witness import Witness, agree, condensed
from disbench.runs import own_encoders, witnesses
from disbench.runs.kinds import (
    MODEL,
    NETWORK,
    REGIME,
    forget_loaded,
    own_settings,
    stored_class,
    stored_settings,
)
from disbench.runs.own_encoders import OwnEncoder
from disbench.runs.versions import changed, require_same
from disbench.spec import WITNESS_KEY, Params, RunSpec, to_json
from disbench.store.codes import CachedCodes
from disbench.store.files import publish, read_json, set_aside
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint, DamagedCheckpoint
from disbench.training.python_state import lost_by_saving
from disbench.training.recipe import Recipe
from disbench.training.setup import make_setup
from disbench.training.supervision import Supervision
from disbench.training.trainer import build_model
from disbench.training.trial import needs_steps


def _encoder_builder(run: RunSpec, results: ResultsFolder) -> Callable[[Setup], Method]:
    revision = run.params.get("revision", "")
    home = results.code.home(revision)
    kind: Any
    if run.kind == "own_encoder":
        plugins = results.code.plugins_of(run.params, revision)
        kind = own_encoders.bound(run.model, plugins, home or Path.cwd())
    else:
        kind = stored_class(MODEL, run.model, run.params, results.code)
        kind = stored_encoder(kind, run.params.get("version", 1))
    settings = kind.Settings.model_validate_json(json.dumps(run.settings))
    return partial(build_model, cast(Any, partial(kind, home=home)), settings, seed=run.seed)


def _builder(
    run: RunSpec, data: DatasetSpec, results: ResultsFolder
) -> tuple[Callable[[Setup], Method], Setup]:
    if not run.trains:
        return _encoder_builder(run, results), make_setup(Architecture(), data, {})
    method = stored_class(MODEL, run.model, run.params, results.code)
    settings = method.stored_settings(run.params)
    network = stored_class(NETWORK, settings.architecture, run.params, results.code)
    architecture = stored_network(method, network, run.params.get("version", 1))()
    build = partial(build_model, method, settings, seed=run.seed)
    return build, make_setup(architecture, data, run.params)


def untrained_model(run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> Method:
    build, setup = _builder(run, data, results)
    return build(setup)


def reads_steps(run: RunSpec, data: DatasetSpec, results: ResultsFolder, until: int) -> bool:
    """Whether the run's first `until` steps depend on how many it has in all."""
    if Recipe.of(run.params).lr_schedule != "constant":
        return True
    return needs_steps(*_builder(run, data, results), until - 1)


def python_state(run: RunSpec, data: DatasetSpec, results: ResultsFolder, step: int) -> list[str]:
    """What a user's method changes at a step, and a checkpoint would not hold."""
    if "plugins" not in run.params:
        return []
    if found := lost_by_saving(untrained_model(run, data, results), step):
        forget_loaded()  # it may live in a class or a module
    return found


def require_same_method(run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> None:
    plugins = results.code.plugins_of(run.params)
    observe = partial(witnesses.of_method, run.model, run.params, data, plugins)
    require_same(results.code, run.params.get(WITNESS_KEY, ""), observe, " or ".join(plugins))


def gives_cached_codes(
    model: Encoder, run: RunSpec, data: DatasetSpec, results: ResultsFolder
) -> bool:
    """Release 2 kept no witness of an encoder, but its codes of the test rows serve as one."""
    if not (path := results.run(run.id).codes(0, "test")).exists():
        return False
    cached, first = CachedCodes.read(path).arrays, slice(model.batch_size)
    rows = torch.from_numpy(Splits(data, results).dataset(run).images(cached["rows"][first]))
    with torch.no_grad():
        codes = model.encode(as_floats(rows, torch.float32)).mean.numpy()
    return agree(condensed({"": cached["codes"][first]}), condensed({"": codes}), 1e-3)


def released_revision(
    encoder: type[OwnEncoder],
    params: Params,
    data: DatasetSpec,
    results: ResultsFolder | None,
    sources: dict[str, str],
) -> str | None:
    """The `revision` under which release 2 stored an encoder that gives the same codes."""
    assert results is not None
    wanted, setup = params | {"plugins": sources}, make_setup(Architecture(), data, {})
    for run_id in results.run_ids():
        if stored := read_json(results.run(run_id).training):
            run = RunSpec(**stored["run"])
            same_data = run.dataset_params.get("fingerprint") == data.fingerprint()
            if (
                same_data
                and run.params | {"revision": ""} == wanted
                and data.params().items() <= run.dataset_params.items()
            ):
                settings = encoder.Settings.model_validate_json(json.dumps(run.settings))
                model = cast(Encoder, build_model(encoder, settings, setup, run.seed))
                if gives_cached_codes(model, run, data, results):
                    return run.params["revision"]
    return None


def _require_same_encoder(
    model: OwnEncoder, run: RunSpec, data: DatasetSpec, results: ResultsFolder
) -> None:
    def observe() -> Witness:
        first = untrained_model(replace(run, seed=0), data, results) if run.seed else model
        return cast(OwnEncoder, first).witness

    slack = 20 if torch.cuda.is_initialized() else 1  # it may choose a GPU, and half precision
    recorded = require_same(results.code, run.params["revision"], observe, model.target, slack)
    cached = not recorded and results.run(run.id).codes(0, "test").exists()
    if cached and run.random is None and not gives_cached_codes(model, run, data, results):
        raise changed(model.target)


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
        return encoder_of(run, data, results, device, results.run(run.id).checkpoint(0))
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


def save_fit(model: Encoder, path: Path, seconds: float = 0) -> None:
    state = {f"model.{name}": t.cpu() for name, t in model.state_dict().items()}
    publish(path, Checkpoint(0, state, {}, seconds).to_bytes())


def encoder_of(
    run: RunSpec, data: DatasetSpec, results: ResultsFolder, device: torch.device, saved: Path
) -> Encoder:
    """One that learns from the training rows is fitted again if the file `saved` is not there."""
    model = untrained_model(run, data, results)
    assert isinstance(model, Encoder)
    if isinstance(model, OwnEncoder):
        _require_same_encoder(model, run, data, results)
    model.to(device)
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
        key = to_json([run.data_key, run.regime, run.regime_params, run.validation])
        if key not in self._drawn:
            self._require_same(run)
            regime = stored_settings(REGIME, run.regime, run.regime_params, self._code)
            self._drawn[key] = split(self._data, regime, validation=run.validation)
        return self._drawn[key]

    def _require_same(self, run: RunSpec) -> None:
        data, code, params = self._data, self._code, run.regime_params
        then, observe = run.dataset_params["fingerprint"], partial(witnesses.of_data, data)
        if then != data.fingerprint() and not (
            "plugins" in run.dataset_params and require_same(code, then, observe, run.dataset, 0.02)
        ):
            raise UsageError(f"the data of {run.dataset} has changed since this run was planned")
        plugins = code.plugins_of(params)
        observe = partial(witnesses.of_regime, run.regime, own_settings(params), data, plugins)
        require_same(code, params.get(WITNESS_KEY, ""), observe, run.regime, 0.02)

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
