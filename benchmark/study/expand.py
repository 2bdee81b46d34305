"""Multiplying a study's grids out into runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from disbench.base.errors import first_line
from disbench.datasets import DatasetSpec, GeneratedData, UserData
from disbench.datasets.factors import values_digest
from disbench.metrics import Metric
from disbench.models import Architecture, Encoder
from disbench.models.versions import run_version
from disbench.plugins.witness import agree
from disbench.provenance import git_commit
from disbench.runs import witnesses
from disbench.runs.components import Catalog
from disbench.runs.own_encoders import OwnEncoder
from disbench.runs.restore import released_revision
from disbench.spec import (
    CODE_KEYS,
    INPUT_KEY,
    WITNESS_KEY,
    Estimator,
    Params,
    RunKind,
    RunSpec,
    Search,
    Wanted,
    digest,
    input_params,
    to_json,
)
from disbench.store.labels import Labels, data_label, variant
from disbench.study.building import for_data, for_recipe, try_building, vectors
from disbench.study.nodes import Node
from disbench.study.options import Checkpoints, Slurm
from disbench.study.outline import ModelEntry, Outline
from disbench.study.tuning import Trials, judge_of, trials_of
from disbench.training.setup import input_info, make_setup


@dataclass(frozen=True)
class Study:
    """A study with every setting resolved. `execution.tuning` adds the searches' final runs."""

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
    tunes: bool = False
    searches: list[Search] = field(default_factory=list)
    finals: frozenset[str] = frozenset()  # ids of the `runs` that only a search names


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
    searches: dict[str, Search] = {}
    of_trials: dict[str, Estimator] = {}
    tune = outline.tune
    for name, grid in outline.datasets:
        for spec in grid:
            with grid.blame():
                dataset_params = spec.params() | _data_code(outline.catalog, name, spec)
            _label(labels, outline.labels.get(grid), "dataset", name, dataset_params)
            if isinstance(spec, UserData):
                defaults.setdefault(variant("dataset", name, dataset_params), data_label(spec.path))
            scaled = spec.info().standardised
            regimes = list(_regimes(outline, spec, labels, withholding))
            metrics = _estimators(outline, spec)
            if tune:
                with grid.blame():
                    judge = judge_of(outline, metrics, spec)
            for trials, models in _models(outline, spec, labels, memory):
                for regime, regime_params in regimes:
                    rows = name, dataset_params, regime, regime_params
                    made = [_runs(outline, rows, model, trials) for model in models]
                    for model, own in zip(models, made, strict=True):
                        for run in own:
                            runs[run.id] = run
                            stack_keys[run.id] = run.data_key + model.shape + (run.validation or "")
                            if scaled or INPUT_KEY in run.params:
                                # It is standardised by the training rows, which a stack must share.
                                stack_keys[run.id] += digest([regime, regime_params])
                    if trials.space:
                        ids = [[run.id for run in own] for own in made]
                        seeds = list(outline.seeds) if any(m.random for m in models) else [0]
                        search = Search(trials.space, trials.draws, ids, *judge, seeds)
                        searches[search.id], of_trials[run.data_key] = search, judge.estimator
            data[run.data_key] = spec
            estimators[run.data_key] = [estimator for estimator, _ in metrics]

    saved, chosen = outline.checkpoints.at, outline.score.steps
    steps = sorted(set(saved if chosen == "all" else chosen))
    splits: list[str] = list(dict.fromkeys(["test", *outline.score.splits]))
    need_decoder = sorted({name for name, grid in outline.metrics if grid.kind.needs_decoder})
    wanted = Wanted(estimators, steps, splits, need_decoder, sorted(withholding), of_trials)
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
        tunes=tune is not None,
        searches=list(searches.values()),
    )


def _runs(
    outline: Outline, rows: tuple[str, Params, str, Params], model: _Model, trials: Trials
) -> list[RunSpec]:
    """One with nothing random in it has the seed 0 alone, whatever the study's are."""
    tune = outline.tune if trials.space else None
    seeds = (tune.own_seeds if tune else outline.seeds) if model.random else [0]
    facts = model.kind, model.random, tune.validation if tune else None
    return [RunSpec(*rows, model.name, model.params, seed, *facts) for seed in seeds]


def _data_code(catalog: Catalog, name: str, spec: DatasetSpec) -> Params:
    """What a class generates is its witness, and the name of that is its fingerprint."""
    if not (plugins := catalog.own(name)):
        return {"fingerprint": spec.fingerprint()}
    exact, generated = spec.fingerprint(), isinstance(spec, GeneratedData)
    sources, fingerprint = catalog.versions.name(
        {"dataset": name, "settings": spec.params()},
        plugins,
        lambda _: witnesses.of_data(spec) if generated else {exact: []},
        lambda _: exact,
    )
    return {"fingerprint": fingerprint, "plugins": sources}


def _about(spec: DatasetSpec, source: Params | None = None, **more: Any) -> Params:
    """All of the data, or of the features that `source` names, that a witness can depend on."""
    info = input_info(spec, source or {})
    return more | {
        "data": [info.image_shape, info.factor_names, info.factor_sizes, spec.sizes()[0]]
    }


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
    info, catalog = spec.info(), outline.catalog
    for name, grid in outline.regimes:
        for regime in grid:
            with grid.blame():
                resolved = regime.resolve(info)
                params = resolved.model_dump(mode="json")
                observe = partial(witnesses.of_regime, name, params, spec)
                about = _about(spec, regime=name, settings=params)
                params = params | catalog.versions.params(about, catalog.own(name), observe)
                row = np.zeros((1, len(info.factor_names)), np.int64)
                if name != "held_out" and resolved.withholds(row, info) is not None:
                    withholding.add(name)
            _label(labels, outline.labels.get(grid), "regime", name, params)
            yield name, params


def _estimators(outline: Outline, spec: DatasetSpec) -> list[tuple[Estimator, Metric]]:
    info, found = spec.info(), {}
    for name, grid in outline.metrics:
        for metric in grid:
            with grid.blame():
                resolved = metric.resolve(info.name, info.factor_names)
            if values := spec.continuous_values():
                resolved = resolved.for_continuous(values_digest(values))
            version = outline.catalog.version_of(name, resolved, info.factor_names)
            estimator = Estimator(name, resolved.model_dump(mode="json"), version)
            found[estimator.key] = estimator, resolved
    return list(found.values())


def _models(
    outline: Outline, spec: DatasetSpec, labels: Labels, memory: float
) -> Iterator[tuple[Trials, list[_Model]]]:
    """The models of each search together, and every other one alone."""
    tried: set[str] = set()
    sources: dict[int, Params] = {id(None): {}}

    def models_of(entry: ModelEntry) -> Iterator[_Model]:
        if entry.method.needs_images and (entry.input or spec.info().vectors):
            raise entry.settings.entry.error(f"{entry.name} needs images, and {vectors(entry)}.")
        if issubclass(entry.method, OwnEncoder):
            return _own_encoders(outline, entry, spec)
        if issubclass(entry.method, Encoder):
            return _encoders(outline, entry, spec)
        if entry.input and id(entry.input) not in sources:
            [encoder] = models_of(entry.input)
            sources[id(entry.input)] = _as_input(outline, entry.input, encoder, spec)
        return _trained(outline, entry, spec, sources[id(entry.input)], memory, tried)

    for entry in outline.models:
        label = outline.labels.get(entry.settings)
        for trials in trials_of(entry, outline.tune):
            models = [model for point in trials.entries for model in models_of(point)]
            for model in models:
                _label(labels, label, "model", entry.name, model.params)
            yield from [(trials, models)] if trials.space else ((trials, [m]) for m in models)


