"""A label sheet: a text table with a row for each image."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from disbench.base.cells import TextColumn, is_number, tidy
from disbench.base.delimited import read_columns
from disbench.base.errors import UsageError
from disbench.base.text import decode
from disbench.datasets.errors import DataError

_FILE_HEADING = re.compile(r"[# ]*((file|name|path|image|img|id)[_ ]?)+", re.IGNORECASE)


def read_sheet(path: Path, root: Path, names: list[str]) -> tuple[list[str], dict[str, TextColumn]]:
    """Each row's image among the `names` under `root`, and the other columns.

    In a sheet that gives no suffixes any cell might be a name, so the heading must say which are.
    """
    data, suffixes = path.read_bytes(), {PurePosixPath(name).suffix.lower() for name in names}
    bare = not any(map(decode(data).lower().__contains__, suffixes))
    find_image = _image_finder(names, bare)
    columns = read_columns(
        data,
        str(path),
        headings=_has_file_heading,
        keys=lambda cells: any(map(find_image, cells)),
    )
    if bare:
        named = [k for k, c in enumerate(columns) if _FILE_HEADING.fullmatch(c.name)]
        named = [k for k in named if any(map(find_image, columns[k].cells))]
        place = named[0] if len(named) == 1 else None
    else:
        rows = zip(*(column.cells for column in columns), strict=True)
        place = next((k for row in rows for k, cell in enumerate(row) if find_image(cell)), None)
    if place is None:
        raise DataError(
            f"No row of {path} names an image in {root}. One column must hold the images' file "
            f"names, such as {names[0]}, with as much of the path as tells them apart. If it lacks "
            "the suffixes, it alone must be headed file, image or id.",
            "path",
        )
    files = columns[place]
    images: dict[str, int] = {}
    for line, cell in zip(files.lines or (), files.cells, strict=True):
        if (image := find_image(cell)) is None:
            stem = PurePosixPath(cell.replace("\\", "/")).stem.casefold()
            alike = [name for name in names if PurePosixPath(name).stem.casefold() == stem]
            fix = (
                f"Write {' or '.join(alike[:3])}"
                if alike
                else "Correct the name or delete the line"
            )
            raise DataError(
                f"{path}, line {line}: '{cell}' does not name one image in {root}. {fix}.", "path"
            )
        if images.setdefault(image, line) != line:
            raise DataError(
                f"{path}, line {line}: {image} is also on line {images[image]}. Delete one.", "path"
            )

    factors = {}
    for k, column in enumerate(columns):
        name = column.name.lstrip("# ")
        unnamed = not name or name.startswith("Unnamed: ")
        row_labels = k < place and len(set(column.cells)) == len(column.cells)
        if k == place or (unnamed and (row_labels or not any(column.cells))):
            continue
        if not name or name in factors or is_number(name):
            raise DataError(
                f"{path}: column {k + 1} needs a name of its own in the header, in words.", "path"
            )
        factors[name] = column
    return list(images), factors


def has_bare_names(path: Path, names: list[str]) -> bool:
    """Whether a column that is headed like files names one of the images without its suffix."""
    if not names:
        return False
    find_image = _image_finder(names, bare=True)
    try:
        columns = read_columns(path.read_bytes(), str(path), _has_file_heading)
    except UsageError:
        return True  # only a sheet's rows may end early, and its reader names any other fault
    return any(any(map(find_image, c.cells)) for c in columns if _has_file_heading([c.name]))


def _has_file_heading(cells: list[str]) -> bool:
    return any(map(_FILE_HEADING.fullmatch, cells))


def _image_finder(names: list[str], bare: bool) -> Callable[[str], str | None]:
    """Finds an image by its relative path, or else by the end of a path, if only one ends so."""

    def parts(name: str) -> tuple[str, ...]:
        return PurePosixPath(tidy(name).replace("\\", "/")).parts

    exact: dict[tuple[str, ...], str | None] = {}
    endings: dict[tuple[str, ...], str | None] = {}
    for name in names:
        path = parts(name.rpartition(".")[0] if bare else name)
        for start in range(len(path)):
            known = endings if start else exact
            known[path[start:]] = None if path[start:] in known else name

    def find(cell: str) -> str | None:
        path = parts(cell)
        if path in exact or path in endings:
            return (exact if path in exact else endings)[path]
        # A longer path: the table was written from another folder, or on another machine.
        return next((exact[path[i:]] for i in range(1, len(path)) if path[i:] in exact), None)

    return find
