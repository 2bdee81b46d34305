"""Pair the rows of codes with the rows of factors that were kept apart."""

from collections.abc import Sequence
from typing import Any

from disbench.base.errors import UsageError, listed
from disbench.base.text import fold
from disbench.inputs.columns import Column, InputTable, values
from disbench.inputs.roles import is_id, is_index, is_text


def paired(
    ours: Sequence[Column], theirs: Sequence[Column], notes: list[str]
) -> tuple[list[int] | None, str | None]:
    """For each row of the codes its row of the factors, and the factors' id that says so.

    The arguments are the columns of each that could be ids. None means by position.
    """
    pairs = [(a, b) for a in ours for b in theirs]
    # Numbers may only count the rows of each file, so text goes first.
    for a, b in sorted(pairs, key=lambda pair: not is_text(pair[0])):
        same_name = fold(a.name) == fold(b.name) and not _is_row_number(a)
        same_text = is_text(a) and is_id(a) and set(_cells(a)) <= set(_cells(b))
        if same_text or (same_name and (is_index(a) or is_id(a) or is_id(b))):
            notes.append(f"paired the rows by {a.name or 'their index'}")
            return _rows(a, b), b.name
    for a, b in pairs:
        if fold(a.name) != fold(b.name) and not (is_id(a) and is_id(b)):
            continue
        if _cells(a) != _cells(b) and sorted(_cells(a)) == sorted(_cells(b)):
            raise UsageError(
                f"{a.name or 'the index'} of the codes is {b.name or 'the index'} of the factors "
                "in a different order. Give both an id column called id to pair the rows by it, "
                "or delete one of the two to pair them by position"
            )
    if any(is_id(a) and is_id(b) and _cells(a) != _cells(b) for a, b in pairs):
        notes.append("paired the rows by position, although codes and factors have unlike ids")
    return None, None


def _cells(column: Column) -> list[str]:
    return [str(value).removesuffix(".0") for value in values(column)]


def _is_row_number(column: Column) -> bool:
    """What pandas and R save unasked."""
    return not column.name or fold(column.name).startswith(("unnamed", "index", "level0", "..."))


def _rows(ours: Column, theirs: Column) -> list[int] | None:
    wanted, known = _cells(ours), _cells(theirs)
    if wanted == known:
        return None
    places = {cell: row for row, cell in enumerate(known)}
    if len(places) < len(known):
        twice = next(cell for row, cell in enumerate(known) if places[cell] != row)
        raise UsageError(f"the factors have several rows for {theirs.name} {twice}; keep one")
    if strays := [cell for cell in wanted if cell not in places]:
        raise UsageError(
            f"the factors have no row for {ours.name} {listed(strays, 3)}; theirs are "
            f"{listed(known, 3)}. Correct the ids, or delete them to pair the rows by position"
        )
    return [places[cell] for cell in wanted]


def take(data: Any, rows: list[int]) -> Any:
    """Those rows of an array or a table."""
    if isinstance(data, InputTable):
        return InputTable([column.take(rows) for column in data.columns])
    return data[rows]
