"""Text in and out: from bytes, as names to compare, and as aligned columns."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from fnmatch import fnmatchcase


def decode(data: bytes) -> str:
    """A text file's content: UTF-8, Windows-1252, or what its byte order mark says."""
    from bs4 import UnicodeDammit

    if not data:
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def fold(name: str) -> str:
    """A name without the differences that people do not mean: case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def known_name(given: str, known: Iterable[str]) -> str:
    """The one known name that `given` spells, or else `given` itself."""
    found = [name for name in known if fold(name) == fold(given)]
    return found[0] if len(found) == 1 else given


def matching(pattern: str, header: Sequence[str]) -> list[int]:
    """The columns that a name or a pattern stands for. `z` may stand for `z_0`, `z_1`, ..."""
    names, wanted = list(map(fold, header)), fold(pattern)
    return (
        [i for i, name in enumerate(header) if name == pattern]
        or [i for i, name in enumerate(names) if name and name == wanted]
        or [i for i, name in enumerate(header) if name and fnmatchcase(_even(name), _even(pattern))]
        or [i for i, name in enumerate(header) if fold(re.sub(r"_\d+$", "", name)) == wanted]
    )


def _even(name: str) -> str:
    """For patterns, a separator counts: `f_*` must not catch `file`."""
    return name.strip().casefold().replace(" ", "_").replace("-", "_")


def aligned(rows: Sequence[Sequence[str]], gap: int = 2, right: Container[int] = ()) -> list[str]:
    """Lines in which the cells form columns. A row of one cell is a heading, and sets no width.

    The columns in `right` are aligned to the right.
    """
    from rich.cells import cell_len

    full = [row for row in rows if len(row) > 1]
    widths = [max(map(cell_len, column)) for column in zip(*full, strict=True)] or [0]

    def padded(k: int, cell: str) -> str:
        room = " " * (widths[k] - cell_len(cell))
        return room + cell if k in right else cell + room

    return [(" " * gap).join(map(padded, range(len(row)), row)).rstrip() for row in rows]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
