"""A user's images and factor values, as they are on disk: in one file, or in a folder."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from disbench.base.cells import TextColumn, tidy
from disbench.datasets.arrays import ArrayFile
from disbench.datasets.errors import DataError, reading
from disbench.datasets.labels import read_labels

_IMAGE_SUFFIXES = (
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
_TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Source:
    """`blocks()` yields raw pixels [n, H, W, C], and `columns` holds each factor's values [N].

    Columns are unchecked, so that one which the user leaves out may hold anything.
    """

    rows: int
    image_shape: tuple[int, int, int]
    blocks: Callable[[], Iterator[np.ndarray]]
    columns: Mapping[str, np.ndarray | TextColumn]
    notes: tuple[str, ...] = ()


def source_stamp(path: Path) -> str:
    """A hash of the files' names, sizes and times of change, which tells when to read again."""
    stamp = hashlib.sha256()
    with reading(path, "Check its permissions, and look for broken links."):
        if not path.exists():
            raise DataError(
                f"{path} does not exist. Give an .npz or HDF5 file, or a folder.", "path"
            )
        files = [path]
        if _is_folder_of_images(path):
            folder, table = _folder_and_table(path)
            files = [folder / name for name in _image_names(folder)] + ([table] if table else [])
        for file in files:
            stat = file.stat()
            stamp.update(
                ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode()
            )
    return stamp.hexdigest()[:16]


@contextmanager
def open_source(path: Path, layout: str, any_sizes: bool) -> Iterator[Source]:
    with reading(path, "Is it damaged or incomplete?"):
        if _is_folder_of_images(path):
            yield _from_folder(path, any_sizes)
        else:
            with ArrayFile(path) as file:
                yield _from_arrays(file, layout)


def _from_arrays(file: ArrayFile, layout: str) -> Source:
    shape, dtype = file.header("images")
    if len(shape) not in (3, 4) or dtype.kind not in "biuf":
        raise DataError(
            f"'images' in {file.path} is {dtype} with shape {shape}. It must hold numbers, as "
            "[N, H, W], [N, H, W, C] or [N, C, H, W].",
            "path",
        )
    if len(shape) == 3:
        shape, layout = (*shape, 1), "channels_last"
    elif layout == "auto":
        layout = _guess_layout(shape, file.path)
    axes = (0, 2, 3, 1) if layout == "channels_first" else (0, 1, 2, 3)
    rows, height, width, channels = (shape[axis] for axis in axes)

    def blocks() -> Iterator[np.ndarray]:
        for block in file.blocks("images"):
            yield block.reshape(-1, *shape[1:]).transpose(axes)

    if "factors" in file.names:
        return Source(rows, (height, width, channels), blocks, _array_columns(file, rows))
    others = ", ".join(name for name in file.names if name != "images")
    note = (
        f"{file.path} has no array named 'factors', so it counts as unlabelled. Unused: {others}."
    )
    return Source(rows, (height, width, channels), blocks, {}, (note,) if others else ())


def _guess_layout(shape: tuple[int, ...], path: Path) -> str:
    for usual in ((1, 3), (1, 2, 3, 4)):
        if (shape[1] in usual) != (shape[3] in usual):
            return "channels_first" if shape[1] in usual else "channels_last"
    raise DataError(
        f"Cannot tell which axis of 'images' {shape} in {path} holds the channels. Set layout to "
        "channels_first or channels_last.",
        "layout",
    )


def _array_columns(file: ArrayFile, rows: int) -> dict[str, np.ndarray | TextColumn]:
    factors = file.read("factors")
    if factors.ndim not in (1, 2) or len(factors) != rows:
        raise DataError(
            f"'factors' in {file.path} has shape {factors.shape}. It must be [N, K], with a row "
            f"for each of the {rows:,} images.",
            "path",
        )
    fields = factors.dtype.names
    columns = [factors[field] for field in fields] if fields else list(np.atleast_2d(factors.T))
    stored = (
        file.read("factor_names")
        if "factor_names" in file.names
        else file.attribute("factor_names")
    )
    names = list(fields or (f"factor_{k}" for k in range(len(columns))))
    if stored is not None:
        names = _texts(stored)
    if len(names) != len(columns) or len(set(names)) != len(names) or not all(names):
        raise DataError(
            f"'factor_names' in {file.path} is {names}, but 'factors' needs {len(columns)} "
            "different names.",
            "path",
        )
    return {
        name: values
        if values.dtype.kind in "biuf"
        else TextColumn(name, _texts(values), str(file.path))
        for name, values in zip(names, columns, strict=True)
    }


