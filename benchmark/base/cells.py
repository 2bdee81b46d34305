"""A column of text as numbers or as labels, without guessing where it matters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from disbench.base.errors import UsageError
from disbench.base.text import fold

MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"}
_TRUTH = {"false": "0", "true": "1"}
_QUANTITY = re.compile(r"([-+]?[.,]?\d[\d.,' ]*?(?:[eE][-+]?\d+)?) ?([^\d.,]*)")
_NUMERAL = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{other}' ]\d{{3}})+|\d*)([{mark}]\d*)?([eE].+)?")
    for mark, other in (".,", ",.")
}
_PLAIN = str.maketrans("−’", "-'")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Cells [N], and what their table says on how to read them."""

    name: str
    cells: Sequence[str]
    source: str = ""
    """The file, for messages."""
    lines: Sequence[int] | None = None
    decimal: str | None = None
    """The decimal mark, if the user gave it."""
    usual_marks: Collection[str] = "."
    """The marks that are decimal even where they could separate thousands, as in 1.250."""

    def numbers(self) -> np.ndarray:
        """[N] floats. Anything but a plain number is refused."""
        numerals, units = self._split()
        for cell in dict.fromkeys(self.cells):
            if cell not in numerals or units[cell]:
                raise self.refuse(cell, "is not a number")
        return self._read(numerals, order_only=False)

    def factor(
        self, categorical: bool = False, order_only: bool = False
    ) -> tuple[np.ndarray, list[str]]:
        """[N] floats, or else strings, and notes on how they were read.

        Numbers may share a unit, and true and false are 1 and 0. Only a `categorical` factor may
        mix numbers with words, or have `-` or `?` as a class. With `order_only`, numbers that can
        be read in two ways pass if both give one order.
        """
        numerals, units = self._split()
        words = [cell for cell in dict.fromkeys(self.cells) if cell not in numerals]
        if (blank := self.missing(categorical)).any():
            raise self.refuse(self.cells[int(blank.argmax())], "")
        if not words and len(set(units.values())) == 1:
            values = self._read(numerals, order_only)
        else:
            plain = [cell for cell in numerals if not units[cell] and cell.lower() not in _TRUTH]
            if plain and not categorical:
                raise self.refuse(
                    [*words, *filter(units.get, units)][0],
                    f"is not a number, though '{plain[0]}' is. If these are labels, list the "
                    "factor as categorical",
                )
            values = self.labels()
        spellings: dict[object, str] = {}
        for cell, value in dict(zip(self.cells, values.tolist(), strict=True)).items():
            other = spellings.setdefault(value, cell)
            if other != cell and (categorical or isinstance(value, str)):
                return values, [f"in {self.name}, '{other}' and '{cell}' were taken as one class"]
        alike: dict[str, str] = {}
        for label in dict.fromkeys(values.tolist() if values.dtype.kind == "U" else ()):
            other = alike.setdefault(fold(label).strip(".,;:!") or label, label)
            if other != label and len(label) > 1:
                return values, [f"in {self.name}, '{other}' and '{label}' are two classes. A typo?"]
        return values, []

    def missing(self, categorical: bool = False) -> np.ndarray:
        """[N]: which cells hold no value."""
        cells = {cell for cell in set(self.cells) if cell.casefold() in MISSING}
        cells = {cell for cell in cells if not (categorical and len(cell) == 1)}
        return np.array([cell in cells for cell in self.cells], bool)

    def rows(self, keep: np.ndarray) -> "TextColumn":
        """The cells in the mask `keep` [N]."""
        if keep.all():
            return self
        lines = None if self.lines is None else list(compress(self.lines, keep))
        return replace(self, cells=list(compress(self.cells, keep)), lines=lines)

    def labels(self) -> np.ndarray:
        """[N] strings. Those that differ only in letter case take their commonest spelling."""
        counts = Counter(self.cells)
        # Single letters keep their case: in a set of characters, "a" and "A" are two classes.
        classes = {cell: cell.casefold() if len(cell) > 1 else cell for cell in counts}
        usual = {classes[cell]: cell for cell in sorted(counts, key=lambda c: (counts[c], c))}
        return np.array([usual[classes[cell]] for cell in self.cells])

    def looks_numeric(self) -> bool:
        """Whether every cell is a number in some dress, such as $5, 1st or tensor(3)."""
        return all(re.match(r"([-+−$€£'\[]|[\w.]*\()* ?\d", cell) for cell in set(self.cells))

    def refuse(self, cell: str, problem: str) -> UsageError:
        """The error about the first such cell."""
        if cell.casefold() in MISSING:
            problem = "is a missing value. Fill it in, or remove that row"
        elif cell.casefold().lstrip("+-−") in ("inf", "infinity"):
            problem = "is infinite"
        row = list(self.cells).index(cell)
        place = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        where = ", ".join(filter(None, [self.source, place, f"column '{self.name}'"]))
        return UsageError(f"{where}: '{cell}' {problem}.")

    def _split(self) -> tuple[dict[str, str], dict[str, str]]:
        """The numeral and the unit of each distinct cell that is a quantity."""
        numerals, units = {}, {}
        for cell in dict.fromkeys(self.cells):
            if match := _QUANTITY.fullmatch(_TRUTH.get(cell.lower(), cell).translate(_PLAIN)):
                numerals[cell], units[cell] = match.groups()
        return numerals, units

    def _read(self, numerals: dict[str, str], order_only: bool) -> np.ndarray:
        """One decimal mark must fit the whole column."""
        readings, misfits = {}, []
        for mark in self.decimal or ".,":
            if misfit := next((c for c, n in numerals.items() if not _fits(n, mark)), None):
                misfits.append(misfit)
                continue
            table = str.maketrans(mark, ".", ".,' ".replace(mark, ""))
            readings[mark] = np.array([float(n.translate(table)) for n in numerals.values()])
        fix = "Write numbers like 1234 or 1.2340" if order_only else "Give --decimal . or ,"
        if not readings:
            cells = dict.fromkeys(misfits)
            clash = f"and '{misfits[0]}' have different decimal marks. Use one"
            raise self.refuse(misfits[-1], clash if len(cells) > 1 else "is not a number")
        numbers, *others = readings.values()
        if others and (differ := numbers != others[0]).any():
            cell = list(numerals)[differ.argmax()]
            mark = "," if any("," in numeral for numeral in numerals.values()) else "."
            ranks = [np.unique(each, return_inverse=True)[1] for each in readings.values()]
            if mark in self.usual_marks:
                numbers = readings[mark]
            elif not (order_only and np.array_equal(ranks[0], ranks[1])):
                raise self.refuse(cell, f"is ambiguous: '{mark}' may separate thousands. {fix}")
        if np.isinf(numbers).any():
            raise self.refuse(list(numerals)[np.isinf(numbers).argmax()], "is infinite")
        lookup = dict(zip(numerals, numbers.tolist(), strict=True))
        return np.array([lookup[cell] for cell in self.cells])


def tidy(cell: str) -> str:
    """Without padding, with single spaces, and with accents in one encoding."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _fits(numeral: str, mark: str) -> bool:
    return bool(_NUMERAL[mark].fullmatch(numeral))


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether a cell is a plain number, with one of `marks` as its decimal mark."""
    match = _QUANTITY.fullmatch(cell.translate(_PLAIN))
    return bool(match and not match[2] and any(_fits(match[1], mark) for mark in marks))
