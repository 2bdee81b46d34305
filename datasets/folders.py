"""A user's folder of images, and the label sheet that goes with it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from disbench.base.cells import TextColumn
from disbench.base.errors import listed, plural
from disbench.base.paths import user_path
from disbench.base.text import decode
from disbench.datasets.arrays import refuse_unread
from disbench.datasets.errors import DataError, reading
from disbench.datasets.sheets import has_bare_names, read_sheet
from disbench.datasets.sources import Source

_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_SHEETS = (".csv", ".tsv")
TABLES = (*_SHEETS, ".txt")


@dataclass(frozen=True)
class ImageFolder:
    """Names are sorted paths relative to `root`."""

    root: Path
    images: list[str]
    others: list[str]
    sheet: Path | None
    chosen: bool
    """Whether the user named the sheet. Only then may it leave images out."""

    def files(self) -> list[Path]:
        return [self.root / name for name in self.images] + ([self.sheet] if self.sheet else [])

    def source(self, any_sizes: bool, wanted: Collection[str]) -> Source:
        """The factor `folder`, and `folder_1`, ... for each level, exist only if `wanted`."""
        if not self.images:
            fix = (
                " Set path to the images' folder, and labels to this table. If the table holds "
                "the data itself, list its columns under features."
                if self.chosen
                else ""
            )
            raise DataError(f"{self.root} holds no images ({', '.join(_IMAGES)}).{fix}", "path")
        names, notes = self.images, []
        columns: dict[str, TextColumn] = {}
        if self.sheet:
            names, columns = read_sheet(self.sheet, self.root, self.images)
        if unlisted := sorted(set(self.images) - set(names)):
            lack = (
                f"{self.sheet} has no row for {len(unlisted):,} of the images, such as "
                f"{unlisted[0]}."
            )
            if not self.chosen:
                raise DataError(
                    f"{lack} Add rows for them, or set labels to this table to use only the "
                    "images that it lists.",
                    "path",
                )
            notes.append(f"{lack} They are left out.")
        parents = [Path(name).parent.parts for name in names]
        levels = {f"folder_{k}": level for k, level in enumerate(zip(*parents, strict=False), 1)}
        for name, cells in {"folder": ["/".join(p) or "." for p in parents], **levels}.items():
            if name in map(str.lower, wanted):
                columns.setdefault(name, TextColumn(name, cells, str(self.root)))
        if not columns and len(set(parents)) > 1:
            notes.append(
                f"{self.root} counts as unlabelled. If its sub-folders are classes, set factors "
                "to [folder]."
            )
        unused = [
            name
            for name in self.others
            if not self.sheet or name != os.path.relpath(self.sheet, self.root)
        ]
        if unused and not self.chosen:
            notes.append(
                f"Passed over {plural(len(unused), 'file')} in {self.root}: {listed(unused, 6)}. "
                f"Images must end in {', '.join(_IMAGES)}."
                + (
                    ""
                    if self.sheet
                    else " If one holds the factors, set labels to it, saved as text."
                )
            )
        paths = [self.root / name for name in names]
        mode = _common_mode(paths, any_sizes, notes)

        def blocks() -> Iterator[np.ndarray]:
            return (_pixels(image, mode)[None] for image in paths)

        _, height, width, channels = next(blocks()).shape
        return Source(
            len(paths), (height, width, channels), blocks, columns, notes, unlisted + unused
        )


def find_folder(path: Path, labels: str | None) -> ImageFolder | None:
    """The folder that `path` is, or whose images it lists. None if `path` holds the data itself."""
    if path.is_dir():
        if not labels:
            return ImageFolder(path, *_contents(path), _only_sheet(path), chosen=False)
        places = (folder / user_path(labels) for folder in (path, path.parent))
        if not (sheet := next(filter(Path.is_file, places), None)):
            raise DataError(f"There is no file {labels} in {path}, or beside it.", "labels")
        refuse_unread(sheet)
        return ImageFolder(path, *_contents(path), sheet, chosen=True)
    if path.suffix.lower() not in TABLES:
        return None
    root, text = path.parent, decode(path.read_bytes())
    images, others = _contents(root)
    if not images and "../" in text.replace("\\", "/"):
        root = root.resolve().parent
        images, others = _contents(root)
    if not any(map(text.lower().__contains__, _IMAGES)) and not has_bare_names(path, images):
        return None
    return ImageFolder(root, images, others, path, chosen=True)


def _only_sheet(folder: Path) -> Path | None:
    visible = (file.name for file in folder.iterdir() if file.name[0] != ".")
    names = sorted(name for name in visible if name.lower().endswith(_SHEETS))
    if "factors.csv" in names:
        return folder / "factors.csv"
    if len(names) > 1:
        raise DataError(
            f"{folder} holds several tables: {', '.join(names)}. Set labels to the one with the "
            "factors.",
            "path",
        )
    return folder / names[0] if names else None


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """The images, and the other files. Hidden ones, like macOS's ._0001.png, are neither."""
    images: list[str] = []
    others: list[str] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = "" if Path(parent) == folder else f"{Path(parent).relative_to(folder).as_posix()}/"
        for name in files:
            if name[0] != ".":
                (images if name.lower().endswith(_IMAGES) else others).append(prefix + name)
    return sorted(images), sorted(others)


def _common_mode(paths: list[Path], any_sizes: bool, notes: list[str]) -> str:
    """The Pillow mode that loses nothing of any of the images' first frames."""
    from PIL import Image

    modes: dict[str, Path] = {}
    sizes: dict[tuple[int, int], Path] = {}
    paged = []
    for path in paths:
        with reading(path, "Replace or remove it."), Image.open(path) as image:
            sizes.setdefault(image.size, path)
            if getattr(image, "is_animated", False):
                paged.append(path.name)
            if (
                image.has_transparency_data
                and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
            ):
                modes.setdefault("RGBA", path)
            elif image.mode.startswith(("I", "F")):
                modes.setdefault("F", path)
            else:
                modes.setdefault("L" if image.mode in ("1", "L", "LA") else "RGB", path)
    if paged:
        notes.append(f"Only the first page or frame is used of {listed(paged, 6)}.")
    if len(sizes) > 1 and not any_sizes:
        first, second = (f"{p} is {w} × {h}" for (w, h), p in list(sizes.items())[:2])
        raise DataError(
            f"The images differ in size: {first} and {second}. Set resolution.", "resolution"
        )
    if "F" in modes and len(modes) > 1:
        raise DataError(
            f"{modes['F']} has more than 8 bits a pixel, unlike other images. Save them all with "
            "the same bit depth.",
            "path",
        )
    return max(modes, key=len)


def _pixels(path: Path, mode: str) -> np.ndarray:
    from PIL import Image, ImageOps

    with reading(path, "Replace or remove it."), Image.open(path) as image:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image).convert(mode)))
