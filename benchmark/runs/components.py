"""From a name, a `file.py:Class` or a live class to a component, in one way for every kind."""

import copyreg
import json
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from disbench.base.errors import UsageError, listed, suggest, unknown
from disbench.base.paths import user_path
from disbench.base.settings import shown
from disbench.base.text import known_name
from disbench.metrics.registry import usual_name
from disbench.plugins import FilePlugin, LivePlugin, Plugin
from disbench.plugins.live import name_of
from disbench.spec import Params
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


MODEL = Kind("model", "disbench.models", "Method", "MODELS")
NETWORK = Kind("architecture", "disbench.models", "Architecture", "ARCHITECTURES")
METRIC = Kind("metric", "disbench.metrics", "Metric", "METRICS")
REGIME = Kind("regime", "disbench.datasets", "Regime", "REGIMES")
DATA = Kind("data set", "disbench.datasets", "DatasetSpec", "DATASETS")

_loaded: dict[str, dict[str, Any]] = {}


def load(plugin: Plugin, on_edit: Callable[[str], None] | None = None) -> dict[str, Any]:
    """Run the plugin's code, once. An edit to what it imports is an error, unless `on_edit`."""
    if plugin.digest not in _loaded:
        if isinstance(plugin, FilePlugin) and (edited := plugin.edited_imports()):
            problem = (
                f"{listed(edited)}, which {plugin.main} imports, changed after this run was planned"
            )
            if not on_edit:
                raise UsageError(f"{problem}. Run the study again.")
            on_edit(f"{problem}, so the model may not be the one that was scored.")
        _loaded[plugin.digest] = plugin.load()
    return _loaded[plugin.digest]


def _class_of(kind: Kind, name: str, plugin: Plugin | None) -> Any:
    if plugin is None:
        if name not in kind.built_in:
            raise UsageError(unknown(kind.word, name, kind.built_in))
        return kind.built_in[name]
    found = {key: value for key, value in load(plugin).items() if _derives(value, kind)}
    if (wanted := name.rpartition(":")[2]) not in found:
        own = [key for key in found if not found[key].__module__.startswith("disbench.")]
        missing = f"{plugin.main} has no subclass of {kind.base_name} called '{wanted}'"
        raise UsageError(f"{missing}. {suggest(wanted, own)}")
    if kind == DATA and found[wanted] not in kind.built_in.values():
        # Jobs carry their data's settings, and a worker has no module to find this class in.
        copyreg.pickle(found[wanted], partial(_with_its_code, name, plugin))
    return found[wanted]


def _derives(thing: object, kind: Kind) -> bool:
    return isinstance(thing, type) and issubclass(thing, kind.base)


def _with_its_code(name: str, plugin: Plugin, data: BaseModel) -> tuple:
    return _data_from, (name, plugin, data.model_dump_json())


def _data_from(name: str, plugin: Plugin, settings: str) -> BaseModel:
    return _class_of(DATA, name, plugin).model_validate_json(settings)