def _texts(values: np.ndarray) -> list[str]:
    return [
        (v.decode() if isinstance(v, bytes) else str(v)).strip() for v in values.ravel().tolist()
    ]


def _from_folder(path: Path, any_sizes: bool) -> Source:
    folder, table_path = _folder_and_table(path)
    names = _image_names(folder)
    if not names:
        raise DataError(f"{folder} holds no images ({', '.join(_IMAGE_SUFFIXES)}).", "path")
    columns: dict[str, TextColumn] = {}
    if table_path:
        labelled, columns = read_labels(table_path, _image_finder(names))
        if path.is_dir() and (unlisted := sorted(set(names) - set(labelled))):
            raise DataError(
                f"{table_path} has no row for {len(unlisted):,} of the images, such as "
                f"{unlisted[0]}. Add them, or set path to that file to use only its images.",
                "path",
            )
        names = labelled
    paths = [folder / name for name in names]
    mode = _common_mode(paths, any_sizes)

    def blocks() -> Iterator[np.ndarray]:
        return (_pixels(image, mode)[None] for image in paths)

    _, height, width, channels = next(blocks()).shape
    return Source(len(paths), (height, width, channels), blocks, columns)


def _common_mode(paths: list[Path], any_sizes: bool) -> str:
    """The Pillow mode that loses nothing of any of the images."""
    from PIL import Image

    modes: dict[str, Path] = {}
    sizes: dict[tuple[int, int], Path] = {}
    for path in paths:
        with reading(path, "Replace or remove it."), Image.open(path) as image:
            sizes.setdefault(image.size, path)
            if (
                image.has_transparency_data
                and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
            ):
                modes.setdefault("RGBA", path)
            elif image.mode.startswith(("I", "F")):
                modes.setdefault("F", path)
            else:
                modes.setdefault("L" if image.mode in ("1", "L", "LA") else "RGB", path)
    if len(sizes) > 1 and not any_sizes:
        first, second = (f"{p} is {w} × {h}" for (w, h), p in list(sizes.items())[:2])
        raise DataError(
            f"The images differ in size: {first} and {second}. Set resolution.", "resolution"
        )
    if "F" in modes and len(modes) > 1:
        raise DataError(
            f"{modes['F']} has more than 8 bits a pixel, unlike other images. Save all alike.",
            "path",
        )
    return max(modes, key=len)


def _pixels(path: Path, mode: str) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, "Replace or remove it."), Image.open(path) as image:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image).convert(mode)))


def _is_folder_of_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _TABLE_SUFFIXES


def _folder_and_table(path: Path) -> tuple[Path, Path | None]:
    if not path.is_dir():
        return path.parent, path
    visible = (file.name for file in path.iterdir() if file.name[0] != ".")
    names = sorted(name for name in visible if name.lower().endswith(_TABLE_SUFFIXES))
    if "factors.csv" in names:
        return path, path / "factors.csv"
    if len(names) > 1:
        raise DataError(
            f"{path} holds several tables: {', '.join(names)}. Set path to the one with "
            "the factors.",
            "path",
        )
    return path, path / names[0] if names else None


def _image_names(folder: Path) -> list[str]:
    """Sorted paths relative to the folder. Hidden files, like macOS's ._0001.png, are no images."""
    names = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = "" if Path(parent) == folder else f"{Path(parent).relative_to(folder).as_posix()}/"
        names += [prefix + n for n in files if n.lower().endswith(_IMAGE_SUFFIXES) and n[0] != "."]
    return sorted(names)


def _image_finder(names: list[str]) -> Callable[[str], str | None]:
    """Finds an image by its relative path, or else by the end of a path, if only one ends so."""

    def parts(name: str) -> tuple[str, ...]:
        return PurePosixPath(tidy(name).replace("\\", "/")).parts

    exact = {parts(name): name for name in names}
    endings: dict[tuple[str, ...], str | None] = {}
    for path, name in exact.items():
        for start in range(1, len(path)):
            endings[path[start:]] = None if path[start:] in endings else name

    def find(cell: str) -> str | None:
        if not cell.lower().endswith(_IMAGE_SUFFIXES):
            return None
        path = parts(cell)
        if path in exact or path in endings:
            return exact.get(path) or endings[path]
        # A longer path: the table was written from another folder, or on another machine.
        return next((exact[path[i:]] for i in range(1, len(path)) if path[i:] in exact), None)

    return find
