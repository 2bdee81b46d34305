"""Read a text table's cells as numbers and labels, without guessing where it matters."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import product

import numpy as np

from disbench.metrics.columns import MISSING
from disbench.metrics.delimited import Cells
from disbench.metrics.errors import InputError

_TRUTH = {"false": 0.0, "true": 1.0}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MARKED = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+−]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'’ ]\d{{3}})+([{decimal}]\d*)?")
    for decimal, other in ((".", ","), (",", "."))
}


def _place(table: Cells, row: int, column: int) -> str:
    name = table.header[column] or f"number {column + 1}"
    return f"line {table.lines[row]}, column {name}: {table.values[row, column]!r}"


def _decimal_marks(table: Cells, columns: Sequence[int]) -> dict[int, str]:
    """Each column's decimal mark. In 1,234 or 1.234 it may separate thousands instead."""
    first: dict[int, dict[str, str]] = {column: {} for column in columns}  # mark -> where
    certain = set()
    for column, mark in product(columns, ".,"):
        for row, cell in enumerate(table.values[:, column]):
            if mark in cell and _MARKED.fullmatch(cell):
                first[column].setdefault(mark, _place(table, row, column))
                if not _THOUSANDS.fullmatch(cell):
                    certain.add((column, mark))
                    break
    fix = "Say which is the decimal mark with --decimal . or --decimal ,"
    # A doubtful column follows the others if they agree; points are the default.
    usual = {mark for _, mark in certain} or {"."}
    for column, found in first.items():
        if len(found) > 1:
            raise InputError(f"a column has commas ({found[',']}) and points ({found['.']}). {fix}")
        for mark, place in found.items():
            if (column, mark) not in certain and usual != {mark}:
                raise InputError(f"{place} is ambiguous: '{mark}' may separate thousands. {fix}")
    return {column: next(iter(found), ".") for column, found in first.items()}


def _number(cell: str, decimal: str) -> float:
    """NaN for anything but a plainly written number."""
    other = "," if decimal == "." else "."
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if _GROUPED[decimal].fullmatch(cell):
        cell = re.sub(f"[{other}'’ ]", "", cell)
    if other in cell:
        return np.nan
    cell = cell.replace(",", ".")
    return float(cell) if _NUMBER.fullmatch(cell) else _TRUTH.get(cell.casefold(), np.nan)


class CellReader:
    """Converts the given columns of one table."""

    def __init__(self, table: Cells, columns: Sequence[int], decimal: str | None) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', got {decimal!r}")
        self.table = table
        self.marks = dict.fromkeys(columns, decimal) if decimal else _decimal_marks(table, columns)

    def _parsed(self, column: int) -> np.ndarray:
        """[N] floats, NaN where there is text. Missing and infinite values are refused."""
        cells = self.table.values[:, column]
        numbers = np.array([_number(cell, self.marks[column]) for cell in cells])
        for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
            if cells[row].casefold() in MISSING:
                raise InputError(f"{_place(self.table, row, column)} is missing (blank or NaN)")
            if np.isinf(numbers[row]) or cells[row].casefold().lstrip("+-") in ("inf", "infinity"):
                raise InputError(f"{_place(self.table, row, column)} is infinite")
        return numbers

    def numbers(self, column: int) -> np.ndarray:
        """A column of latents or log-variances [N]."""
        numbers = self._parsed(column)
        if (text := np.isnan(numbers)).any():
            hint = ". If the column is no latent, add it to --factors or --ignore" * bool(
                text.all()
            )
            raise InputError(
                f"{_place(self.table, int(text.argmax()), column)} is not a number{hint}"
            )
        return numbers

    def factor(self, column: int, categorical: bool) -> tuple[np.ndarray, list[str]]:
        """A factor [N] as numbers or as text labels, and notes on how it was read."""
        numbers, cells = self._parsed(column), self.table.values[:, column]
        text = np.isnan(numbers)
        if not text.any():
            return numbers, []
        # "12%" or "3 px" as labels would lose their order without a word.
        numeric = not text.all() or all(re.match(r"[-+−$€£(']*\s?\d", cell) for cell in set(cells))
        if numeric and not categorical:
            raise InputError(
                f"{_place(self.table, int(text.argmax()), column)} is not a plain number, in a "
                "column that looks numeric. If its values are labels, add it to --categorical"
            )
        # Single letters keep their case: in a set of characters, "a" and "A" are two classes.
        spelling = {
            cell: " ".join(unicodedata.normalize("NFKC", cell).split()) for cell in set(cells)
        }
        labels = {cell: s.casefold() if len(s) > 1 else s for cell, s in spelling.items()}
        notes = []
        if len(set(labels.values())) < len(labels):
            notes.append(
                f"labels of {self.table.header[column]} that differ only in letter case or "
                "spacing were taken as one"
            )
        return np.array([labels[cell] for cell in cells], dtype=object), notes
