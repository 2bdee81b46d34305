"""A JSON Schema of study files, so that an editor can complete and check them."""

from typing import Any

from pydantic import BaseModel

from disbench.base.docstrings import meanings
from disbench.datasets import DATASETS, REGIMES, UserData
from disbench.metrics import METRICS
from disbench.models import ARCHITECTURES, ENCODERS, METHODS
from disbench.spec import TRAINING_KEYS
from disbench.study.options import INPUT, KEYS, Checkpoints, Scoring, Slurm, Train, Tune

Schema = dict[str, Any]
_PLUGIN = {"type": "string", "pattern": r"\.py:\w+$"}
_DISTRIBUTION = {"$ref": "#/$defs/distribution"}


def _mapping(properties: Schema, *required: str) -> Schema:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | ({"required": list(required)} if required else {})


def _one_or_more(schema: Schema, *others: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "array", "items": schema, "minItems": 1}, *others]}


def _distribution() -> Schema:
    ends = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
    kinds = {"uniform": ends, "log_uniform": ends, "choice": {"type": "array", "minItems": 1}}
    return _one_or_more(_mapping(kinds) | {"minProperties": 1, "maxProperties": 1})


def _described(fields: Schema, texts: dict[str, str]) -> Schema:
    """With what an editor shows beside each key."""
    return {name: field | {"description": texts[name]} for name, field in fields.items()}


def _fields(settings: type[BaseModel], *, grid: bool, tuned: bool = False) -> Schema:
    fields = settings.model_json_schema().get("properties", {})
    if "architecture" in fields:
        fields["architecture"] = {"anyOf": [{"enum": list(ARCHITECTURES)}, _PLUGIN]}
    others = [_DISTRIBUTION] if tuned else []
    if grid:
        fields = {name: _one_or_more(field, *others) for name, field in fields.items()}
    return _described(fields, meanings(settings))


def _entries(kinds: dict[str, Schema], *others: Schema) -> Schema:
    """A list of names, or of mappings with a name and that name's settings."""
    named = [_mapping({"name": {"const": name}} | fields, "name") for name, fields in kinds.items()]
    return _one_or_more({"anyOf": [{"enum": list(kinds)}, *named, *others]})


def study_schema() -> Schema:
    plugin: list[Schema] = [
        _PLUGIN,
        {"type": "object", "properties": {"name": _PLUGIN}, "required": ["name"]},
    ]
    label = {"label": {"type": "string", "pattern": r"\S"}}
    encoders = {name: label | _fields(e.Settings, grid=True) for name, e in ENCODERS.items()}
    train = _fields(Train, grid=True, tuned=True)
    train["input"] = {"$ref": "#/$defs/input", "description": INPUT}
    inline = {key: train[key] for key in TRAINING_KEYS} | {"train": _mapping(train)}
    data = {name: label | _fields(spec, grid=True) for name, spec in DATASETS.items()}
    own_data = label | _fields(UserData, grid=True)
    methods = {
        name: label | _fields(method.Settings, grid=True, tuned=True) | inline
        for name, method in METHODS.items()
    }
    methods |= {
        name: label | _fields(e.Settings, grid=True, tuned=True) for name, e in ENCODERS.items()
    }
    keys = {
        "name": {"type": "string"},
        "note": {"type": "string"},
        "dataset": _entries(data, _mapping(own_data, "path"), *plugin),
        "regimes": _entries(
            {n: label | _fields(kind, grid=True) for n, kind in REGIMES.items()}, *plugin
        ),
        "models": _entries(methods, *plugin),
        "seeds": _one_or_more({"type": "integer", "minimum": 0}),
        "train": _mapping(train),
        "metrics": _entries(
            {name: _fields(kind, grid=True) for name, kind in METRICS.items()}, *plugin
        ),
        "tune": _mapping(_fields(Tune, grid=False)),
        "score": _mapping(_fields(Scoring, grid=False)),
        "checkpoints": _mapping(_fields(Checkpoints, grid=False)),
        "slurm": _mapping(_fields(Slurm, grid=False)),
    }
    # A profile may give a part of a data set's settings, so only `bench run` can check that key.
    profile: Schema = {key: {"$ref": f"#/properties/{key}"} for key in keys} | {"dataset": {}}
    profile["tune"] = {"anyOf": [profile["tune"], {"type": "null"}]}
    profiles = {"type": "object", "additionalProperties": _mapping(profile)}
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "disbench study"}
    study = _mapping(_described(keys | {"profiles": profiles}, KEYS), "dataset", "models")
    shared = {
        "distribution": _distribution(),
        "input": _entries(encoders, *plugin, {"type": "null"}),
    }
    return header | study | {"$defs": shared}
