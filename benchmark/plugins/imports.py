"""Which imports are a user's own code, and so part of what a plugin is."""

import ast
import importlib.util
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from disbench.base.errors import UsageError
from disbench.spec import digest

_DISBENCH = Path(__file__).parents[1]


@cache
def is_own(file: str | None) -> bool:
    """False for code that is part of Python, or was installed by a package manager."""
    path = Path(file or "<frozen>")
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    standard = path.name.startswith("<frozen") or path.is_relative_to(sysconfig.get_path("stdlib"))
    return not (installed or standard or path.is_relative_to(_DISBENCH))


def own_root(module: str) -> Path | None:
    """The folder from which Python would import this module, if it is the user's own."""
    top = module.partition(".")[0]
    with suppress(ImportError, ValueError):
        if top != "disbench" and (spec := importlib.util.find_spec(top)):
            place = next(iter(spec.submodule_search_locations or ()), spec.origin)
            return Path(place).parent if place and is_own(place) and Path(place).exists() else None
    return None


def _imported(source: str, file: Path, root: Path) -> list[list[str]]:
    names: list[list[str]] = []
    for node in ast.walk(ast.parse(source, file.name)):
        if isinstance(node, ast.Import):
            names += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.relative_to(root).parts[: -node.level] if node.level else ()
            module = [*package, *(node.module.split(".") if node.module else [])]
            names += [[*module, alias.name] for alias in node.names]
    return names


def _files(name: list[str], root: Path) -> list[Path]:
    stems = [root.joinpath(*name[: n + 1]) for n in range(len(name))]
    files = [path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py")]
    return [path for path in files if path.is_file()]


def sources_beside(path: Path) -> tuple[dict[str, str], list[list[str]]]:
    """The source of a file and of all that it imports from its folder, and its other imports."""
    sources: dict[str, str] = {}
    pending, others = [path], []
    while pending:
        file = pending.pop()
        name = file.relative_to(path.parent).as_posix()
        if name not in sources:
            try:
                sources[name] = importlib.util.decode_source(file.read_bytes())
                imported = _imported(sources[name], file, path.parent)
            except OSError as error:
                raise UsageError(f"cannot read the plugin {file}: {error.strerror}") from None
            except (SyntaxError, ValueError) as error:
                raise UsageError(f"the plugin {file} is not valid Python: {error}") from None
            for module in imported:
                pending += (found := _files(module, path.parent))
                others += [] if found else [module]
    return sources, others


def sources_elsewhere(modules: Iterable[list[str]]) -> dict[str, str]:
    """The user's files that these imports reach through PYTHONPATH or an editable install."""
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if root := own_root(module[0]):
            for file in _files(module, root):
                if (name := file.relative_to(root).as_posix()) not in sources:
                    with suppress(SyntaxError, ValueError):  # importing it will say so
                        source = importlib.util.decode_source(file.read_bytes())
                        pending += _imported(source, file, root)
                        sources[name] = source
    return sources


def syntax_hash(source: str) -> str:
    """The same whatever the comments, the docstrings, the layout and the version of Python."""

    def is_idle(node: object) -> bool:
        text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return text or isinstance(node, ast.Pass)

    def shape(node: object) -> object:
        if isinstance(node, list):
            return [shape(item) for item in node if not is_idle(item)]
        if not isinstance(node, ast.AST):
            return repr(node)
        parts = {key: shape(value) for key, value in ast.iter_fields(node) if key != "kind"}
        return [type(node).__name__, {k: v for k, v in parts.items() if v not in ("None", [])}]

    return digest(shape(ast.parse(source)))
