"""From a name in a study to its class, built in or from a plugin."""

from pathlib import Path
from typing import TypeVar

from disbench.base.errors import UsageError, suggest
from disbench.base.paths import user_path
from disbench.plugins import Plugin, is_plugin
from disbench.study.nodes import Node

T = TypeVar("T")


class Catalog:
    """Looks names up for one study, and remembers the plugins that it has read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plugins: dict[str, Plugin] = {}  # by stored name
        self._files: dict[Path, Plugin] = {}

    def path(self, text: str) -> Path:
        """A path in a study counts from the study's folder, with either kind of slash."""
        return self.folder / user_path(text.replace("\\", "/"))

    def find(
        self, node: Node, what: str, built_in: dict[str, type[T]], base: type[T] | None = None
    ) -> tuple[str, type[T]]:
        """(the name to store, the class). With a `base` class, plugins are allowed."""
        name = node.value
        if not isinstance(name, str):
            raise node.error(f"the name of a {what} must be one word, not {node.shown()}")
        if name in built_in:
            return name, built_in[name]
        if base is None or not is_plugin(name):
            raise node.error(f"unknown {what} '{name}'. {suggest(name, built_in)}")
        if name.endswith(".py"):
            raise node.error(f"name the class too, as in {name}:MyClass")
        file, _, class_name = name.rpartition(":")
        path = self.path(file)
        stored = f"{path.name}:{class_name}"
        try:
            if path not in self._files:
                self._files[path] = Plugin.read(path)
            plugin = self._files[path]
            if self.plugins.setdefault(stored, plugin) != plugin:
                raise UsageError(f"two different plugins are called {stored}. Rename one.")
            return stored, plugin.find(class_name, base)
        except UsageError as error:
            raise node.error(str(error)) from None
