"""A study as a tree of values, each of which knows the line that it came from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from disbench.base.errors import UsageError, suggest
from disbench.base.settings import shown


class StudyError(UsageError):
    """A mistake in a study. The message starts with its place, such as `file:line:`."""


@dataclass(frozen=True)
class Node:
    """`value` is a scalar, a class or function, a list of nodes or a dict of nodes."""

    value: Any
    where: str
    key_where: str | None = None  # of the key that this node stands under, if any

    @classmethod
    def of(cls, value: Any, where: str) -> "Node":
        """A study, or a part of one, that was given in Python. `where` leads to it, as in code."""
        if isinstance(value, BaseModel):  # a metric, regime or data set with its settings
            given = value.model_dump(mode="json", exclude_unset=True)
            value = given if "path" in given else {"name": type(value), **given}
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return cls({str(k): cls.of(v, f"{where}[{k!r}]") for k, v in value.items()}, where)
        if value is None or isinstance(value, str | int | float) or callable(value):
            return cls(value, where)
        if isinstance(value, Sequence):
            return cls([cls.of(v, f"{where}[{n}]") for n, v in enumerate(value)], where)
        raise StudyError(
            f"{where}: a study holds numbers, text, lists, dicts, classes and functions, not a "
            f"{type(value).__name__}."
        )

    def error(self, message: str) -> StudyError:
        return StudyError(f"{self.where}: {message}")

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def shown(self) -> str:
        return shown(self.plain())

    def depth(self) -> int:
        """How many lists deep the value is."""
        if not isinstance(self.value, list):
            return 0
        return 1 + max((node.depth() for node in self.value), default=0)

    def mapping(self, what: str, known: Iterable[str] | None = None) -> dict[str, "Node"]:
        """The entries of a mapping, all of whose keys must be `known`."""
        if not isinstance(self.value, dict):
            raise self.error(f"{what} must be a mapping of `key: value`, not {self.shown()}")
        allowed = list(self.value if known is None else known)
        for key, node in self.value.items():
            if key not in allowed:
                place = node.key_where or node.where
                raise StudyError(f"{place}: unknown key '{key}' in {what}. {suggest(key, allowed)}")
        return dict(self.value)

    def entries(self, what: str) -> list["Node"]:
        """The items of a list that may not be empty. One value stands for a list of one."""
        if self.value is None or self.value == []:
            raise self.error(f"{what} is empty, so nothing would run. Give at least one value.")
        return self.value if isinstance(self.value, list) else [self]

    def named(self) -> "Node":
        """The long form of an entry: `mig` is short for `{name: mig}`."""
        short = isinstance(self.value, str) or callable(self.value)
        return replace(self, value={"name": self}) if short else self
