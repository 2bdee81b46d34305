"""Reading YAML 1.2 into nodes, refusing what would be misread or would never finish."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml import nodes as yaml_nodes

from disbench.base.text import decode
from disbench.study.nodes import Node, StudyError

MOST_BYTES = 2**21
MOST_VALUES = 250_000
MOST_DEPTH = 20
_TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise StudyError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise StudyError(f"{path}:1: this file is over 2 MB, which is too large for a study")
    return parse_yaml(decode(data), lambda line: f"{path}:{line}")


def parse_yaml(text: str, where: Callable[[int], str]) -> Node:
    """`where` names the place of a line number, for messages."""
    text = re.sub(r"\r\n?", "\n", text)
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(text)
    except RecursionError:
        raise StudyError(f"{where(1)}: the YAML is nested too deeply") from None
    except YAMLError as error:
        raise _syntax_error(error, text, where) from None
    return Node(None, where(1)) if root is None else _Converter(yaml, where).convert(root, 0)


def _syntax_error(error: YAMLError, text: str, where: Callable[[int], str]) -> StudyError:
    mark, start = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    problem = str(getattr(error, "problem", None) or error).split("\n")[0]
    if start and start.line != line:
        problem += f" ({getattr(error, 'context', '')} from line {start.line + 1})"
    if "\\t" in problem:
        hint = "Indent with spaces, not tabs."
    elif found := re.search(r":[^\S \t\n]", "\n".join(text.split("\n")[: line + 1])):
        line = text.count("\n", 0, found.start())
        hint = "Replace the non-breaking space after the colon by a plain one."
    elif "escape" in problem:
        hint = "Put a path with backslashes in single quotes."
    elif "another document" in problem:
        hint = "A file holds one study: remove the second `---`."
    else:
        hint = "Check the indentation, brackets and quotes."
    return StudyError(f"{where(line + 1)}: not valid YAML: {problem}. {hint}")


def _touch(first: yaml_nodes.Node, second: yaml_nodes.Node) -> bool:
    """Whether only a comma lies between two plain values."""
    plain = all(isinstance(node, yaml_nodes.ScalarNode) for node in (first, second))
    return plain and first.end_mark.index + 1 == second.start_mark.index


class _Converter:
    """Expands aliases under a budget: a few lines of them can stand for billions of values."""

    def __init__(self, yaml: YAML, where: Callable[[int], str]) -> None:
        self._yaml, self._where, self._count = yaml, where, 0

    def convert(self, node: yaml_nodes.Node, depth: int) -> Node:
        where = self._where(node.start_mark.line + 1)
        self._count += 1
        if self._count > MOST_VALUES or depth > MOST_DEPTH:
            raise StudyError(
                f"{where}: with its aliases expanded, the study has more than {MOST_VALUES:,} "
                f"values or {MOST_DEPTH} levels. Remove the aliases (*name) that repeat others."
            )
        kind = str(node.tag).removeprefix(_TAG)
        if kind == "map" and isinstance(node, yaml_nodes.MappingNode):
            return Node(self._mapping(node, depth), where)
        if kind == "seq" and isinstance(node, yaml_nodes.SequenceNode):
            for first, second in pairwise(node.value):
                text = f"{first.value},{second.value}" if _touch(first, second) else ""
                if re.fullmatch(r"[1-9]\d{0,2},0\d\d", text):
                    raise StudyError(
                        f"{where}: {text} would be two numbers. Write numbers without commas, and "
                        "put a space after each comma of a list."
                    )
            return Node([self.convert(item, depth + 1) for item in node.value], where)
        if isinstance(node, yaml_nodes.ScalarNode):
            if kind in ("str", "timestamp"):
                return Node(node.value, where)
            if kind in ("int", "float", "bool", "null"):
                try:
                    return Node(self._yaml.constructor.construct_object(node), where)
                except (ValueError, KeyError, IndexError):
                    raise StudyError(
                        f"{where}: '{node.value[:40]}' is not a valid {kind}"
                    ) from None
        raise StudyError(f"{where}: the YAML tag '{kind}' is not supported. Remove it.")

    def _mapping(self, node: yaml_nodes.MappingNode, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key_node, value_node in node.value:
            value = self.convert(value_node, depth + 1)
            if key_node.tag == f"{_TAG}merge":
                for source in value.entries("`<<`"):
                    merged = source.mapping("what `<<` merges") | merged
                continue
            key = self.convert(key_node, depth + 1)
            if not isinstance(key.value, str):
                raise key.error(
                    f"a key must be a word, not {key.shown()}. Write numbers with a decimal point "
                    "and no commas, and several values as [1, 2]."
                )
            if key.value in own:
                raise key.error(
                    f"duplicate key '{key.value}' (first at {own[key.value].key_where}). "
                    "Keep one, or give a list of values for a grid."
                )
            # An empty value is placed at whatever follows it, so point at its key.
            where = key.where if value.value is None else value.where
            own[key.value] = replace(value, where=where, key_where=key.where)
        return merged | own
