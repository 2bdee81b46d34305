"""Which files a user's data lies in, and which reader opens them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from disbench.base.paths import user_path
from disbench.datasets.annotated import is_annotated, read_annotated
from disbench.datasets.arrays import PARQUET, ArrayFile, linked_files
from disbench.datasets.errors import DataError, reading
from disbench.datasets.folders import TABLES, ImageFolder, find_folder
from disbench.datasets.sources import Source, array_source
from disbench.datasets.tables import annotated_source, sparse_source, table_source

if TYPE_CHECKING:
    from disbench.datasets.loaders.user import UserData

_RECIPE = 5
"""Raised whenever some file would be read differently, so that it is converted again."""


def stamp_of(data: "UserData", path: Path) -> str:
    """A hash of the files' names, sizes and times of change, which tells when to read again."""
    stamp = hashlib.sha256(bytes(_RECIPE))
    with reading(path, "Is it damaged? Check its permissions too, and look for broken links."):
        if not path.exists():
            raise DataError(
                f"{path} does not exist. Give an .npz or HDF5 file, or a folder.", "path"
            )
        folder, sheet = _folder(data, path), _sheet(data, path)
        beside = [sheet] if sheet else []
        for file in folder.files() if folder else linked_files(path) + beside:
            stat = file.stat()
            stamp.update(
                ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode()
            )
    return stamp.hexdigest()[:16]


def _folder(data: "UserData", path: Path) -> ImageFolder | None:
    return None if data.features else find_folder(path, data.labels)


def _sheet(data: "UserData", path: Path) -> Path | None:
    """The table that `labels` names beside a file, if it is not an array's name."""
    sheet = path.parent / user_path(data.labels or ".")
    return sheet if sheet.suffix.lower() in TABLES + PARQUET else None


@contextmanager
def open_source(data: "UserData", path: Path) -> Iterator[Source]:
    named = _named_columns(data)
    with reading(path, "Is it damaged or incomplete?"):
        if folder := _folder(data, path):
            yield folder.source(data.resolution is not None, named)
        elif path.is_file() and path.suffix.lower() in TABLES + PARQUET:
            refuse_settings(data, "a table of features", "images", "labels")
            yield table_source(path, data.features, data.factors, named)
        elif data.features:
            raise DataError(
                f"features is for a table's columns, and {path} is not a table.", "features"
            )
        elif is_annotated(path):
            refuse_settings(data, "AnnData", "labels")
            matrix = "X" if data.images == "images" else data.images
            yield annotated_source(read_annotated(path), matrix, data.factors)
        else:
            with ArrayFile(path) as file:
                if (sparse := file.sparse()) is None:
                    vectors = [name for name in (data.pair_by, data.group_by) if name]
                    yield array_source(file, data.images, data.labels, data.layout, vectors)
                else:
                    sheet = _sheet(data, path)
                    refuse_settings(
                        data, "one sparse matrix", "images", *([] if sheet else ["labels"])
                    )
                    yield sparse_source(sparse, path, sheet, named)


def refuse_settings(data: "UserData", held: str, *settings: str) -> None:
    """Those of the settings that were given, and would do nothing."""
    for key in settings:
        if getattr(data, key) != type(data).model_fields[key].default:
            raise DataError(f"{key} does not apply to {data.path}, which holds {held}.", key)


def _named_columns(data: "UserData") -> list[str]:
    return [*(data.factors or ()), *filter(None, [data.pair_by, data.group_by])]
