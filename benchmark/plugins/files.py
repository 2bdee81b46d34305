"""A plugin that is named as `file.py:Class`."""

import hashlib
import importlib.util
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from disbench.base.errors import UsageError, first_line
from disbench.base.paths import Scratch, file_hash
from disbench.plugins.imports import is_own, sources_beside, sources_elsewhere, syntax_hash
from disbench.spec import digest

_imported: dict[str, tuple[Path, str]] = {}
"""The user's modules that plugins have left in this process, each with its file and hash."""


def _forget_edited_modules() -> None:
    """A notebook that runs a study again must see what a new worker will."""
    if any(not path.exists() or file_hash(path) != then for path, then in _imported.values()):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)


@dataclass(frozen=True)
class FilePlugin:
    """A file's source, and that of its local imports, by path from the file's folder.

    `imports` has the hashes of the user's files that it imports from elsewhere. Those are not
    copied, since a package may need files that no import names. Release 1 did not record them.
    """

    main: str
    sources: dict[str, str]
    imports: dict[str, str] | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        sources, others = sources_beside(path)
        imports = {name: syntax_hash(text) for name, text in sources_elsewhere(others).items()}
        return cls(path.name, sources, imports)

    @cached_property
    def digest(self) -> str:
        """Of its very text."""
        return digest([self.main, self.sources, *([self.imports] if self.imports else [])])

    @cached_property
    def syntax(self) -> dict[str, str]:
        return {name: syntax_hash(text) for name, text in self.sources.items()}

    @cached_property
    def source_hash(self) -> str:
        return digest([self.main, self.syntax, self.imports])

    def edited_imports(self) -> list[str]:
        """The files elsewhere that have changed since. Release 2 hashed their very text."""
        then = self.imports or {}
        now = sources_elsewhere(name.removesuffix(".py").split("/") for name in then)
        return [
            name
            for name, text in now.items()
            if name in then
            and then[name] not in (syntax_hash(text), hashlib.sha256(text.encode()).hexdigest())
        ]

    def _stands_in(self, folder: Path) -> bool:
        with suppress(UsageError):
            return self.read(folder / self.main).syntax == self.syntax
        return False

    def load(self, home: Path | None = None) -> dict[str, Any]:
        """Import a private copy, and leave no module behind under a name that others could use.

        If `home` holds the same source, that is imported, so that it finds the files beside it.
        """
        scratch = Scratch(prefix="disbench-plugin-")
        root, entry = Path(scratch.name), f"disbench_plugin_{self.digest}"
        for name, source in self.sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(source, encoding="utf-8")
        if home and self._stands_in(home):
            root, entry = home, f"{entry}_at_home"
        tops = {
            Path(name).parts[0].removesuffix(".py") for name in self.sources if name != self.main
        }

        def evict() -> dict[str, ModuleType]:
            return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] in tops}

        _forget_edited_modules()
        shadowed, before = evict(), set(sys.modules)
        sys.path.insert(0, str(root))
        # Cached bytecode would hide an edit that is made within the same second.
        uncached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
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
            sys.dont_write_bytecode = uncached
            sys.path.remove(str(root))
            evict()
            for name in sys.modules.keys() - before - {entry}:
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
                if is_own(file) and (path := Path(file)).is_file():  # torch makes some names up
                    _imported[name] = path, file_hash(path)
            sys.modules.update(shadowed)
        vars(module)["__scratch__"] = scratch  # tracebacks and torch.compile read the files
        return vars(module)
