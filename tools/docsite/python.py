"""The Python interface, from its signatures and docstrings."""

import ast
import inspect
import re
from collections.abc import Iterator
from math import inf
from types import ModuleType
from typing import Any

from pydantic import BaseModel

import disbench
from disbench import datasets, metrics, models
from disbench.api.score import ScoredCodes
from disbench.api.splits import SplitDataset
from disbench.api.tidy import Deletion
from disbench.base.docstrings import attribute_docstrings, definition
from disbench.reports.output import Report
from disbench.runs.conformance import Finding
from disbench.web.server import Server
from docsite.settings import settings_of, settings_table
from docsite.writing import blocks, docstring, fenced, log, names, table

_TOPICS = {
    "Running": "run_study status cancel check",
    "Results": "load_results runs report show compare browse export",
    "Models and data": "load_model load_split load_dataset",
    "Codes from elsewhere": "score score_codes save_codes Columns audit audit_report",
    "Tidying": "delete list_bin undo_delete empty_bin rename prune merge rebuild bundle",
    "Errors": "UsageError RunsFailed",
}
_PACKAGES = (models, metrics, datasets)
_RETURNED = (Report, ScoredCodes, SplitDataset, Deletion, Finding, Server)
_WIDTH = 88


def _arguments(node: ast.FunctionDef) -> list[str]:
    given = node.args
    plain = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(plain) - len(given.defaults)) + given.defaults

    def written(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    words = list(map(written, plain, defaults))
    if given.vararg or given.kwonlyargs:
        words.append("*" + (ast.unparse(given.vararg) if given.vararg else ""))
    words += map(written, given.kwonlyargs, given.kw_defaults)
    words += [f"**{ast.unparse(given.kwarg)}"] if given.kwarg else []
    return [word for word in words if word not in ("self", "cls")]


def signature(node: ast.FunctionDef, width: float = _WIDTH) -> str:
    """As it is written, where `inspect.signature` would spell out every alias and module."""
    arguments = _arguments(node)
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    if len(line := f"{node.name}({', '.join(arguments)}){result}") <= width:
        return line
    return "\n".join([f"{node.name}(", *(f"    {word}," for word in arguments), f"){result}"])


def prose(text: str) -> str:
    """A docstring, with its `Args:` as a table and its `Returns:` or `Raises:` as a paragraph."""

    def section(found: re.Match[str]) -> str:
        title, body = found[1], inspect.cleandoc("\n" + found[2])
        if title != "Args":
            return f"**{title}:** {body}\n"
        items = (item.split(": ", 1) for item in re.split(r"\n(?=\S)", body))
        return table(["Argument", "Meaning"], [[names(n.split(", ")), t] for n, t in items]) + "\n"

    return re.sub(r"^(Args|Returns|Raises):\n((?: +.*\n?)+)", section, text, flags=re.MULTILINE)


def _member(node: ast.stmt, described: dict[str, str]) -> tuple[str, str, str]:
    """A field's or a method's name, its declaration and its description."""
    match node:
        case ast.AnnAssign(target=ast.Name(id=name)):
            return name, f"{name}: {ast.unparse(node.annotation)}", described.get(name, "")
        case ast.FunctionDef(name=name):
            is_value = any("property" in ast.unparse(d) for d in node.decorator_list)
            text = " ".join((ast.get_docstring(node) or "").split())
            return name, name if is_value else signature(node, width=inf), text
    return "_", "", ""


def _members(kind: type) -> str:
    """A table of its own settings, and a list of its other public fields and methods."""
    described = attribute_docstrings(kind)
    members = [_member(node, described) for node in definition(kind).body]
    own = {f"`{name}`": (code, text) for name, code, text in members if name[0] != "_"}
    settings = settings_of(kind, kind.__name__) if issubclass(kind, BaseModel) else []
    shown = settings_table([setting for setting in settings if own.pop(setting.name, None)])
    items = (f"- `{code}`" + (text and f"<br>{text}") for code, text in own.values())
    return blocks(shown, "\n".join(items))


def _entry(name: str, thing: Any, heading: str) -> str:
    thing = inspect.unwrap(thing)
    node, text = definition(thing), prose(docstring(thing, name))
    if not isinstance(thing, type):
        return blocks(f"{heading} `{name}()`", fenced(signature(node), "python"), text)
    bases = ", ".join(map(ast.unparse, node.bases))
    declared = fenced(f"class {name}({bases})" if bases else f"class {name}", "python")
    return blocks(f"{heading} `{name}`", declared, text, _members(thing))


def _package(package: ModuleType, heading: str) -> Iterator[str]:
    exports = {name: getattr(package, name) for name in package.__all__}
    built_in = {kind: name for name, kind in models.METHODS.items() if kind is not models.VAE}
    entries, methods, others = [], [], []
    for name, thing in exports.items():
        if isinstance(thing, type) and thing in built_in:
            methods.append(f"[`{name}`](methods.md#{built_in[thing]})")
        elif name not in disbench.__all__ and (inspect.isclass(thing) or inspect.isfunction(thing)):
            entries.append(_entry(name, thing, heading + "#"))
        else:
            others.append(name)
    yield f"{heading} `{package.__name__}`"
    if methods:
        yield f"You can extend [`VAE`](#vae) or any other built-in method: {', '.join(methods)}."
    yield f"Besides the entries below, the package exports {names(others)}."
    yield from entries


def interface(heading: str) -> str:
    parts = []
    unplaced = set(disbench.__all__) - {p.__name__.rpartition(".")[2] for p in _PACKAGES}
    for topic, members in _TOPICS.items():
        parts.append(f"{heading} {topic}")
        parts += [_entry(name, getattr(disbench, name), heading + "#") for name in members.split()]
        unplaced -= set(members.split())
    for name in unplaced:
        log.warning("disbench.%s is under no topic in %s", name, __name__)
    parts.append(f"{heading} What the functions return")
    parts += [_entry(kind.__name__, kind, heading + "#") for kind in _RETURNED]
    return blocks(*parts, *(part for package in _PACKAGES for part in _package(package, heading)))
