"""The one reader of text tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from disbench.base.cells import TextColumn, is_number, tidy
from disbench.base.errors import UsageError
from disbench.base.text import decode

DELIMITERS = ",;\t| "
HEADER_WITHIN = 100
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)

Recogniser = Callable[[list[str]], int]
"""How many of a row's cells the caller knows."""


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without the blank cells at its end."""
        return max(k for k, cell in enumerate(self.cells, 1) if cell)


def read_columns(
    data: bytes,
    source: str,
    headings: Recogniser,
    keys: Recogniser | None = None,
    decimal: str | None = None,
    by_position: bool = False,
) -> list[TextColumn]:
    """A table's columns, without titles, comments, blank rows and blank columns.

    The header is the row with the most `headings`. In a table whose rows each hold one of the
    caller's `keys`, it comes before the first key, and rows may end early. `source` names the file
    in messages. With `by_position`, a table of numbers needs no header: its columns are 0, 1, ...
    """
    try:
        text = decode(data).replace("\ufeff", "").rstrip("\x1a")
        if "\0" in text:
            raise UsageError(": this is not a text table. If it should be, save it as UTF-8")
        delimiter, place = _find_header(text, headings, keys)
        found = list(_rows(text, delimiter))
        top, *below = found[place:]
        if by_position and _is_numbers(top.cells) and all(map(is_number, top.cells[: top.width])):
            first = next(
                k
                for k, row in enumerate(found)
                if _is_numbers(row.cells) and row.width == top.width
            )
            top, below = _Row(0, list(map(str, range(top.width)))), found[first:]
        header, rows = _body(top, below, delimiter, keys)
    except UsageError as error:
        raise UsageError(f"{source}{error}.") from None
    lines, usual = [row.line for row in rows], _usual_marks(rows, delimiter)
    columns = zip(header, zip(*(row.cells for row in rows), strict=True), strict=True)
    return [
        TextColumn(name, cells, source, lines, decimal, usual)
        for name, cells in columns
        if name or any(cells)
    ]


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """The rows that hold anything, with their cells' spacing tidied."""
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = list(map(tidy, row))
            if any(cells):
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise UsageError(f", line {reader.line_num}: {error}. Close the open quote") from None


def _names(row: _Row, delimiter: str) -> list[str]:
    """A row's cells as headings. numpy's savetxt writes them as a comment."""
    first, *rest = row.cells
    return rest if (first, delimiter) == ("#", " ") else [first.removeprefix("# "), *rest]


def _find_header(text: str, headings: Recogniser, keys: Recogniser | None) -> tuple[str, int]:
    """The delimiter, and the header's place among the rows. Titles above it are narrower."""
    best: dict[tuple[str, int], tuple[int, ...]] = {}
    for delimiter in DELIMITERS:
        rows = list(islice(_rows(text, delimiter), HEADER_WITHIN))
        keyed = [place for place, row in enumerate(rows) if keys and keys(row.cells)]
        sizes = [len(row.cells) for row in rows + rows[-1:]]
        ranks: list[tuple[int, ...]] = []
        for place, row in enumerate(rows[: keyed[0] + 1] if keyed else rows):
            names, below = _names(row, delimiter), sizes[place + 1]
            if keyed:
                # The rows between are left to be reported, so that a row of units, or one with a
                # misspelt key, is never taken for the header.
                wide, named = row.width >= rows[keyed[0]].width, bool(headings(names))
                ranks.append(
                    (place < keyed[0], wide, wide and named, place if named or not wide else 0)
                )
            else:
                fits = len(names) > 1 and abs(below - len(names)) <= 1 and below > 1
                ranks.append((headings(names), fits, min(sum(map(bool, names)), below - 1)))
        if ranks:
            place = ranks.index(rank := max(ranks))
            # Decimal commas split the rows too, but not the header, so they explain one row less.
            explained = 0 if keyed or not rank[1] else sizes[place + 1 :].count(sizes[place + 1])
            best[delimiter, place] = (len(keyed), *rank[:2], explained, *rank[2:])
    if not best:
        raise UsageError(": the file is empty")
    return max(best, key=best.__getitem__)


def _body(
    top: _Row, below: list[_Row], delimiter: str, keys: Recogniser | None
) -> tuple[list[str], list[_Row]]:
    """The header, and the rows of examples at its width."""
    header = _names(top, delimiter)
    if _is_numbers(header) or (keys and keys(top.cells)):
        raise UsageError(f", line {top.line}: no header comes before this row. Add a line of names")

    def is_comment(cells: list[str]) -> bool:
        """A colour such as #ff0000 is none."""
        return cells[0][:1] == "#" and (not keys(cells) if keys else len(cells) < len(header))

    # Files joined end to end repeat their header, but 0,1,2 may be an example too.
    repeated = None if all(map(is_number, header)) else top.cells
    rows = [row for row in below if row.cells != repeated and not is_comment(row.cells)]
    if not rows:
        raise UsageError(": too few rows: there are none below the header")
    if not keys and any(row.cells == repeated for row in below) and _fits_in(top, rows):
        raise UsageError(
            f", line {top.line}: this row comes again below, so it looks like data, and the file "
            "seems to have no header. Add a line of names. If it is the header, delete its "
            "repeats"
        )
    unheaded = all(row.width == len(header) + 1 for row in rows)
    if unheaded and header[-1] and len({row.cells[0] for row in rows}) == len(rows):
        header = ["", *header]  # R gives its row names no heading

    width, needed = len(header), _Row(0, ["#", *header]).width - 1
    for line, cells in rows:
        if any(cells[width:]) or (len(cells) < needed and not keys):
            hint = f". Quote values that hold '{delimiter}'" if len(cells) > width else ""
            raise UsageError(f", line {line}: {len(cells)} cells under a header of {needed}{hint}")
        cells[:] = cells[:width] + [""] * (width - len(cells))
    for k, cell in enumerate(rows[-1].cells):
        if not keys and _SUMMARY.fullmatch(cell) and all(r.cells[k] != cell for r in rows[:-1]):
            raise UsageError(
                f", line {rows[-1].line}: the row marked '{cell}' looks like a summary, and not "
                "an example. Delete the row"
            )
    return header, rows


def _fits_in(top: _Row, rows: list[_Row]) -> bool:
    """Whether each cell of a row could be a value of its column: a number, or one of few words."""
    columns = zip(top.cells, zip(*(row.cells for row in rows), strict=False), strict=False)
    return all(
        is_number(cell) or not (any(map(is_number, cells)) or len(set(cells)) == len(cells))
        for cell, cells in columns
    )


def _is_numbers(header: list[str]) -> bool:
    """Whether a row is an example's. Headings may be whole numbers, as pandas and R count them."""
    names = [name for name in header if name]
    numbers = [name for name in names if is_number(name)]
    if not all(map(str.isdecimal, numbers)):
        return True
    counts = ([str(k) for k in range(start, start + len(names))] for start in (0, 1))
    return numbers == names and names not in counts


def _usual_marks(rows: list[_Row], delimiter: str) -> set[str]:
    """The mark in 1.250 or 1,250 is decimal if the table's other numbers agree that it is."""
    certain = {
        mark
        for mark, other in (".,", ",.")
        if any(
            mark in cell and is_number(cell, mark) and not is_number(cell, other)
            for row in rows
            for cell in row.cells
        )
    }
    usual = certain if len(certain) == 1 else set()
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    return usual | {"."} if delimiter == "," or (not certain and delimiter != ";") else usual
