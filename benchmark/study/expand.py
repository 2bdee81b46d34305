"""Multiplying a study's grids out into runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from disbench.datasets import DatasetSpec, UserData
from disbench.models import Architecture, Encoder
from disbench.models.versions import run_version
from disbench.provenance import git_commit
from disbench.runs.components import Catalog
from disbench.runs.outside import Outside
from disbench.spec import Estimator, Params, RunKind, RunSpec, Wanted, digest
from disbench.store.labels import Labels, data_label, variant
from disbench.study.building import for_data, try_building
from disbench.study.nodes import Node
from disbench.study.options import Checkpoints, Slurm
from disbench.study.outline import ModelEntry, Outline
from disbench.training.setup import make_setup


@dataclass(frozen=True)
class Study:
    """A study with every setting resolved."""

    name: str
    note: str
    runs: list[RunSpec]
    wanted: Wanted
    checkpoints: Checkpoints
    slurm: Slurm
    data: dict[str, DatasetSpec]  # by `RunSpec.data_key`
    stack_keys: dict[str, str]  # by run id; runs with one key can train as one model
    catalog: Catalog
    git_commit: str | None
    labels: Labels
    tensorboard: Path | None = None  # where workers write curves as they train


class _Model(NamedTuple):
    name: str
    params: Params
    shape: str  # a hash of all that the runs of a stack must share
    kind: RunKind = "method"
    random: bool = True


def expand(outline: Outline, memory: float) -> Study:
    runs: dict[str, RunSpec] = {}
    stack_keys: dict[str, str] = {}
    data: dict[str, DatasetSpec] = {}
    estimators: dict[str, list[Estimator]] = {}
    labels: Labels = {}
    defaults: Labels = {}
    withholding: set[str] = set()
    for name, grid in outline.datasets:
        for spec in grid:
            with grid.blame():
                dataset_params = spec.params() | {"fingerprint": spec.fingerprint()}
            dataset_params |= outline.catalog.code_of(name)
            _label(labels, outline.labels.get(grid), "dataset", name, dataset_params)
            if isinstance(spec, UserData):
                defaults.setdefault(variant("dataset", name, dataset_params), data_label(spec.path))
            scaled = spec.info().standardised
            regimes = list(_regimes(outline, spec, labels, withholding))
            for model in _models(outline, spec, labels, memory):
                for regime, regime_params in regimes:
                    # One with nothing random in it has the seed 0 alone, whatever the study's are.
                    for seed in outline.seeds if model.random else [0]:
                        rows = name, dataset_params, regime, regime_params
                        run = RunSpec(
                            *rows, model.name, model.params, seed, model.kind, model.random
                        )
                        runs[run.id] = run
                        stack_keys[run.id] = run.data_key + model.shape
                        if scaled:  # by the training rows, which a stack must then share
                            stack_keys[run.id] += digest([regime, regime_params])
            data[run.data_key] = spec
            estimators[run.data_key] = _estimators(outline, spec)

    saved, chosen = outline.checkpoints.at, outline.score.steps
    steps = sorted(set(saved if chosen == "all" else chosen))
    splits: list[str] = list(dict.fromkeys(["test", *outline.score.splits]))
    need_decoder = sorted({name for name, grid in outline.metrics if grid.kind.needs_decoder})
    wanted = Wanted(estimators, steps, splits, need_decoder, sorted(withholding))
    checkpoints = outline.checkpoints.model_copy(update={"at": tuple(sorted({*saved, *steps}))})
    return Study(
        name=outline.name,
        note=outline.note,
        runs=list(runs.values()),
        wanted=wanted,
        checkpoints=checkpoints,
        slurm=outline.slurm,
        data=data,
        stack_keys=stack_keys,
        catalog=outline.catalog,
        git_commit=git_commit(outline.catalog.folder),
        labels={key: text or defaults.get(key) for key, text in labels.items()},
    )


def _label(labels: Labels, given: Node | None, kind: str, name: str, params: Params) -> None:
    key, text = variant(kind, name, params), given and " ".join(given.value.split())
    if given and labels.get(key) not in (None, text):
        raise given.error(
            f"'{text}' and '{labels[key]}' label the same runs, since {name} has the same settings "
            "in both. Keep one label, or change a setting."
        )
    labels[key] = text or labels.get(key)


def _regimes(
    outline: Outline, spec: DatasetSpec, labels: Labels, withholding: set[str]
) -> Iterator[tuple[str, Params]]:
    info = spec.info()
    for name, grid in outline.regimes:
        for regime in grid:
            with grid.blame():
                resolved = regime.resolve(info)
                params = resolved.model_dump(mode="json") | outline.catalog.code_of(name)
                row = np.zeros((1, len(info.factor_names)), np.int64)
                if name != "held_out" and resolved.withholds(row, info) is not None:
                    withholding.add(name)
            _label(labels, outline.labels.get(grid), "regime", name, params)
            yield name, params


def _estimators(outline: Outline, spec: DatasetSpec) -> list[Estimator]:
    info, found = spec.info(), {}
    for name, grid in outline.metrics:
        for metric in grid:
            with grid.blame():
                params = metric.resolve(info.name, info.factor_names).model_dump(mode="json")
            estimator = Estimator(name, params, outline.catalog.version_of(name, metric))
            found[estimator.key] = estimator
    return list(found.values())


def _models(outline: Outline, spec: DatasetSpec, labels: Labels, memory: float) -> Iterator[_Model]:
    tried: set[str] = set()
    for entry in outline.models:
        if entry.method.needs_images and spec.info().vectors:
            raise entry.settings.entry.error(f"{entry.name} needs images, and the data is vectors.")
        if issubclass(entry.method, Encoder):
            found = _encoders(outline, entry, spec)
        else:
            found = _trained(outline, entry, spec, memory, tried)
        for model in found:
            _label(labels, outline.labels.get(entry.settings), "model", entry.name, model.params)
            yield model


def _trained(
    outline: Outline, entry: ModelEntry, spec: DatasetSpec, memory: float, tried: set[str]
) -> Iterator[_Model]:
    info, trainings = spec.info(), [train.params() for train in entry.train]
    for given in entry.settings:
        with entry.settings.blame():
            settings = for_data(entry, given.resolve(info.factor_names), info)
        code = outline.catalog.code_of(entry.name, settings.architecture)
        code["version"] = run_version(entry.method, outline.architectures[settings.architecture])
        for train in trainings:
            params = settings.model_dump(mode="json") | train | code
            shape = digest([entry.name, params | dict.fromkeys(settings.per_run(), "any")])
            if shape not in tried:
                tried.add(shape)
                try_building(outline, entry, settings, spec, params, memory)
            yield _Model(entry.name, params, shape)


def _encoders(outline: Outline, entry: ModelEntry, spec: DatasetSpec) -> Iterator[_Model]:
    assert issubclass(entry.method, Encoder)
    catalog, setup = outline.catalog, make_setup(Architecture(), spec, {})
    code = catalog.code_of(entry.name, *getattr(entry.method, "plugins", ()))
    for given in entry.settings:
        with entry.settings.blame():
            found = entry.method.examine(given, setup, catalog.folder)
        params = found.settings.model_dump(mode="json") | code | {"version": entry.method.version}
        if found.home:
            catalog.homes[str(params["revision"])] = found.home
        kind: RunKind = "own_encoder" if issubclass(entry.method, Outside) else "encoder"
        yield _Model(entry.name, params, digest([entry.name, params]), kind, found.random)
