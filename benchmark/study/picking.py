"""Choosing one of a study's data sets or regimes."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from disbench.base.errors import UsageError, listed
from disbench.base.text import fold
from disbench.datasets import DatasetSpec, Regime
from disbench.study.grid import Grid
from disbench.study.outline import Outline

S = TypeVar("S", bound=BaseModel)


def pick_data(outline: Outline, wanted: Any) -> DatasetSpec:
    points = [(name, grid, spec) for name, grid in outline.datasets for spec in grid]
    return _pick(outline, "dataset", points, wanted)


def pick_regime(outline: Outline, data: DatasetSpec, wanted: Any) -> Regime:
    info = data.info()
    points = [(name, grid, r.resolve(info)) for name, grid in outline.regimes for r in grid]
    return _pick(outline, "regime", points, wanted)


def _pick(outline: Outline, word: str, points: list[tuple[str, Grid[S], S]], wanted: Any) -> S:
    settings = dict(wanted) if isinstance(wanted, Mapping) else {"name": wanted}
    asked = settings.pop("name", None)
    settings = json.loads(json.dumps(settings, default=str))
    every, found = [], {}
    for name, grid, point in points:
        label, values = outline.labels.get(grid), point.model_dump(mode="json")
        names = {name, grid.kind.__name__, *([label.value] if label else [])}
        every.append(json.dumps({"name": name} | {key: values[key] for key in grid.values}))
        named = asked is None or fold(str(getattr(asked, "__name__", asked))) in map(fold, names)
        if named and settings.items() <= values.items():
            found[name, point.model_dump_json()] = point
    if len(found) != 1:
        raise UsageError(
            f"{word}={wanted!r} matches {len(found) or 'none'} of the study's entries, and must "
            f"match exactly one. They are: {listed(every)}."
        )
    return found.popitem()[1]
