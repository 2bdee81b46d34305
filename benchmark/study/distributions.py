"""A setting that is a distribution, and the quasi-random draws from several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from disbench.base.errors import suggest
from disbench.spec import digest, whole_numbers
from disbench.study.nodes import Node

KINDS = ("uniform", "log_uniform", "choice")
_BITS = 30


def _types(annotation: Any) -> set[Any]:
    """What a value may be, through unions and constraints."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return set().union(*map(_types, parts[:1] if origin is Annotated else parts))
    return {origin or annotation}


def is_distribution(node: Node, annotation: Any = Any) -> bool:
    """A setting whose own values are mappings is never one."""
    named = isinstance(node.value, dict) and not node.value.keys().isdisjoint(KINDS)
    return named and _types(annotation).isdisjoint({dict, Mapping})


def refuse_misspelt(key: str, node: Node, annotation: Any) -> None:
    if isinstance(node.value, dict) and _types(annotation) & {int, float}:
        for word in node.value.keys() - set(KINDS):
            hint = suggest(word, KINDS)
            raise node.error(f"{key} has the unknown distribution '{word}'. {hint}")


def possible(node: Node, what: str) -> list[Node]:
    """Each value of a setting that may be a grid, a choice, or a grid of choices."""
    return [
        option
        for item in node.entries(what)
        for option in (Distribution.of(what, item, str).given if is_distribution(item) else [item])
    ]


@dataclass(frozen=True)
class Distribution:
    kind: str
    given: list[Node]  # the two ends, or the choices
    whole: bool  # whether the setting takes integers only

    @classmethod
    def of(cls, key: str, node: Node, annotation: Any) -> "Distribution":
        if len(entries := node.mapping(f"the distribution of {key}", KINDS)) > 1:
            raise node.error(f"{key} has {' and '.join(entries)} at once. Keep one.")
        [(kind, values)] = entries.items()
        types = _types(annotation)
        if not isinstance(values.value, list) or not values.value:
            form = "a list of values" if kind == "choice" else "[lowest, highest]"
            raise values.error(f"the {kind} of {key} is empty or not a list. Give {form}.")
        if kind != "choice":
            if types.isdisjoint({int, float, Any}):
                raise node.error(
                    f"{key} is not a number, so it has no range. Use {{choice: [...]}}."
                )
            _check_range(key, kind, values)
        return cls(kind, values.value, int in types and float not in types)

    def plain(self) -> dict[str, Any]:
        return {self.kind: whole_numbers([node.plain() for node in self.given])}

    def at(self, share: float) -> Node:
        """The quantile at `share`, from 0 up to 1, with three significant digits."""
        if self.kind == "choice":
            return self.given[int(share * len(self.given))]
        low, high = (node.value for node in self.given)
        end = high + 1 if self.whole else high
        value = low + share * (end - low) if self.kind == "uniform" else low * (end / low) ** share
        rounded = float(f"{math.floor(value) if self.whole else value:.3g}")
        return replace(self.given[0], value=whole_numbers(min(max(rounded, low), high)))


def _check_range(key: str, kind: str, ends: Node) -> None:
    values = ends.plain()
    if len(values) != 2 or not all(type(v) in (int, float) and math.isfinite(v) for v in values):
        raise ends.error(
            f"the {kind} range of {key} must be two numbers, [lowest, highest], not {ends.shown()}."
        )
    low, high = values
    if low > high:
        raise ends.error(f"the range of {key} is reversed. Write [{high}, {low}].")
    if low == high:
        raise ends.error(f"the range of {key} is empty. Widen it, or write `{key}: {low}`.")
    if kind == "log_uniform" and low <= 0:
        raise ends.error(
            f"the log_uniform range of {key} starts at {low}, which has no logarithm. "
            "Start above 0, or use uniform."
        )


def draw(space: Mapping[str, Distribution], trials: int, seed: int) -> list[dict[str, Node]]:
    """The first points of Sobol's sequence, so that more trials keep the earlier ones.

    It is randomised by a digital shift, which keeps its evenness. SciPy's own scrambling draws
    from a stream that may change with its version, and a study must keep its trials.
    """
    from scipy.stats import qmc

    keys = sorted(space)
    points = qmc.Sobol(len(keys), scramble=False, bits=_BITS).random_base2(trials.bit_length())
    shifts = [int(digest([seed, key]), 16) % 2**_BITS for key in keys]
    shares = ((points[:trials] * 2**_BITS).astype(int) ^ shifts) / 2**_BITS
    return [
        {key: space[key].at(share) for key, share in zip(keys, row, strict=True)}
        for row in shares.tolist()
    ]
