"""From a run's stored settings back to its model and rows."""

import json
from typing import TypeVar

import torch

from disbench.base.errors import UsageError
from disbench.datasets import REGIMES, DatasetSpec, Split, split
from disbench.models import ARCHITECTURES, METHODS, Architecture, Method
from disbench.spec import RunSpec
from disbench.store.files import set_aside
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint, DamagedCheckpoint
from disbench.training.setup import make_setup
from disbench.training.trainer import build_model

T = TypeVar("T")


def untrained_model(run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> Method:
    def find(name: str, built_in: dict[str, type[T]], base: type[T]) -> type[T]:
        if name in built_in:
            return built_in[name]
        return results.plugin(run.params["plugins"][name]).find(name.rpartition(":")[2], base)

    method = find(run.model, METHODS, Method)
    settings = method.Settings.model_validate_json(json.dumps(run.settings))
    architecture = find(settings.architecture, ARCHITECTURES, Architecture)()
    return build_model(method, settings, make_setup(architecture, data, run.params), run.seed)


def model_at(
    run: RunSpec, step: int, data: DatasetSpec, results: ResultsFolder, device: torch.device
) -> Method:
    """The run's model at a saved step, in eval mode and without gradients."""
    dtype = torch.float64 if run.params["precision"] == "float64" else torch.float32
    model, folder = untrained_model(run, data, results).to(dtype), results.run(run.id)
    if not folder.has_model(step):
        saved = ", ".join(map(str, folder.checkpoint_steps())) or "none"
        raise UsageError(f"run {run.id} has no checkpoint at step {step} (saved: {saved})")
    if step:
        model.load_state_dict(Checkpoint.read(folder.checkpoint(step)).weights(), strict=True)
    return model.to(device).eval().requires_grad_(False)


def latest_checkpoint(run: RunSpec, results: ResultsFolder) -> tuple[Checkpoint | None, list[str]]:
    """The newest checkpoint that is whole, and what was wrong with any newer ones."""
    folder = results.run(run.id)
    problems: list[str] = []
    for step in reversed(folder.checkpoint_steps()):
        try:
            return Checkpoint.read(folder.checkpoint(step)), problems
        except DamagedCheckpoint as error:
            set_aside(folder.checkpoint(step))
            problems.append(f"{error}; it was set aside, and those steps are trained again")
    return None, problems


class Splits:
    """The rows of each regime on one data set, drawn once."""

    def __init__(self, data: DatasetSpec) -> None:
        self._data = data
        self._drawn: dict[str, Split] = {}

    def of(self, run: RunSpec) -> Split:
        if run.dataset_params["fingerprint"] != self._data.fingerprint():
            raise UsageError(f"the data of {run.dataset} has changed since this run was planned")
        regime = REGIMES[run.regime].model_validate_json(json.dumps(run.regime_params))
        if repr(regime) not in self._drawn:
            self._drawn[repr(regime)] = split(self._data, regime)
        return self._drawn[repr(regime)]
