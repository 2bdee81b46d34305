"""A study's keys, names and types, checked without touching any data."""

import inspect
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel

from disbench.base.errors import UsageError
from disbench.datasets import DatasetSpec, Regime, UserData
from disbench.metrics import Metric
from disbench.models import Architecture, Encoder, Method, MethodSettings
from disbench.plugins.live import name_of
from disbench.runs.components import Catalog
from disbench.runs.kinds import DATA, METRIC, MODEL, NETWORK, REGIME, Kind
from disbench.runs.own_encoders import OwnEncoder
from disbench.spec import CODE_KEYS, RECIPE_PREFIX, TRAINING_KEYS, whole_numbers
from disbench.study.distributions import Distribution, is_distribution, possible
from disbench.study.grid import Grid, validate
from disbench.study.nodes import Node, StudyError
from disbench.study.options import DEFAULT_METRICS, KEYS, Checkpoints, Scoring, Slurm, Train, Tune
from disbench.training.recipe import SETTING_OF, Recipe

S = TypeVar("S", bound=BaseModel)

_TRAIN_KEYS = (*Train.model_fields, "input")
MOST_RUNS = 100_000
MOST_ESTIMATORS = 1_000


@dataclass(frozen=True)
class ModelEntry:
    name: str
    method: type[Method]
    settings: Grid[MethodSettings]
    train: Grid[Train]
    default_network: bool = False  # the study names no architecture
    input: "ModelEntry | None" = None  # one setting of the encoder whose features it trains on

    def _train_keys(self) -> dict[str, str]:
        return {k if k in TRAINING_KEYS else RECIPE_PREFIX + k: k for k in self.train.values}

    def space(self) -> dict[str, Distribution]:
        """The settings that are distributions, by their keys in `RunSpec.params`."""
        train = self.train.distributions()
        named = {name: train[key] for name, key in self._train_keys().items() if key in train}
        return self.settings.distributions() | named

    def at(self, drawn: dict[str, Node]) -> "ModelEntry":
        """With values in place of the distributions of `space`."""
        keys = self._train_keys()
        own = {name: node for name, node in drawn.items() if name not in keys}
        train = {keys[name]: node for name, node in drawn.items() if name in keys}
        return replace(self, settings=self.settings.at(own), train=self.train.at(train))


