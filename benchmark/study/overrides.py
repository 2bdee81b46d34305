"""Profiles and `--set`: changes that are laid over a study before it is read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from disbench.base.errors import UsageError, suggest
from disbench.runs.components import Catalog
from disbench.runs.kinds import METRIC
from disbench.study.distributions import is_distribution
from disbench.study.grid import Grid
from disbench.study.nodes import Node
from disbench.study.yamlfile import parse_yaml


def merge(base: Node | None, change: Node) -> Node:
    """Mappings merge key by key, `null` restores a default, and anything else replaces."""
    if base is None or not isinstance(change.value, dict) or is_distribution(change):
        return change
    if not isinstance(base.named().value, dict):
        return change
    entries = dict(base.named().value)
    if "path" in change.value or "name" in change.value:  # a data set has one or the other
        entries = {key: node for key, node in entries.items() if key not in ("name", "path")}
    for key, node in change.value.items():
        entries[key] = merge(entries.get(key), node)
    reset = [key for key, node in change.value.items() if node.value is None]
    return replace(base, value={key: node for key, node in entries.items() if key not in reset})


def parse_set(assignment: str, example: str) -> tuple[list[str], Node]:
    """The keys and the value of any command's `--set KEY=VALUE`. VALUE is YAML, as in a study."""
    target, equals, text = assignment.partition("=")
    if not equals or not all(keys := target.strip().split(".")):
        raise UsageError(f"--set {assignment}: expected KEY=VALUE, such as {example}")
    return keys, parse_yaml(text, lambda line: f"--set {assignment}")


def apply_set(study: Node, assignment: str) -> Node:
    return _assign(study, *parse_set(assignment, "train.steps=500"))


def swept_metrics(names: Sequence[str], assignments: Sequence[str]) -> list[dict[str, Any]]:
    """The metrics' settings with `METRIC.KEY=VALUE` applied. A list is an axis, as in a study."""
    catalog = Catalog(Path())
    kinds = {given: catalog.find(METRIC, given) for given in names}
    chosen: dict[str, dict[str, Node]] = {given: {} for given in names}
    for assignment in assignments:
        (target, *keys), value = parse_set(assignment, "dci.trees=10")
        if len(keys) != 1:
            raise value.error("expected METRIC.KEY=VALUE, such as dci.trees=10")
        short = {given: name.rpartition(":")[2] for given, (name, _) in kinds.items()}
        name = target if target in short.values() else catalog.find(METRIC, target)[0]
        if name not in short.values():
            raise value.error(f"{name} is not among the --metrics")
        for given in (given for given in names if short[given] == name):
            chosen[given] |= Node({keys[0]: value}, "").mapping(name, kinds[given][1].model_fields)
    return [
        metric.model_dump(mode="json", exclude_unset=True) | {"name": given}
        for given, values in chosen.items()
        for metric in Grid(kinds[given][1], Node(None, "--set"), values)
    ]


def _assign(node: Node, path: list[str], value: Node) -> Node:
    if not path:
        return value
    head, *rest = path
    if isinstance(node.value, list):
        names = [_name(item) for item in node.value]
        chosen = [head in ("*", str(index), name) for index, name in enumerate(names)]
        if not any(chosen):
            choices = dict.fromkeys(["*", *names, *map(str, range(len(names)))])
            raise value.error(
                f"this list has no entry '{head}'. Name one, give its position, or use * for all "
                f"(as in models.*.lr=1e-3). {suggest(head, filter(None, choices))}"
            )
        items = zip(node.value, chosen, strict=True)
        return replace(node, value=[_assign(n, rest, value) if hit else n for n, hit in items])
    entries = dict(node.named().value) if isinstance(node.named().value, dict) else {}
    if not rest and value.value is None:
        if head not in entries:
            raise value.error(f"the study does not set '{head}'. {suggest(head, entries)}")
        del entries[head]
    else:
        entries[head] = _assign(entries.get(head, Node({}, value.where)), rest, value)
    return replace(node, value=entries)


def _name(item: Node) -> str:
    """What `--set` calls a list's entry: its name, or a plugin's class."""
    entries = item.named().value
    name = entries.get("name") if isinstance(entries, dict) else None
    return str(getattr(name.value, "__name__", name.value)).rpartition(":")[2] if name else ""
