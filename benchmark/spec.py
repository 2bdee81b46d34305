"""What identifies a run and a score. These are plain values, as the database stores them."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, cast

Params = dict[str, Any]
RunKind = Literal["method", "encoder", "own_encoder", "external", "quoted"]
"""Trained by us; a built-in without steps; a user's function; outside codes; published scores."""

TRAINING_KEYS = ("steps", "batch_size", "precision")
"""The keys of `RunSpec.params` that belong to the engine."""
RECIPE_PREFIX = "train."
"""Starts the keys of the optimiser's recipe, which no setting of a method can be taken for."""
WITNESS_KEY = "plugins.witness"
"""Names what a user's code computed with these settings. An encoder's is its `revision`."""
INPUT_KEY = "train.input"
"""Names the encoder whose features a run trains on. Its settings follow, as `train.input.KEY`."""
INPUT_VERSION_KEY = "version.input"
"""Holds that encoder's `code`, its `kind`, whether it `fits`, and the `width` of its features."""
CODE_KEYS = ("version", "plugins", WITNESS_KEY, INPUT_VERSION_KEY)
"""The keys of `RunSpec.params` that say which code trained the run."""
CODES_KEY = "codes"
"""The key of an external run's `params` that holds the hash of its codes. It is no setting."""


def to_json(value: Any) -> str:
    """One spelling for each value, so that equal settings are equal text in SQL."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False)


def whole_numbers(value: Any) -> Any:
    """The JSON value with every float that is whole, such as 4.0 or 1e5, turned into an integer."""
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [whole_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def digest(value: Any) -> str:
    """A hash of a JSON value, in which 4 equals 4.0. Changing this would change every run's id."""
    return hashlib.sha256(to_json(whole_numbers(value)).encode()).hexdigest()[:16]


def method_settings(params: Params) -> Params:
    return {
        key: value
        for key, value in params.items()
        if key not in CODE_KEYS + TRAINING_KEYS and not key.startswith(RECIPE_PREFIX)
    }


def input_params(name: str, params: Params, kind: RunKind, fits: bool, width: int) -> Params:
    """What a run stores of the encoder that it takes as input, whose own runs have `params`."""
    code = {key: value for key, value in params.items() if key in (*CODE_KEYS, "revision")}
    settings = {f"{INPUT_KEY}.{key}": value for key, value in params.items() if key not in code}
    facts = {"code": code, "kind": kind, "fits": fits, "width": width}
    return {INPUT_KEY: name, **settings, INPUT_VERSION_KEY: facts}


def input_settings(params: Params) -> Params:
    prefix = f"{INPUT_KEY}."
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def unrecorded_kind(model: str, params: Params) -> tuple[RunKind, bool | None]:
    """`kind` and `random` of a run of releases 1 and 2, as far as its settings show them."""
    if "steps" in params:
        return "method", True
    if "version" not in params:
        return "external", None
    if "plugins" in params:
        return "own_encoder" if "revision" in params else "encoder", None
    return "encoder", model == "ica"


@dataclass(frozen=True)
class RunSpec:
    """One run, fully resolved. Paths, the study's name and the device are no part of it.

    `dataset_params` includes the data's `fingerprint`. `params` holds the method's settings, the
    `TRAINING_KEYS`, the recipe and the `CODE_KEYS`.
    """

    dataset: str
    dataset_params: Params
    regime: str
    regime_params: Params
    model: str
    params: Params
    seed: int
    kind: RunKind | None = field(default=None, compare=False)  # None only in what is being read
    random: bool | None = field(default=None, compare=False)
    """Whether another seed would give another result. None if that is not known."""
    validation: Literal["balanced", "biased"] | None = None
    """Only a trial of `tune` has it: the rows that it is scored on, in place of the test rows."""

    def __post_init__(self) -> None:
        if self.kind is None:
            kind, random = unrecorded_kind(self.model, self.params)
            vars(self).update(kind=kind, random=random)

    def __setstate__(self, state: Params) -> None:
        """A queued job may be an earlier release's."""
        vars(self).update(state)
        self.__post_init__()

    def as_dict(self) -> Params:
        """What its id is a hash of."""
        names = "dataset", "dataset_params", "regime", "regime_params", "model", "params", "seed"
        trial = {"validation": self.validation} if self.validation else {}
        return {name: getattr(self, name) for name in names} | trial

    def as_row(self) -> Params:
        """As the table `runs` holds it."""
        parts = {part.name: getattr(self, part.name) for part in fields(RunSpec)}
        texts = {key: to_json(v) if isinstance(v, dict) else v for key, v in parts.items()}
        return {"run_id": self.id} | texts

    @classmethod
    def from_row(cls, row: Mapping[Any, Any]) -> "RunSpec":
        parts = {part.name: row[part.name] for part in fields(cls)}
        return cls(**{k: json.loads(v) if k.endswith("params") else v for k, v in parts.items()})

    @cached_property
    def id(self) -> str:
        return digest(self.as_dict())

    @cached_property
    def data_key(self) -> str:
        """The same for all runs on one data set with one set of data settings."""
        return digest([self.dataset, self.dataset_params])

    @property
    def steps(self) -> int:
        return self.params.get("steps", 0)

    @property
    def split(self) -> str:
        """The rows that it is always scored on."""
        return "validation" if self.validation else "test"

    def final(self, seed: int) -> "RunSpec":
        """The ordinary run with a trial's settings."""
        return replace(self, seed=seed if self.random else 0, validation=None)

    @property
    def trains(self) -> bool:
        return self.kind == "method"

    @property
    def input(self) -> "RunSpec | None":
        """The encoder whose features it trains on, as a run on the same rows with the seed 0."""
        if not self.trains or INPUT_KEY not in self.params:
            return None
        name, facts = self.params[INPUT_KEY], self.params[INPUT_VERSION_KEY]
        params = input_settings(self.params) | facts["code"]
        return replace(self, model=name, params=params, seed=0, kind=facts["kind"], random=False)

    @property
    def settings(self) -> Params:
        """The method's own settings."""
        if self.trains:
            return method_settings(self.params)
        return {key: value for key, value in self.params.items() if key not in CODE_KEYS}


