"""Users' own methods, metrics and networks, named as `file.py:Class`.

A plugin is known by the hash of its source, and of the files beside it that it imports. Workers
load a copy of that source, so an edit can neither reach a queued job nor pass for old results.
"""

import ast
import importlib.util
import json
import sys
import tempfile
import traceback
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Self, TypeVar

from disbench.base.errors import UsageError, first_line, suggest
from disbench.spec import digest

T = TypeVar("T")
_modules: dict[str, ModuleType] = {}


def is_plugin(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def _imported_files(source: str, file: Path, root: Path) -> list[Path]:
    """The files under `root` that this source's import statements can reach."""
    names: list[list[str]] = []
    for node in ast.walk(ast.parse(source, file.name)):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.relative_to(root).parts[: -node.level] if node.level else ()
            module = [*package, *(node.module.split(".") if node.module else [])]
            names += [[*module, alias.name] for alias in node.names]
    stems = [root.joinpath(*name[: n + 1]) for name in names for n in range(len(name))]
    files = [path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py")]
    return [path for path in files if path.is_file()]


@dataclass(frozen=True)
class Plugin:
    """A file's source, and that of its local imports, by path from the file's folder."""

    main: str
    sources: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> Self:
        sources: dict[str, str] = {}
        pending = [path]
        while pending:
            file = pending.pop()
            name = file.relative_to(path.parent).as_posix()
            if name not in sources:
                try:
                    sources[name] = importlib.util.decode_source(file.read_bytes())
                    pending += _imported_files(sources[name], file, path.parent)
                except OSError as error:
                    raise UsageError(f"cannot read the plugin {file}: {error.strerror}") from None
                except (SyntaxError, ValueError) as error:
                    raise UsageError(f"the plugin {file} is not valid Python: {error}") from None
        return cls(path.name, sources)

    def to_bytes(self) -> bytes:
        return json.dumps({"main": self.main, "sources": self.sources}).encode()

    @classmethod
    def from_file(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    @cached_property
    def digest(self) -> str:
        return digest([self.main, self.sources])

    def find(self, name: str, base: type[T]) -> type[T]:
        """The subclass of `base` that the plugin defines under this name."""
        if self.digest not in _modules:
            _modules[self.digest] = self._execute()
        found = {
            key: value
            for key, value in vars(_modules[self.digest]).items()
            if isinstance(value, type) and issubclass(value, base)
        }
        if name not in found:
            own = [key for key in found if not found[key].__module__.startswith("disbench.")]
            missing = f"{self.main} has no subclass of {base.__name__} called '{name}'"
            raise UsageError(f"{missing}. {suggest(name, own)}")
        return found[name]

    def _execute(self) -> ModuleType:
        """Import a private copy, and leave no module behind under a name that others could use."""
        scratch = tempfile.TemporaryDirectory(prefix="disbench-plugin-")
        root, entry = Path(scratch.name), f"disbench_plugin_{self.digest}"
        for name, source in self.sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(source, encoding="utf-8")
        tops = {
            Path(name).parts[0].removesuffix(".py") for name in self.sources if name != self.main
        }

        def evict() -> dict[str, ModuleType]:
            return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] in tops}

        shadowed = evict()
        sys.path.insert(0, str(root))
        spec = importlib.util.spec_from_file_location(entry, root / self.main)
        assert spec is not None and spec.loader is not None
        module = sys.modules[entry] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except (Exception, SystemExit) as error:
            own = [f for f in traceback.extract_tb(error.__traceback__) if str(root) in f.filename]
            place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}" if own else self.main
            raise UsageError(f"the plugin failed to load ({place}): {first_line(error)}") from error
        finally:
            sys.path.remove(str(root))
            evict()
            sys.modules.update(shadowed)
        vars(module)["__scratch__"] = scratch  # tracebacks and torch.compile read the files
        return module
