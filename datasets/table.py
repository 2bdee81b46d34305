"""A CSV of factors, as people and spreadsheets save one."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from disbench.datasets.errors import DataError
from disbench.datasets.factors import ranks

_MISSING = {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"}
_NUMBER = re.compile(r"([-+]?[.,]?\d[\d.,' ]*?(?:[eE][-+]?\d+)?) ?([^\d.,]*)")
_GROUPED = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?")
_FILE_HEADING = re.compile(r"[# ]*((file|name|path|image|img|id)[_ ]?)+", re.IGNORECASE)
_SWAP_MARKS = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class Table:
    """The image of each row, and the other columns as text. `lines` are for messages."""

    images: list[str]
    columns: dict[str, list[str]]
    lines: list[int]
    delimiter: str


def read_table(path: Path, find_image: Callable[[str], str | None]) -> Table:
    """`find_image` gives the image that a cell names, if any. Those cells locate the table."""
    text = _decode(path.read_bytes())

    def naming_images(cells: list[str]) -> list[int]:
        return [k for k, cell in enumerate(cells) if find_image(cell)]

    delimiter = max(
        ",;\t|",
        key=lambda mark: sum(bool(naming_images(cells)) for _, cells in _rows(text[:20_000], mark)),
    )
    rows = _rows(text, delimiter)
    first = next((i for i, (_, cells) in enumerate(rows) if naming_images(cells)), None)
    if first is None:
        raise DataError(
            f"No row of {path} names an image in {path.parent}. One column must hold the images' "
            "file names, such as 0001.png.",
            "path",
        )
    file_column = naming_images(rows[first][1])[0]
    top = _header_position(rows, first, file_column)
    header = [] if top is None else [cell.lstrip("# ") for cell in rows[top][1]]
    numbered = any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in header)
    if top is None or len(header) <= file_column or numbered:
        raise DataError(
            f"{path}, line {rows[first][0]}: no header comes before this row. Add one that names "
            "the columns in words, such as file,shape,size.",
            "path",
        )
    body = [
        (line, cells)
        for line, cells in rows[top + 1 :]
        if cells != rows[top][1] and (naming_images(cells) or not cells[0].startswith("#"))
    ]

    images: dict[str, int] = {}
    for line, cells in body:
        if len(cells) > len(header):
            raise DataError(
                f"{path}, line {line}: {len(cells)} values under a header of {len(header)}. Name "
                f"every column, and quote values that contain '{delimiter}'.",
                "path",
            )
        cells += [""] * (len(header) - len(cells))
        image = find_image(cells[file_column])
        if image is None:
            raise DataError(
                f"{path}, line {line}: '{cells[file_column]}' does not name one image in "
                f"{path.parent}. Correct the name or delete the line.",
                "path",
            )
        if image in images:
            raise DataError(
                f"{path}, line {line}: {image} is also on line {images[image]}. Delete one.", "path"
            )
        images[image] = line

    columns = {}
    for k, name in enumerate(header):
        values = [cells[k] for _, cells in body]
        unnamed = not name or name.startswith("Unnamed: ")
        row_labels = unnamed and k < file_column and len(set(values)) == len(values)
        if k == file_column or row_labels or (unnamed and not any(values)):
            continue
        if not name or name in columns:
            raise DataError(
                f"{path}: column {k + 1} needs a name of its own in the header.", "path"
            )
        columns[name] = values
    return Table(list(images), columns, list(images.values()), delimiter)


def _header_position(rows: list[tuple[int, list[str]]], first: int, file_column: int) -> int | None:
    """Which row is the header, given the first that names an image. Titles may come before it.

    Rows in between are left to be reported, so a first row with a misspelt file name, or a row
    of units, is never taken for the header.
    """
    wide = [i for i in range(first) if len(rows[i][1]) >= len(rows[first][1])]
    named = [i for i in wide if _FILE_HEADING.fullmatch(rows[i][1][file_column])]
    if named:
        return named[-1]
    return wide[0] if wide else (first - 1 if first else None)


def parse_column(cells: list[str], where: Callable[[int], str], delimiter: str = ",") -> np.ndarray:
    """Numbers if all cells are numbers, strings if none is. `where(row)` starts a message."""
    distinct = list(dict.fromkeys(cells))

    def refuse(cell: str, problem: str) -> DataError:
        return DataError(f"{where(cells.index(cell))}: '{cell}' {problem}", "path")

    for cell in distinct:
        if cell.lower() in _MISSING:
            raise refuse(cell, "is a missing value. Fill it in, or remove that image.")
    matches = {cell: _NUMBER.fullmatch(cell.replace("−", "-")) for cell in distinct}
    numerals = {cell: re.sub("[' ]", "", match[1]) for cell, match in matches.items() if match}
    units = {cell: match[2] for cell, match in matches.items() if match}
    if len(numerals) < len(distinct) or len(set(units.values())) > 1:
        plain = [cell for cell, unit in units.items() if not unit]
        if plain:
            odd = next(cell for cell in distinct if cell not in plain)
            raise refuse(odd, f"is not a number, though '{plain[0]}' is. Use numbers or words.")
        spellings: dict[str, str] = {}
        for cell in distinct:
            other = spellings.setdefault(cell.casefold(), cell)
            if other != cell and len(cell) > 1:  # Single letters may well be 'a' and 'A'.
                raise refuse(cell, f"differs from '{other}' only in case. Use one spelling.")
        return np.array(cells)

    # 1,250 is two numbers to two readers. Only the order matters, so refuse only if that differs.
    point = _numbers(list(numerals.values()))
    comma = _numbers([numeral.translate(_SWAP_MARKS) for numeral in numerals.values()])
    marked = next((cell for cell in distinct if set(cell) & set(".,")), distinct[0])
    in_doubt = delimiter == ";" or any("," in cell for cell in distinct)
    numbers = comma if point is None else point
    if numbers is None or (
        in_doubt and comma is not None and (ranks(numbers) != ranks(comma)).any()
    ):
        raise refuse(marked, "can be read as different numbers. Write them like 1234 or 1.2340.")
    lookup = dict(zip(distinct, numbers, strict=True))
    return np.array([lookup[cell] for cell in cells])


def _numbers(numerals: list[str]) -> np.ndarray | None:
    """Read with a decimal point and commas between thousands, if all can be."""
    if not all(_GROUPED.fullmatch(numeral) for numeral in numerals):
        return None
    return np.array([float(numeral.replace(",", "")) for numeral in numerals])


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """(line number, trimmed cells) of the rows that hold anything."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows
