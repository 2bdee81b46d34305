"""A table of published scores: a column for each metric, or the columns `metric` and `value`."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from disbench.base.cells import TextColumn
from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError, listed, nearest
from disbench.base.text import fold
from disbench.datasets import DATASETS, REGIMES
from disbench.metrics.registry import usual_name

Quote = tuple[str, str, str, str]
"""Its source, data set, regime and model."""

_ABOUT = ("source", "dataset", "regime", "model")
_BUILT_IN = ((), DATASETS, REGIMES, ())
_HEADINGS = {
    "source": ("source", "paper", "reference", "citation"),
    "dataset": ("dataset", "data"),
    "regime": ("regime",),
    "model": ("model", "method"),
    "metric": ("metric",),
    "value": ("value", "score", "mean"),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_SPREAD = re.compile(r" ?(±|\+/?-|\\pm).*")
_AT_MOST_ONE = (
    *("mig", "kim_mnih", "higgins", "dci", "sap", "irs", "modularity", "explicitness"),
    *("mcc", "med", "infomec"),
)
_DASHES = {"–": "", "—": ""}
logger = logging.getLogger("disbench")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt")


def read_published(
    path: Path, metrics: Mapping[str, list[str]], source: str | None, decimal: str | None
) -> dict[Quote, dict[str, float]]:
    """Each quote's values by score. `metrics` has each metric's scores, the headline first."""
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark is . or , and not '{decimal}'.")
    spellings = {fold(name): scores[0] for name, scores in metrics.items()}
    spellings |= {fold(s.replace(".", "")): s for scores in metrics.values() for s in scores}

    def score_named(text: str) -> str | None:
        bare = re.sub(r"[.↑↓()]", "", text)
        return spellings.get(fold(usual_name(bare))) or spellings.get(
            fold(bare).removesuffix("score")
        )

    def known(cells: list[str]) -> int:
        return sum(fold(cell) in _ROLES or bool(score_named(cell)) for cell in cells)

    columns = read_columns(path.read_bytes(), str(path), known, decimal=decimal)
    roles = _by_role(path, columns)
    if source and "source" in roles:
        raise UsageError(f"{path} has a column of sources, so it takes no --cite.")
    count = len(columns[0].cells)
    given = {"source": " ".join((source or "").split()), "regime": "unknown"}
    long = "metric" in roles or "value" in roles
    for role in [*_ABOUT, "metric", "value"] if long else _ABOUT:
        if role not in roles and not given.get(role):
            option = ", or give --cite" if role == "source" else ""
            raise UsageError(f"{path} has no column '{role}'. Add one{option}.")
        if role in roles and role != "value" and "" in roles[role].cells:
            raise roles[role].refuse("", "is blank")
    about = (roles[role].cells if role in roles else [given[role]] * count for role in _ABOUT)
    quotes = list(zip(*map(_evenly_spelled, about, _BUILT_IN), strict=True))

    if long:
        names = list(map(score_named, roles["metric"].cells))
        for cell in (c for c, name in zip(roles["metric"].cells, names, strict=True) if not name):
            hint = nearest(cell, metrics) or "`bench list metrics` has the names. "
            raise roles["metric"].refuse(
                cell, f"is not a known metric. {hint}Rename it, or drop its rows"
            )
        scored = [(roles["value"], names)]
    else:
        scored = [(c, [name] * count) for c in columns if (name := score_named(c.name))]
    used = [*roles.values(), *(column for column, _ in scored)]
    if ignored := [column.name or "(no heading)" for column in columns if column not in used]:
        logger.warning(
            f"these columns of {path} are not known scores, and are left out: {listed(ignored)}."
        )

    found: dict[Quote, dict[str, float]] = {}
    for column, names in scored:
        for row, value in _numbers(column).items():
            name, own = str(names[row]), found.setdefault(quotes[row], {})
            place = column.take([row])
            if value > 1 and name.startswith(_AT_MOST_ONE):
                raise place.refuse(
                    place.cells[0], f"is over 1, which {name} cannot be. Divide percentages by 100"
                )
            if own.setdefault(name, value) != value:
                raise place.refuse(
                    place.cells[0],
                    f"is a second {name} of {quotes[row][3]} on {quotes[row][1]}. Put what tells "
                    "them apart in the model's name, or give one mean",
                )
    if not found:
        raise UsageError(
            f"{path} has no scores. It needs columns that are named after metrics, such as mig, or "
            "the columns metric and value."
        )
    return found


def _by_role(path: Path, columns: list[TextColumn]) -> dict[str, TextColumn]:
    roles: dict[str, TextColumn] = {}
    for column in columns:
        role = _ROLES.get(fold(column.name))
        if role and (first := roles.setdefault(role, column)) is not column:
            raise UsageError(
                f"{path}: both '{first.name}' and '{column.name}' could be the {role}. Rename one."
            )
    return roles


def _evenly_spelled(cells: Sequence[str], built_in: Iterable[str]) -> list[str]:
    """A name in any letter case takes our spelling, or else its first."""
    spellings = {fold(name): name for name in built_in}
    return [spellings.setdefault(fold(cell).rstrip("."), cell) for cell in cells]


def _numbers(column: TextColumn) -> dict[int, float]:
    """By row, without those that have no value."""
    cells = [_SPREAD.sub("", _DASHES.get(cell, cell)) for cell in column.cells]
    if any(map(_SPREAD.search, column.cells)):
        logger.warning(f"in the column '{column.name}', what follows ± is left out.")
    column = replace(column, cells=cells)
    rows = [row for row, missing in enumerate(column.missing()) if not missing]
    return dict(zip(rows, column.take(rows).numbers().tolist(), strict=True)) if rows else {}
