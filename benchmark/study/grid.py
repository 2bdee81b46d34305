"""Settings in which a list in place of one value is a grid axis."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import product
from typing import Any, Generic, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from disbench.base.errors import not_utf8
from disbench.base.settings import explain
from disbench.spec import whole_numbers
from disbench.study.distributions import Distribution, is_distribution, refuse_misspelt
from disbench.study.nodes import Node, StudyError

S = TypeVar("S", bound=BaseModel)


def _list_depth(annotation: Any) -> int:
    """How many lists deep one value of this type can be."""
    kind = get_origin(annotation) or annotation
    if kind is dict:
        return 0
    inner = max(map(_list_depth, get_args(annotation)), default=0)
    return inner + (kind in (tuple, list, set, frozenset, Sequence))


def validate(kind: type[S], entry: Node, values: dict[str, Node]) -> S:
    """The settings, strictly typed: text is no number, and `true` is not 1."""
    plain = whole_numbers({key: node.plain() for key, node in values.items()})
    try:
        text = json.dumps(plain, default=repr, ensure_ascii=False).encode()
        return kind.model_validate_json(text, strict=True)
    except UnicodeEncodeError as error:
        raise entry.error(not_utf8(error)) from None
    except ValidationError as error:
        raise _explained(error, kind, entry, values) from None


def _explained(
    error: ValidationError, kind: type[BaseModel], entry: Node, values: dict[str, Node]
) -> StudyError:
    key, message = explain(error, Node(values, entry.where).plain(), kind.model_fields)
    return values.get(key, entry).error(message)


class Grid(Generic[S]):
    """Every combination of an entry's values. Its size is known before any of them is made."""

    def __init__(self, kind: type[S], entry: Node, values: dict[str, Node]) -> None:
        self.kind, self.entry, self.values = kind, entry, values
        self._axes = {}
        for key, node in values.items():
            axis = node.depth() > _list_depth(kind.model_fields[key].annotation)
            self._axes[key] = node.entries(f"the grid of {key}") if axis else [node]
            for item in self._axes[key]:
                refuse_misspelt(key, item, kind.model_fields[key].annotation)

    @property
    def size(self) -> int:
        return math.prod(map(len, self._axes.values()))

    def at(self, values: dict[str, Node]) -> Self:
        """The grid with one value for each of these settings."""
        narrowed = copy(self)
        narrowed._axes = self._axes | {key: [node] for key, node in values.items()}
        return narrowed

    def points(self) -> Iterator[Self]:
        for nodes in product(*self._axes.values()):
            yield self.at(dict(zip(self._axes, nodes, strict=True)))

    def distributions(self) -> dict[str, Distribution]:
        """By setting. Of several on one axis, the last."""
        return {
            key: Distribution.of(key, node, annotation)
            for key, nodes in self._axes.items()
            for node in nodes
            if is_distribution(node, annotation := self.kind.model_fields[key].annotation)
        }

    def check(self) -> None:
        """Validate every point, with each end or choice of its distributions."""
        for point in self.points() if self.distributions() else [self]:
            space = point.distributions()
            first = {key: distribution.given[0] for key, distribution in space.items()}
            others = [{key: node} for key in space for node in space[key].given[1:]]
            for changed in [{}, *others]:
                list(point.at(first | changed))

    def __iter__(self) -> Iterator[S]:
        for nodes in product(*self._axes.values()):
            yield validate(self.kind, self.entry, dict(zip(self._axes, nodes, strict=True)))

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Report a ValueError at this entry's line, or at that of the setting that it names."""
        try:
            yield
        except StudyError:
            raise
        except ValidationError as error:
            raise _explained(error, self.kind, self.entry, self.values) from None
        except ValueError as error:
            node = self.values.get(getattr(error, "setting", ""), self.entry)
            raise node.error(str(error)) from None