def with_inputs(runs: Iterable[RunSpec]) -> list[RunSpec]:
    """Each run, followed by its `input` if it has one."""
    return [part for run in runs for part in (run, run.input) if part]


@dataclass(frozen=True)
class Estimator:
    """A metric with its settings and version. Scores of unlike estimators are never pooled.

    A plugin's version goes on with `+` and the hash of its source, and the same for its witness.
    """

    name: str
    params: Params
    version: str

    def as_dict(self) -> Params:
        return {"name": self.name, "params": self.params, "version": self.version}

    @cached_property
    def key(self) -> str:
        return digest(self.as_dict())

    @property
    def fits_on_train(self) -> bool:
        return self.params.get("fit_on") == "train"


@dataclass(frozen=True)
class Search:
    """The trials of one model on one data set and regime, of which the best trains on `seeds`."""

    space: Params  # by setting, its distribution as the study gives it
    draws: list[Params]  # for each trial, the values of those settings
    trials: list[list[str]]  # for each trial, the ids of its runs, one for each tuning seed
    estimator: Estimator
    score: str  # the estimator's output that chooses
    sign: int  # 1 if higher is better, else -1
    label_free: bool
    seeds: list[int]

    @cached_property
    def id(self) -> str:
        """A hash of all that the winner depends on."""
        return digest([self.trials, self.estimator.key, self.score])

    @property
    def run_ids(self) -> list[str]:
        return list(dict.fromkeys(run_id for trial in self.trials for run_id in trial))

    def means(self, values: Mapping[str, float | None]) -> list[float | None]:
        """Each trial's mean, from its runs' scores. It has none if one of them has none."""
        found = [[values.get(run_id) for run_id in trial] for trial in self.trials]
        return [None if None in own else fmean(cast(list[float], own)) for own in found]

    def winner(self, values: Mapping[str, float | None]) -> int | None:
        """The position of the trial with the best mean, and of equal ones the first."""
        merits = {n: self.sign * m for n, m in enumerate(self.means(values)) if m is not None}
        return max(merits, key=merits.__getitem__, default=None)


@dataclass(frozen=True)
class Wanted:
    """What a study asks of each of its runs, besides training it."""

    estimators: dict[str, list[Estimator]]  # by `RunSpec.data_key`
    steps: list[int]  # checkpoints to score, besides the last
    splits: list[str]
    need_decoder: list[str]  # the metrics that run beside the model, and not on cached codes
    withholding: list[str] = field(default_factory=list)  # other regimes with a held_out split
    of_trials: dict[str, Estimator] = field(default_factory=dict)  # by `RunSpec.data_key`

    def as_dict(self) -> Params:
        return {key: v for key, v in asdict(self).items() if v or key != "of_trials"}

    @classmethod
    def from_dict(cls, data: Params) -> "Wanted":
        estimators = {
            key: [Estimator(**e) for e in found] for key, found in data["estimators"].items()
        }
        of_trials = {key: Estimator(**e) for key, e in data.get("of_trials", {}).items()}
        return replace(cls(**data), estimators=estimators, of_trials=of_trials)

    def estimators_of(self, run: RunSpec) -> list[Estimator]:
        return [self.of_trials[run.data_key]] if run.validation else self.estimators[run.data_key]

    def targets(self, run: RunSpec) -> list[tuple[int, str]]:
        """The (step, split) pairs at which this run is scored."""
        if run.validation:
            return [(run.steps, run.split)]
        steps = sorted({step for step in self.steps if step < run.steps} | {run.steps})
        withholds = run.regime in ("held_out", *self.withholding)
        splits = [*self.splits, "held_out"] if withholds else self.splits
        return [(step, split) for step in steps for split in splits]
