"""A witness: what a user's code computes on fixed input, in a form that rounding does not alter."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from disbench.spec import digest

Witness = dict[str, list[float]]
"""Groups of numbers. Each is compared on the scale of its largest."""

TOLERANCE = 2e-5
_WIDTH, _LEAST = 256, 1e-6


def condensed(groups: Mapping[str, Any]) -> Witness:
    """The witness of some arrays. A long one is folded, so that every value still counts."""
    witness: Witness = {}
    for name, group in groups.items():
        values = np.asarray(group)
        key, values = f"{name} {values.shape}", values.ravel()
        if not (finite := np.isfinite(values)).all():
            witness[f"{key} finite"], values = _folded(finite), np.where(finite, values, 0)
        witness[key] = _folded(values)
    return witness


def _folded(values: np.ndarray) -> list[float]:
    rows, rest = divmod(len(values), _WIDTH)
    whole = values[rest:].reshape(rows, _WIDTH)
    sums = np.einsum("i,ij->j", np.random.RandomState(0).uniform(-1, 1, rows), whole)
    return [*map(float, values[:rest]), *(sums.tolist() if rows else ())]


def _step(values: list[float], tolerance: float) -> float:
    return tolerance * max([_LEAST, *map(abs, values)])


def agree(first: Witness, second: Witness, tolerance: float = TOLERANCE) -> bool:
    return first.keys() == second.keys() and all(
        np.allclose(values, second[name], rtol=0, atol=_step(values, tolerance))
        for name, values in first.items()
    )


def rounded_hash(witness: Witness) -> str:
    """Witnesses with one hash agree. Two that agree may still lie on either side of a step."""
    rounded = {}
    for name, values in witness.items():
        power = math.floor(math.log2(_step(values, TOLERANCE)))
        rounded[name] = [power, *(round(value / 2.0**power) for value in values)]
    return digest(rounded)
