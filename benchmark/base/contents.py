"""What a table's column holds: words, whole numbers, or the names of its rows."""

import re
from collections.abc import Sequence
from typing import Any

from disbench.base.cells import MISSING, TextColumn
from disbench.base.factors import Column
from disbench.base.text import fold

_INDEX = re.compile(
    r"|unnamed:\d+(\.\d+)?|indexlevel\d+|\.\.\.1|index|idx|id|row(id|number)?|level0|#|no\.?"
)
_FRACTION = re.compile(r"\W*\d*[.,]\d*[1-9]|\W*\d+[eE]-")
_NUMERIC = re.compile(
    r"(?!.*\.[a-z]{3,4}$)\W*\d[\d.,'’ ]*(e[-+−]?\d+)?\D*|[-+]?inf(inity)?|true|false|#[a-z/0]+[!?]"
)


def values(column: Column) -> Sequence[Any]:
    if isinstance(column, TextColumn):
        return column.cells
    return column.array if hasattr(column, "array") else column


def is_discrete(column: Column) -> bool:
    """Whether a column holds only text or whole numbers."""
    return not any(_FRACTION.match(str(cell)) for cell in values(column)) or is_text(column)


def is_index(column: Column) -> bool:
    """Real numbers under a blank name are a latent whose name was lost."""
    return bool(_INDEX.fullmatch(fold(column.name))) and is_discrete(column)


def is_id(column: Column) -> bool:
    cells = values(column)
    return is_discrete(column) and 2 < len(set(map(str, cells))) == len(cells)


def is_text(column: Column) -> bool:
    """Whether a column holds mostly words, such as remarks, file names or hexadecimal ids."""
    words = {cell.casefold() for cell in values(column)[:1000] if isinstance(cell, str)} - MISSING
    return 2 * sum(bool(_NUMERIC.fullmatch(word)) for word in words) < len(words)