def _as_input(outline: Outline, entry: ModelEntry, encoder: _Model, spec: DatasetSpec) -> Params:
    """What the runs that train on its features store of it."""
    kind: Any = entry.method
    settings = {key: value for key, value in encoder.params.items() if key not in CODE_KEYS}
    home = outline.catalog.homes.get(str(settings.get("revision")))
    with entry.settings.blame():
        chosen = kind.Settings.model_validate_json(to_json(settings))
        build = partial(kind, chosen, make_setup(Architecture(), spec, {}), home=home)
        try:
            width = witnesses.made_up_codes(build, 2).shape[1]
        except Exception as error:
            raise ValueError(f"{entry.name} fails on made-up rows: {first_line(error)}") from error
    return input_params(entry.name, encoder.params, encoder.kind, kind.fits, width)


def _trained(
    outline: Outline,
    entry: ModelEntry,
    spec: DatasetSpec,
    source: Params,
    memory: float,
    tried: set[str],
) -> Iterator[_Model]:
    """`source` is what its runs store of their `train.input`."""
    info, trainings = input_info(spec, source), [train.params() | source for train in entry.train]
    for given in entry.settings:
        with entry.settings.blame():
            suited = for_data(entry, given.resolve(info.factor_names), info)
        plugins = outline.catalog.own(entry.name, suited.architecture)
        version = run_version(entry.method, outline.architectures[suited.architecture])
        for train in trainings:
            settings = for_recipe(entry, suited, train)
            own = settings.model_dump(mode="json")
            params = own | train | {"version": version}
            shape = digest([entry.name, params | dict.fromkeys(settings.per_run(), "any")])
            if shape not in tried:
                tried.add(shape)
                try_building(outline, entry, settings, spec, params, memory)
            sizes = {key: train[key] for key in ("steps", "batch_size")}
            about = _about(spec, source, model=entry.name, settings=own, **sizes)
            observe = partial(outline.catalog.bystander.of_method, entry.name, params, spec)
            code = outline.catalog.versions.params(about, plugins, observe)
            # Without a witness, a run loads the copy that an earlier release stored.
            shape += digest([code.get("plugins"), WITNESS_KEY in code]) if code else ""
            yield _Model(entry.name, params | code, shape)


def _encoders(outline: Outline, entry: ModelEntry, spec: DatasetSpec) -> Iterator[_Model]:
    assert issubclass(entry.method, Encoder)
    catalog, setup = outline.catalog, make_setup(Architecture(), spec, {})
    for given in entry.settings:
        with entry.settings.blame():
            found = entry.method.examine(given, setup, catalog.folder)
        version = entry.method.version + found.rises
        params = found.settings.model_dump(mode="json") | {"version": version}
        about = _about(spec, model=entry.name, settings=params)
        observe = partial(witnesses.of_encoder, entry.name, found, setup)
        params = params | catalog.versions.params(about, catalog.own(entry.name), observe)
        if found.home:
            catalog.homes[str(params["revision"])] = found.home
        yield _Model(entry.name, params, digest([entry.name, params]), "encoder", found.random)


def _own_encoders(outline: Outline, entry: ModelEntry, spec: DatasetSpec) -> Iterator[_Model]:
    assert issubclass(entry.method, OwnEncoder)
    catalog, setup, encoder = outline.catalog, make_setup(Architecture(), spec, {}), entry.method
    for given in entry.settings:
        params = given.model_dump(mode="json") | {"version": encoder.version}
        with entry.settings.blame():
            witness, other = (encoder.witnessed(given, setup, seed) for seed in (0, 1))
        sources, revision = catalog.versions.name(
            {"model": entry.name, "settings": params, "data": setup.image_shape},
            encoder.plugins,
            lambda _: encoder.witnessed(given, setup),  # noqa: B023 - it is called at once
            partial(released_revision, encoder, params, spec, catalog.versions.results),
            witness,
        )
        params = params | {"plugins": sources, "revision": revision}
        catalog.homes[revision], is_random = encoder.folder, not agree(witness, other)
        yield _Model(entry.name, params, digest([entry.name, params]), "own_encoder", is_random)
