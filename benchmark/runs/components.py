"""From a name, a `file.py:Class` or a live class to a component, in one way for every kind."""

from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import Any

from disbench.base.errors import UsageError
from disbench.base.paths import user_path
from disbench.base.settings import shown
from disbench.base.text import known_name
from disbench.metrics import Metric
from disbench.metrics.registry import usual_name
from disbench.plugins import FilePlugin, LivePlugin, Plugin
from disbench.plugins.live import name_of
from disbench.runs import witnesses
from disbench.runs.kinds import DATA, METRIC, MODEL, Kind, class_in, data_class
from disbench.runs.kinds import _data_from as _data_from  # queued jobs name it here
from disbench.runs.versions import Versions
from disbench.store.folders import ResultsFolder
from disbench.store.plugins import CodeFolder


class Catalog:
    """Looks up what a user names, and remembers the plugins that it has read.

    Paths count from `folder`. `stored` holds earlier runs, whose ids are to be kept.
    """

    def __init__(self, folder: Path, stored: ResultsFolder | None = None) -> None:
        self.folder, self.versions = folder, Versions(stored)
        self.bystander = witnesses.Bystander()  # whoever witnesses a method closes it
        self.plugins: dict[str, Plugin] = {}  # by the name that runs store
        self.homes: dict[str, Path] = {}  # of encoders' weights, by their `revision`
        self._read: dict[Path | int, tuple[Plugin, object]] = {}
        self._loaded: dict[str, dict[str, Any]] = {}

    def path(self, text: str) -> Path:
        """With either kind of slash."""
        return self.folder / user_path(text.replace("\\", "/"))

    def find(self, kind: Kind, given: object) -> tuple[str, Any]:
        """(the name to store, the class). A plugin's class is the copy that workers get."""
        source: Any
        if isinstance(given, kind.base):
            raise UsageError(
                f"give the class {type(given).__name__} itself, and not an instance of it"
            )
        if kind == MODEL and callable(given) and not kind.covers(given):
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
            return name, class_in(kind, name, None)
        plugin = self.read(source)
        if kind == MODEL and (encoder := self._own_encoder(name, source, plugin)):
            self.plugins[name] = plugin  # each encoder holds its own, so several may share a name
            return name, encoder
        if self.plugins.setdefault(name, plugin).digest != plugin.digest:
            raise UsageError(f"two different plugins are called {name}. Rename one.")
        if kind == DATA:
            return name, data_class(name, plugin, self._names(plugin))
        return name, self.known(kind, name)

    def read(self, source: Any) -> Plugin:
        """The plugin in a file, or of a live object."""
        key = source if isinstance(source, Path) else id(source)  # it need not be hashable
        if key not in self._read:
            read = FilePlugin.read(source) if isinstance(source, Path) else LivePlugin.of(source)
            self._read[key] = read, source  # held, so that no other object gets its id
        return self._read[key][0]

    def _names(self, plugin: Plugin) -> dict[str, Any]:
        if plugin.digest not in self._loaded:
            self._loaded[plugin.digest] = plugin.load()
        return self._loaded[plugin.digest]

    def _own_encoder(self, name: str, source: Any, plugin: Plugin) -> Any:
        """The model that a function or an nn.Module makes. None for a `Method`."""
        from disbench.runs.own_encoders import declared

        target = name.rpartition(":")[2]
        if not isinstance(plugin, FilePlugin):
            is_method = MODEL.covers(source)
            return None if is_method else declared(name, plugin, Path.cwd(), {target: source})
        with suppress(UsageError):  # an encoder may load only beside its weights
            if MODEL.covers(self._names(plugin).get(target)):
                return None
        self._loaded.pop(plugin.digest, None)  # which may hold a large network
        home = source.parent.resolve()
        with chdir(home):
            names = plugin.load(home)
        methods = any(map(MODEL.covers, names.values()))
        if MODEL.covers(names.get(target)) or (methods and target not in names):
            return None
        return declared(name, plugin, home, names)

    def known(self, kind: Kind, name: str) -> Any:
        """The class behind a name that `find` gave."""
        plugin = self.plugins.get(name)
        return class_in(kind, name, self._names(plugin) if plugin else None)

    def own(self, *names: str) -> dict[str, Plugin]:
        """Those of these names that are no built-ins."""
        return {name: self.plugins[name] for name in names if name in self.plugins}

    def version_of(self, name: str, metric: Metric, factors: tuple[str, ...]) -> str:
        """A resolved metric's version, as its scores store it."""
        settings = metric.model_dump(mode="json")
        observe = partial(witnesses.of_metric, name, settings, factors)
        code = self.versions.params({"metric": name, "settings": settings}, self.own(name), observe)
        parts = [metric.version, *code.pop("plugins", {}).values(), *code.values()]
        return "+".join(map(str, parts))

    def keep(self, code: CodeFolder) -> None:
        """Store the plugins, for workers and for later."""
        self.versions.keep(code)
        for revision, folder in self.homes.items():
            code.note_home(revision, folder)
