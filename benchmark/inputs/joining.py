"""Pair the rows of codes with the rows of factors that were kept apart."""

from collections.abc import Collection, Sequence
from itertools import product
from typing import Any

from disbench.base.contents import is_index, is_text, values
from disbench.base.errors import UsageError, listed, plural
from disbench.base.text import fold
from disbench.datasets.arrays import NO_PICKLE
from disbench.inputs.columns import Column, InputTable

_BY_POSITION = "Correct the ids, or delete them to pair the rows by position"


class _Key:
    """A column of text or whole numbers, which might say what each row is."""

    def __init__(self, column: Column) -> None:
        self.name, self.text = column.name, is_text(column)
        self.title = self.name or "the index"
        self.cells = [str(value).removesuffix(".0") for value in values(column)]
        self.distinct = set(self.cells) - {""}
        # What pandas and R save unasked.
        self.unasked = not self.name or fold(self.name).startswith(
            ("unnamed", "index", "level0", "...")
        )
        # A few repeats make an id a faulty one, and must not make it an ordinary column.
        share = 0.5 if self.text else 0.9
        self.is_id = is_index(column) or len(self.distinct) > max(2, share * len(self.cells))

    @property
    def only_counts(self) -> bool:
        counts = (list(map(str, range(first, first + len(self.cells)))) for first in (0, 1))
        return self.unasked and self.cells in counts


def paired(
    ours: Sequence[Column],
    theirs: Sequence[Column],
    scored: Collection[str],
    notes: list[str],
    unread: Sequence[Sequence[str]] = ((), ()),
) -> tuple[list[int] | None, str | None]:
    """For each row of the codes its row of the other table, and that table's id that says so.

    The arguments are the columns of each that could be ids, and the names of those that the user
    asked to score. None means by position, which two unlike ids never allow. `unread` names the
    vectors of each that cannot be read.
    """
    sides = list(map(_Key, ours)), list(map(_Key, theirs))
    pairs = list(product(*sides))
    # Numbers may only count the rows of each file, so text goes first.
    pairs.sort(key=lambda p: (not p[0].text, -len(p[0].distinct & p[1].distinct), not _alike(*p)))
    for a, b in pairs:
        related = (a.text and a.distinct & b.distinct) or (_alike(a, b) and not a.unasked)
        if related and (a.is_id or b.is_id):
            notes.append(f"paired the rows by {a.name or 'their index'}")
            return _rows(a, b), b.name
    for a, b in pairs:
        comparable = _alike(a, b) or (a.is_id and b.is_id) or (a.text and len(a.distinct) > 2)
        if comparable and a.cells != b.cells and sorted(a.cells) == sorted(b.cells):
            raise UsageError(
                f"{a.title} of the codes is {b.title} of the factors in a different order. Give "
                "both an id column called id to pair the rows by it, or delete one of the two to "
                "pair them by position"
            )
    ids = [
        pair
        for pair in pairs
        if (_alike(*pair) and pair[0].text)
        or all(key.is_id and not key.only_counts and key.name not in scored for key in pair)
    ]
    agreed = any(a.is_id and a.cells == b.cells for a, b in ids)
    if not agreed and (unlike := [(a, b) for a, b in ids if a.cells != b.cells]):
        a, b = unlike[0]
        raise UsageError(
            f"the codes and the factors have ids that do not match: {a.title} has "
            f"{listed(a.cells, 3)}, and {b.title} has {listed(b.cells, 3)}. {_BY_POSITION}"
        )
    if not ids:
        _by_position(sides, unread, scored, notes)
    return None, None


def _by_position(
    sides: Sequence[Sequence[_Key]],
    unread: Sequence[Sequence[str]],
    scored: Collection[str],
    notes: list[str],
) -> None:
    """Say which id goes unused, or refuse if the other file may have one too."""
    ours, theirs = (
        [
            k.title
            for k in side
            if k.is_id and not k.only_counts and (k.text or k.name not in scored)
        ]
        for side in sides
    )
    if (ours or unread[0]) and (theirs or unread[1]) and (hidden := [*unread[0], *unread[1]]):
        raise UsageError(
            f"{hidden[0]} may hold the rows' ids, but it {NO_PICKLE}. Save it as "
            "numpy.asarray(ids, dtype=str), or delete it to pair the rows by position"
        )
    if ours or theirs:
        notes.append(
            "paired the rows by position, since only one of the two files has ids: "
            f"{(ours or theirs)[0]} of the {'codes' if ours else 'factors'}"
        )


def _alike(ours: _Key, theirs: _Key) -> bool:
    return fold(ours.name) == fold(theirs.name)


def _rows(ours: _Key, theirs: _Key) -> list[int] | None:
    wanted, known = ours.cells, theirs.cells
    if wanted == known:
        return None
    # A sheet may hold one row to spare without an id, such as a row of units.
    for key, whose, spare in ((ours, "codes", 0), (theirs, "factors", 1)):
        if (blank := key.cells.count("")) > spare:
            raise UsageError(
                f"{key.title} is blank in {plural(blank, 'row')} of the {whose}. {_BY_POSITION}"
            )
    places = {cell: row for row, cell in enumerate(known)}
    if len(places) < len(known):
        twice = next(cell for row, cell in enumerate(known) if places[cell] != row)
        raise UsageError(
            f"the factors have several rows for {theirs.name or 'id'} {twice}; keep one"
        )
    if strays := [cell for cell in wanted if cell not in places]:
        raise UsageError(
            f"the factors have no row for {ours.name or 'id'} {listed(strays, 3)}; theirs are "
            f"{listed(known, 3)}. {_BY_POSITION}"
        )
    return [places[cell] for cell in wanted]


def take(data: Any, rows: list[int]) -> Any:
    """Those rows of an array or a table."""
    if isinstance(data, InputTable):
        return InputTable([column.take(rows) for column in data.columns])
    return data[rows]
