"""The kinds of component, and the class behind a name that a run has stored."""

import copyreg
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from disbench.base.errors import UsageError, listed, suggest, unknown
from disbench.plugins import FilePlugin, Plugin
from disbench.spec import WITNESS_KEY, Params
from disbench.store.plugins import CodeFolder


@dataclass(frozen=True)
class Kind:
    """Its package is imported late, so that a worker that only scores never loads torch."""

    word: str
    package: str
    base_name: str
    table_name: str

    @property
    def base(self) -> type:
        return getattr(import_module(self.package), self.base_name)

    @property
    def built_in(self) -> dict[str, Any]:
        return getattr(import_module(self.package), self.table_name)

    def covers(self, thing: object) -> bool:
        return isinstance(thing, type) and issubclass(thing, self.base)


MODEL = Kind("model", "disbench.models", "Method", "MODELS")
NETWORK = Kind("architecture", "disbench.models", "Architecture", "ARCHITECTURES")
METRIC = Kind("metric", "disbench.metrics", "Metric", "METRICS")
REGIME = Kind("regime", "disbench.datasets", "Regime", "REGIMES")
DATA = Kind("data set", "disbench.datasets", "DatasetSpec", "DATASETS")

_loaded: dict[tuple[str, str], dict[str, Any]] = {}
forget_loaded = _loaded.clear


def load(
    plugin: Plugin, witness: str = "", on_edit: Callable[[str], None] | None = None
) -> dict[str, Any]:
    """Run the plugin's code, once. An edit to what it imports is an error, unless `on_edit`."""
    if (key := (plugin.digest, witness)) not in _loaded:
        if isinstance(plugin, FilePlugin) and (edited := plugin.edited_imports()):
            problem = (
                f"{listed(edited)}, which {plugin.main} imports, changed after this run was planned"
            )
            if not on_edit:
                raise UsageError(f"{problem}. Run the study again.")
            on_edit(f"{problem}, so the model may not be the one that was scored.")
        _loaded[key] = plugin.load()
    return _loaded[key]


def class_in(kind: Kind, name: str, names: dict[str, Any] | None) -> Any:
    """The class among the `names` that a plugin defines, or else among the built-ins."""
    if names is None:
        if name not in kind.built_in:
            raise UsageError(unknown(kind.word, name, kind.built_in))
        return kind.built_in[name]
    found = {key: value for key, value in names.items() if kind.covers(value)}
    file, _, wanted = name.rpartition(":")
    if wanted not in found:
        own = [key for key in found if not found[key].__module__.startswith("disbench.")]
        missing = f"{file} has no subclass of {kind.base_name} called '{wanted}'"
        raise UsageError(f"{missing}. {suggest(wanted, own)}")
    return found[wanted]


def data_class(name: str, plugin: Plugin, names: dict[str, Any]) -> Any:
    """Jobs carry their data's settings, and a worker has no module to find a user's class in."""
    data = class_in(DATA, name, names)
    _loaded[plugin.digest, ""] = names
    if data not in DATA.built_in.values():
        copyreg.pickle(data, partial(_with_its_code, name, plugin))
    return data


def _with_its_code(name: str, plugin: Plugin, data: BaseModel) -> tuple:
    return _data_from, (name, plugin, data.model_dump_json())


def _data_from(name: str, plugin: Plugin, settings: str) -> BaseModel:
    return data_class(name, plugin, load(plugin)).model_validate_json(settings)


def stored_class(kind: Kind, name: str, params: Params, code: CodeFolder) -> Any:
    """The class behind a name that a run has stored, with `params`. This runs a plugin's code."""
    plugin = code.plugins_of(params).get(name)
    return class_in(kind, name, load(plugin, params.get(WITNESS_KEY, "")) if plugin else None)


def own_settings(params: Params) -> Params:
    return {key: value for key, value in params.items() if key not in ("plugins", WITNESS_KEY)}


def stored_settings(kind: Kind, name: str, params: Params, code: CodeFolder) -> Any:
    """A metric or a regime, made from its stored settings."""
    settings = json.dumps(own_settings(params))
    return stored_class(kind, name, params, code).model_validate_json(settings)
