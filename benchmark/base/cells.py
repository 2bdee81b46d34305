"""A column of text as numbers or as labels, without guessing where it matters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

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
_DRESSED = re.compile(r"([-+−$€£'\[]|[\w.]*\()* ?\d")  # such as $5, 1st or tensor(3)
_DIGITS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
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
        return self._spread(self._read(numerals))

    def factor(
        self, categorical: bool = False, order_only: bool = False
    ) -> tuple[np.ndarray, list[str]]:
        """[N] floats, or else strings, and notes on how they were read. No cell may be missing.

        Numbers may share a unit, and true and false are 1 and 0. With `order_only`, numbers that
        can be read in two ways pass if both give one order.
        """
        numerals, units = self._split()
        words = [cell for cell in dict.fromkeys(self.cells) if cell not in numerals]
        if not words and len(set(units.values())) <= 1:
            values, notes = self._spread(self._read(numerals, order_only)), []
        else:
            plain = [cell for cell in numerals if not units[cell] and cell.lower() not in _TRUTH]
            odd = [*words, *filter(units.get, units)][0]
            values = self._labels()
            notes = [] if categorical else self._doubts(plain, odd, order_only)
        spellings: dict[object, str] = {}
        for cell, value in dict(zip(self.cells, values.tolist(), strict=True)).items():
            other = spellings.setdefault(value, cell)
            if other != cell and (categorical or isinstance(value, str)):
                notes.append(f"in {self.name}, '{other}' and '{cell}' were taken as one class")
                break
        return values, notes + (typos(self.name, values) if values.dtype.kind == "U" else [])

    def _doubts(self, plain: list[str], odd: str, order_only: bool) -> list[str]:
        """Labels may be numbers gone wrong. In an array, text is no accident of the format."""
        dressed = all(_DRESSED.match(cell) for cell in set(self.cells))
        if self.lines is not None and (plain or (dressed and not order_only)):
            problem = (
                f"number, though '{plain[0]}' is" if plain else "plain number, yet looks numeric"
            )
            raise self.refuse(
                odd, f"is not a {problem}. If these are labels, list the factor as categorical"
            )
        note = f"{self.name} holds text such as '{odd}', so it is taken to have no order"
        return [note] if plain or dressed else []

    def missing(self, categorical: bool = False, marker: float | str | None = None) -> np.ndarray:
        """[N]: which cells hold no value. `-` and `?` may be classes of a `categorical` factor."""
        blanks = {cell for cell in set(self.cells) if cell.casefold() in MISSING}
        if categorical or "+" in self.cells:
            blanks = {cell for cell in blanks if len(cell) != 1}
        return self._spread({c: c in blanks for c in set(self.cells)}) | self.marked(marker)

    def marked(self, marker: float | str | None) -> np.ndarray:
        """[N]: which cells spell the marker: a word in any case, or a number in any notation."""
        if marker is None:
            return np.zeros(len(self.cells), bool)
        numerals, units = self._split()
        one_unit = len(set(units.values()) - {""}) <= 1
        found = {cell: _class_of(cell) == _class_of(tidy(str(marker))) for cell in set(self.cells)}
        for cell, numeral in numerals.items():
            if cell.lower() not in _TRUTH and (one_unit or not units[cell]):
                readings = [_value(numeral, m) for m in self.decimal or ".," if _fits(numeral, m)]
                hits = is_marker(np.array(readings), marker)
                if hits.any() and not hits.all():  # 9.999 is 9999 only if the column says so
                    hits = is_marker(np.array([self._read(numerals)[cell]]), marker)
                found[cell] |= bool(hits.any())
        return self._spread(found)

    def take(self, rows: Iterable[int]) -> "TextColumn":
        rows = list(rows)
        lines = self.lines and [self.lines[row] for row in rows]
        return replace(self, cells=[self.cells[row] for row in rows], lines=lines)

    def _labels(self) -> np.ndarray:
        """[N] strings. Those that differ only in letter case take their commonest spelling."""
        counts = Counter(self.cells)
        classes = {cell: _class_of(cell) for cell in counts}
        usual = {classes[cell]: cell for cell in sorted(counts, key=lambda c: (counts[c], c))}
        return np.array([usual[classes[cell]] for cell in self.cells])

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

    def _spread(self, by_cell: Mapping[str, object]) -> np.ndarray:
        return np.array([by_cell[cell] for cell in self.cells])

    def _read(self, numerals: dict[str, str], order_only: bool = False) -> dict[str, float]:
        """Each cell's number. One decimal mark must fit the whole column."""
        readings, misfits = {}, []
        for mark in self.decimal or ".,":
            if misfit := next((c for c, n in numerals.items() if not _fits(n, mark)), None):
                misfits.append(misfit)
                continue
            readings[mark] = np.array([_value(n, mark) for n in numerals.values()])
        fix = "Write numbers like 1234 or 1.2340"
        fix += "" if order_only else ", or give bench score --decimal . or ,"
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
        return dict(zip(numerals, numbers.tolist(), strict=True))


def typos(name: str, labels: np.ndarray) -> list[str]:
    """A note on the first two classes that differ only in case, spacing or punctuation."""
    alike: dict[str, str] = {}
    for label in dict.fromkeys(labels.tolist()):
        other = alike.setdefault(fold(label).strip(".,;:!") or label, label)
        if other != label and len(label) > 1:
            return [f"in {name}, '{other}' and '{label}' are two classes. A typo?"]
    return []


def texts(values: np.ndarray) -> list[str]:
    """An array's strings, which HDF5 gives as bytes. None is blank."""
    cells = ("" if cell is None else cell for cell in values.ravel().tolist())
    return [(c.decode(errors="replace") if isinstance(c, bytes) else str(c)).strip() for c in cells]


def text_column(name: str, values: np.ndarray, source: str = "") -> TextColumn:
    return TextColumn(name, list(map(tidy, texts(values))), source)


def is_marker(numbers: np.ndarray, marker: float | str | None) -> np.ndarray:
    """[N]: which numbers are the marker, which may have been rounded to 32 or 16 bits."""
    try:
        value = float(str(marker).translate(_PLAIN))
    except ValueError:
        return np.zeros(len(numbers), bool)
    with np.errstate(over="ignore"):
        if numbers.dtype != np.float64 or (value % 1 == 0 and abs(value) < 2**53):
            return numbers == value  # at the array's own precision
        return numbers.astype(np.float32) == np.float32(value)


def _class_of(cell: str) -> str:
    """Single letters keep their case: in a set of characters, "a" and "A" are two classes."""
    return cell.casefold() if len(cell) > 1 else cell


def tidy(cell: str) -> str:
    """Without padding, with single spaces, and with accents in one encoding."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _value(numeral: str, mark: str) -> float:
    return float(numeral.translate(_DIGITS[mark]))


def _fits(numeral: str, mark: str) -> bool:
    return bool(_NUMERAL[mark].fullmatch(numeral))


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether a cell is a plain number, with one of `marks` as its decimal mark."""
    match = _QUANTITY.fullmatch(cell.translate(_PLAIN))
    return bool(match and not match[2] and any(_fits(match[1], mark) for mark in marks))
