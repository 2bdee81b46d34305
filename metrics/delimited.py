"""Split a text table, as people and spreadsheets save it, into a header and cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from disbench.metrics.columns import matching
from disbench.metrics.errors import InputError

DELIMITERS = (",", ";", "\t", "|", " ")
HEADER_WITHIN = 100
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    header: list[str]
    values: np.ndarray
    """[N, columns] of str, without padding."""
    lines: list[int]
    """The line of the file on which each row ends."""


def decode(data: bytes) -> str:
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # what Excel writes on Windows
    if "\0" in text:
        raise InputError("this is not a text table, a .npz, a .npy or a Parquet file")
    return text.replace("\ufeff", "").rstrip("\x1a")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not blank."""
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def _find_header(text: str, factors: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, and the place and cells of the row that names most of the factors.

    Titles above it name fewer, or are not as wide as the row below them.
    """
    best, found = (-1, False, -1), None
    for delimiter in DELIMITERS:
        rows = list(islice(_rows(text, delimiter), HEADER_WITHIN))
        for place, (_, cells) in enumerate(rows):
            if re.match(r"#\s", cells[0]):  # numpy's savetxt writes the header as a comment
                cells = [cells[0][1:].strip(), *cells[1:]]
            elif cells[0] == "#" and delimiter == " ":
                cells = cells[1:]
            below = len(rows[place + 1][1]) if place + 1 < len(rows) else len(cells)
            named = sum(bool(matching(factor, cells)) for factor in factors)
            fits = len(cells) > 1 and abs(below - len(cells)) <= 1
            rank = (named, fits, min(sum(map(bool, cells)), below - 1))
            if rank > best:
                best, found = rank, (delimiter, place, cells)
    if found is None:
        raise InputError("the file is empty")
    return found


def split_table(text: str, factors: Sequence[str]) -> Cells:
    """Cut `text` into cells, leaving out titles, comments, blank rows and blank columns."""
    delimiter, place, header = _find_header(text, factors)
    rows = [
        (line, cells)
        for line, cells in islice(_rows(text, delimiter), place + 1, None)
        # Files joined end to end repeat their header. A colour such as #ff0000 is no comment.
        if cells != header and not (cells[0].startswith("#") and len(cells) < len(header))
    ]
    if not rows:
        raise InputError("too few rows: there are none below the header")
    unheaded = all(len(cells) == len(header) + 1 and cells[-1] for _, cells in rows)
    if unheaded and header[-1] and len({cells[0] for _, cells in rows}) == len(rows):
        header = ["", *header]  # R gives its row names no heading

    width, needed = len(header), max(i for i, name in enumerate(["#", *header]) if name)
    for line, cells in rows:
        if len(cells) < needed or any(cells[width:]):
            hint = "; are there decimal commas without quotes?" * (
                delimiter == "," and len(cells) > width
            )
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {needed}{hint}"
            )
        cells[:] = cells[:width] + [""] * (width - len(cells))
    values = np.array([cells for _, cells in rows], dtype=object)
    for i, cell in enumerate(values[-1]):
        if _SUMMARY.fullmatch(cell) and cell not in values[:-1, i]:
            raise InputError(f"line {rows[-1][0]} is a {cell!r} row, not an example; delete it")
    kept = [i for i, name in enumerate(header) if name or values[:, i].any()]
    return Cells([header[i] for i in kept], values[:, kept], [line for line, _ in rows])