class Catalog:
    """Looks up what a user names, and remembers the plugins that it has read.

    Paths count from `folder`. `stored` is the code of earlier runs, whose ids are to be kept.
    """

    def __init__(self, folder: Path, stored: CodeFolder | None = None) -> None:
        self.folder, self._stored = folder, stored
        self.plugins: dict[str, Plugin] = {}  # by the name that runs store
        self.homes: dict[str, Path] = {}  # of encoders' weights, by their `revision`
        self._read: dict[Path | int, tuple[Plugin, object]] = {}

    def path(self, text: str) -> Path:
        """With either kind of slash."""
        return self.folder / user_path(text.replace("\\", "/"))

    def find(self, kind: Kind, given: object) -> tuple[str, Any]:
        """(the name to store, the class). A plugin's class is the copy that workers get."""
        source: Any
        if isinstance(given, kind.base):
            raise UsageError(f"give the class {type(given).__name__}, and not an object of it")
        if kind == MODEL and callable(given) and not _derives(given, kind):
            name, source = name_of(given), given
            if name in kind.built_in:
                raise UsageError(f"{name} is the name of a built-in model. Rename yours.")
        elif isinstance(given, type):
            if name := next((n for n, cls in kind.built_in.items() if cls is given), ""):
                return name, given
            name, source = given.__name__, given
            if not issubclass(given, kind.base):
                raise UsageError(f"{name} must derive from {kind.package}.{kind.base_name}")
            if name in kind.built_in:
                raise UsageError(f"{name} is the name of a built-in {kind.word}. Rename yours.")
        elif not isinstance(given, str):
            raise UsageError(f"a {kind.word} is named by one word or a class, not {shown(given)}")
        elif given.endswith(".py"):
            raise UsageError(f"name the class too, as in {given}:MyClass")
        elif ".py:" in given:
            file, _, class_name = given.rpartition(":")
            source = self.path(file)
            name = f"{source.name}:{class_name}"
        else:
            name = known_name(usual_name(given) if kind == METRIC else given, kind.built_in)
            return name, _class_of(kind, name, None)
        plugin = self.read(name, source)
        if kind == MODEL and (outside := self._outside(name, source, plugin)):
            return name, outside
        return name, _class_of(kind, name, plugin)

    def read(self, name: str, source: Any) -> Plugin:
        """The plugin in a file, or of a live object, which runs will know as `name`."""
        key = source if isinstance(source, Path) else id(source)  # it need not be hashable
        if key not in self._read:
            read = FilePlugin.read(source) if isinstance(source, Path) else LivePlugin.of(source)
            self._read[key] = read, source  # held, so that no other object gets its id
        plugin = self._read[key][0]
        if self._stored and isinstance(plugin, FilePlugin):
            plugin = self._stored.known_as(plugin)
        if self.plugins.setdefault(name, plugin).digest != plugin.digest:
            raise UsageError(f"two different plugins are called {name}. Rename one.")
        return plugin

    def _outside(self, name: str, source: Any, plugin: Plugin) -> Any:
        """The model that a function or an nn.Module makes. None for a `Method`."""
        from disbench.runs.outside import declared

        target = name.rpartition(":")[2]
        if not isinstance(plugin, FilePlugin):
            is_method = _derives(source, MODEL)
            return None if is_method else declared(name, plugin, Path.cwd(), {target: source})
        if plugin.imports or any("disbench" in text for text in plugin.sources.values()):
            with suppress(UsageError):  # an encoder may load only beside its weights
                if _derives(load(plugin).get(target), MODEL):
                    return None
        home = source.parent.resolve()
        with chdir(home):
            names = plugin.load(home)
        methods = any(_derives(value, MODEL) for value in names.values())
        if _derives(names.get(target), MODEL) or (methods and target not in names):
            return None
        return declared(name, plugin, home, names)

    def known(self, kind: Kind, name: str) -> Any:
        """The class behind a name that `find` gave."""
        return _class_of(kind, name, self.plugins.get(name))

    def code_of(self, *names: str) -> Params:
        """What a run's settings say of the code behind these names: nothing, for built-ins."""
        used = {name: self.plugins[name].digest for name in names if name in self.plugins}
        return {"plugins": used} if used else {}

    def version_of(self, name: str, metric: Any) -> str:
        """A metric's version as its scores store it."""
        return "+".join([str(metric.version), *self.code_of(name).get("plugins", {}).values()])

    def keep(self, code: CodeFolder) -> None:
        """Store the plugins, for workers and for later."""
        for plugin in self.plugins.values():
            code.keep(plugin)
        for revision, folder in self.homes.items():
            code.note_home(revision, folder)
        for read, _ in self._read.values():
            if isinstance(read, FilePlugin) and code.known_as(read) != read:
                code.note_imports(read)


def stored_class(kind: Kind, name: str, params: Params, code: CodeFolder) -> Any:
    """The class behind a name that a run has stored, with `params`. This runs a plugin's code."""
    digest = params.get("plugins", {}).get(name)
    return _class_of(kind, name, code.read(digest) if digest else None)


def stored_settings(kind: Kind, name: str, params: Params, code: CodeFolder) -> Any:
    """A metric, regime or data set, made from its stored settings."""
    settings = {key: value for key, value in params.items() if key != "plugins"}
    return stored_class(kind, name, params, code).model_validate_json(json.dumps(settings))