class Outline:
    """A study's grids, not yet multiplied out."""

    def __init__(self, study: Node, default_name: str, catalog: Catalog) -> None:
        self._study, self.catalog = study, catalog
        self._top = study.mapping("a study", KEYS)
        self.name = self._text("name") or default_name
        self.note = self._text("note")
        self.checkpoints = self.section("checkpoints", Checkpoints)
        self.score = self.section("score", Scoring)
        self.slurm = self.section("slurm", Slurm)
        self.architectures: dict[str, type[Architecture]] = dict(NETWORK.built_in)
        self.labels: dict[Grid[Any], Node] = {}
        self.datasets = [self._dataset(node) for node in self._entries("dataset")]
        self.regimes: list[tuple[str, Grid[Regime]]] = [
            self._grid(node, REGIME) for node in self._entries("regimes", "independent")
        ]
        self._inputs: dict[int, list[ModelEntry | None]] = {}  # by the node that names them
        self.models = [model for node in self._entries("models") for model in self._model(node)]
        self.metrics: list[tuple[str, Grid[Metric]]] = [
            self._grid(node, METRIC) for node in self._entries("metrics", *DEFAULT_METRICS)
        ]
        self.seeds = self._seeds(self._top.get("seeds", Node(1, study.where)))
        self.tune = self.section("tune", Tune) if "tune" in self._top else None
        self._check_distributions()
        self._check_size()

    def check_values(self) -> None:
        """Validate every point of every grid."""
        named: list[tuple[str, Grid[Any]]] = [*self.datasets, *self.regimes, *self.metrics]
        grids = [grid for _, grid in named] + [m.input.settings for m in self.models if m.input]
        for grid in grids + [g for model in self.models for g in (model.settings, model.train)]:
            grid.check()

    def tune_error(self, key: str, message: str) -> StudyError:
        """At the line of that key of `tune`, if it has one."""
        return self._top["tune"].value.get(key, self._top["tune"]).error(message)

    def _check_distributions(self) -> None:
        others: list[tuple[str, Grid[Any]]] = [*self.datasets, *self.regimes, *self.metrics]
        for name, grid in others:
            for key, distribution in grid.distributions().items():
                raise distribution.given[0].error(
                    f"{key} of {name} is a distribution, but only a model's settings and its "
                    "`train` can be tuned. Give a value, or a list for a grid."
                )
        for model in self.models:
            for key, distribution in () if self.tune else model.space().items():
                raise distribution.given[0].error(
                    f"{key} is a distribution, but the study has no `tune`. Add a line such as "
                    "`tune: {trials: 16, seeds: 2, metric: mig}`."
                )
        if self.tune and (both := [seed for seed in self.tune.own_seeds if seed in self.seeds]):
            raise self._top["seeds"].error(
                f"the seed {both[0]} is reserved for tuning trials. Choose another."
            )

    def section(self, key: str, kind: type[S]) -> S:
        node = self._top.get(key, Node({}, self._study.where))
        return validate(kind, node, node.mapping(f"`{key}`", kind.model_fields))

    def _text(self, key: str) -> str:
        node = self._top.get(key, Node("", self._study.where))
        if not isinstance(node.value, str):
            raise node.error(f"{key} must be text, not {node.shown()}. Put it in quotes.")
        return node.value.strip()

    def _entries(self, key: str, *defaults: str) -> list[Node]:
        if key in self._top:
            return [node.named() for node in self._top[key].entries(f"`{key}`")]
        if not defaults:
            example = {"dataset": "dsprites", "models": "[beta_vae]"}[key]
            raise self._study.error(
                f"the study has no `{key}`. Add `{key}: {example}`, for example."
            )
        return [Node(name, self._study.where).named() for name in defaults]

    def _find(self, node: Node, kind: Kind) -> tuple[str, Any]:
        try:
            return self.catalog.find(kind, node.plain())
        except UsageError as error:
            raise node.error(str(error)) from None

    def _named(self, entry: Node, kind: Kind) -> tuple[str, Any]:
        values = entry.mapping(f"a {kind.word}")
        if "name" not in values:
            raise entry.error(
                f"this {kind.word} has no `name`; its keys are {', '.join(values) or 'none'}. "
                f"Write it as {{name: {next(iter(kind.built_in))}, ...}}."
            )
        return self._find(values["name"], kind)

    def _grid(self, entry: Node, kind: Kind) -> tuple[str, Grid]:
        name, cls = self._named(entry, kind)
        if inspect.isabstract(cls):
            raise entry.error(f"{name} must define {', '.join(sorted(cls.__abstractmethods__))}")
        label = [] if kind == METRIC else ["label"]
        values = entry.mapping(name, ["name", *cls.model_fields, *label])
        del values["name"]
        return name, self._labelled(cls, entry, values)

    def _labelled(self, kind: type[S], entry: Node, values: dict[str, Node]) -> Grid[S]:
        """The grid of the values but for `label`, unless the class has a setting of that name."""
        label = None if "label" in kind.model_fields else values.pop("label", None)
        grid = Grid(kind, entry, values)
        if label is not None:
            if not isinstance(label.value, str) or not label.value.strip():
                raise label.error(f"label must be one text, not {label.shown()}. Put it in quotes.")
            self.labels[grid] = label
        return grid

    def _dataset(self, entry: Node) -> tuple[str, Grid[DatasetSpec]]:
        given = entry.mapping("a data set")
        plugin = "name" in given and self._is_plugin(given["name"])
        name = given["name"].value if "name" in given and "path" not in given else None
        if isinstance(name, str) and set(name) & set("./\\") and not plugin:
            given["path"] = given.pop("name")  # `dataset: mine.npz`
            entry = replace(entry, value=given)
        if plugin or "path" not in given:
            return self._grid(entry, DATA)
        values = entry.mapping("a data set with a path", [*UserData.model_fields, "label"])
        paths = [
            Node(str(self.catalog.path(n.value).absolute()), n.where)
            if isinstance(n.value, str)
            else n
            for n in values["path"].entries("path")
        ]
        return "user", self._labelled(UserData, entry, values | {"path": Node(paths, entry.where)})

    @staticmethod
    def _is_plugin(name: Node) -> bool:
        return isinstance(name.value, type) or ".py:" in str(name.value)

    def _model(self, entry: Node) -> list[ModelEntry]:
        """One for each of its inputs."""
        name, method = self._named(entry, MODEL)
        if issubclass(method, Encoder):
            return [self._encoder(entry, name, method)]
        if not issubclass(method.Settings, MethodSettings):
            raise entry.error(f"the Settings of {name} must derive from MethodSettings")
        fields = method.Settings.model_fields
        if taken := sorted({"name", "train", *TRAINING_KEYS, *CODE_KEYS} & set(fields)):
            raise entry.error(f"{name} has a setting called '{taken[0]}', which is reserved")
        for key, node in entry.mapping(name).items():
            if key in (*Recipe.model_fields, "input") and key not in fields:
                raise node.error(f"'{key}' goes under `train`, as in train: {{{key}: ...}}")
        values = entry.mapping(name, ["name", *fields, "label", "train", *TRAINING_KEYS])
        train = self._train(entry, values, fields)
        settings = {key: node for key, node in values.items() if key in (*fields, "label")}
        default = Node(fields["architecture"].default, entry.where)
        chosen = settings.get("architecture", default).entries("the grid of architecture")
        settings["architecture"] = Node([self._architecture(n) for n in chosen], entry.where)
        grid = self._labelled(method.Settings, entry, settings)
        given = train.pop("input", None)
        model = ModelEntry(
            name, method, grid, Grid(Train, entry, train), "architecture" not in values
        )
        return [replace(model, input=one) for one in self._input(given)] if given else [model]

    def _input(self, given: Node) -> list[ModelEntry | None]:
        """Each point of `train.input`. None stands for the data itself."""
        if id(given) not in self._inputs:
            nodes = [given] if given.value is None else given.entries("`train.input`")
            self._inputs[id(given)] = [one for node in nodes for one in self._encoder_points(node)]
        return self._inputs[id(given)]

    def _encoder_points(self, node: Node) -> list[ModelEntry | None]:
        if node.value is None:
            return [None]
        fixed = "train.input cannot be tuned. Give a value, or a list for a grid."
        if is_distribution(node):
            raise node.error(fixed)
        name, method = self._named(node.named(), MODEL)
        if not issubclass(method, Encoder):
            raise node.error(
                f"train.input takes an encoder that is not trained here, and {name} is a method. "
                "Name pca, ica, pretrained, or a function or module of your own."
            )
        encoder = self._encoder(node.named(), name, method)
        if encoder.space():
            raise node.error(fixed)
        if encoder.settings.size > MOST_RUNS:
            raise node.error(f"train.input has over {MOST_RUNS:,} settings. Shrink its grid.")
        return [replace(encoder, settings=point) for point in encoder.settings.points()]

    def _encoder(self, entry: Node, name: str, method: Any) -> ModelEntry:
        values, fields = entry.mapping(name), dict(method.Settings.model_fields)
        for key in values.keys() & {"train", "steps", "precision"}:
            raise values[key].error(f"{name} is not trained, so it takes no `{key}`")
        if issubclass(method, OwnEncoder):
            del fields["revision"]
            if "decoder" in values and callable(live := values["decoder"].value):
                values["decoder"] = Node(title := name_of(live), entry.where)
                method.plugins[title] = self.catalog.read(live)
        if taken := sorted({"name", "train", "steps", *CODE_KEYS} & set(fields)):
            raise entry.error(f"{name} has an argument called '{taken[0]}', which is reserved")
        entry.mapping(name, ["name", *fields, "label"])
        del values["name"]
        settings = self._labelled(method.Settings, entry, values)
        return ModelEntry(name, method, settings, Grid(Train, entry, {}))

    def _train(
        self, entry: Node, values: dict[str, Node], settings: Container[str]
    ) -> dict[str, Node]:
        """The study's `train`, overridden by the model's."""
        train: dict[str, Node] = {}
        for node in filter(None, (self._top.get("train"), values.get("train"))):
            for key, value in node.mapping("`train`").items():
                if key in settings and key not in _TRAIN_KEYS:
                    raise value.error(f"'{key}' is a model's setting: put it beside `name`")
            given = node.mapping("`train`", _TRAIN_KEYS)
            train |= given
            for key in given.keys() & SETTING_OF.keys():
                chosen = possible(train.get("optimizer", Node("adam", entry.where)), "optimizer")
                if SETTING_OF[key] not in [option.value for option in chosen]:
                    raise given[key].error(f"train.{key} needs `optimizer: {SETTING_OF[key]}`")
        return train | {key: values[key] for key in TRAINING_KEYS if key in values}

    def _architecture(self, node: Node) -> Node:
        if is_distribution(node):
            choices = [self._architecture(choice) for choice in possible(node, "architecture")]
            return Node({"choice": Node(choices, node.where)}, node.where)
        name, kind = self._find(node, NETWORK)
        self.architectures[name] = kind
        return Node(name, node.where)

    @staticmethod
    def _seeds(node: Node) -> range | list[int]:
        for item in node.entries("`seeds`"):
            number = whole_numbers(item.value)
            lowest = 1 if item is node else 0
            if type(number) is not int or not lowest <= number < 2**32:
                raise item.error(
                    f"seeds must be a count (1 or more) or a list of whole numbers from 0 to "
                    f"{2**32 - 1}, such as [0, 1], not {item.shown()}"
                )
        seeds = whole_numbers(node.plain())
        return range(seeds) if isinstance(seeds, int) else list(dict.fromkeys(seeds))

    def _check_size(self) -> None:
        sizes = {
            "dataset": sum(grid.size for _, grid in self.datasets),
            "regimes": sum(grid.size for _, grid in self.regimes),
            "models": sum(model.settings.size * model.train.size for model in self.models),
            "seeds": len(self.seeds),
        }
        total = sizes["dataset"] * sizes["regimes"] * sizes["models"] * sizes["seeds"]
        tuned = sum(m.settings.size * m.train.size for m in self.models if m.space())
        trials = self.tune.trials * self.tune.seeds * tuned if self.tune else 0
        if total <= MOST_RUNS < total + (trials := trials * sizes["dataset"] * sizes["regimes"]):
            raise self.tune_error(
                "trials",
                f"the study has {total + trials:,} runs, of which {trials:,} are for trials. "
                f"The limit is {MOST_RUNS:,}. Lower tune.trials, or split the study.",
            )
        if total > MOST_RUNS:
            parts = " × ".join(f"{size:,} ({key})" for key, size in sizes.items())
            raise self._top[max(sizes, key=sizes.__getitem__)].error(
                f"the study has {total:,} runs: {parts}. The limit is {MOST_RUNS:,}. "
                "Shrink a grid, or split the study."
            )
        if sum(grid.size for _, grid in self.metrics) > MOST_ESTIMATORS:
            raise self._top["metrics"].error(
                f"the metrics have more than {MOST_ESTIMATORS:,} settings in all. Shrink a grid."
            )
