"""A label sheet: a text table with a row for each image."""

import re
from collections.abc import Callable
from pathlib import Path

from disbench.base.cells import TextColumn, is_number
from disbench.base.delimited import read_columns
from disbench.datasets.errors import DataError

_FILE_HEADING = re.compile(r"[# ]*((file|name|path|image|img|id)[_ ]?)+", re.IGNORECASE)


def read_labels(
    path: Path, find_image: Callable[[str], str | None]
) -> tuple[list[str], dict[str, TextColumn]]:
    """Each row's image, and the other columns. `find_image` gives the image that a cell names."""
    columns = read_columns(
        path.read_bytes(),
        str(path),
        headings=lambda cells: any(map(_FILE_HEADING.fullmatch, cells)),
        keys=lambda cells: any(map(find_image, cells)),
    )
    rows = zip(*(column.cells for column in columns), strict=True)
    place = next((k for cells in rows for k, cell in enumerate(cells) if find_image(cell)), None)
    if place is None:
        raise DataError(
            f"No row of {path} names an image in {path.parent}. One column must hold the images' "
            "file names, such as 0001.png.",
            "path",
        )
    files = columns[place]
    images: dict[str, int] = {}
    for line, cell in zip(files.lines or (), files.cells, strict=True):
        if (image := find_image(cell)) is None:
            raise DataError(
                f"{path}, line {line}: '{cell}' does not name one image in {path.parent}. Correct "
                "the name or delete the line.",
                "path",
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
