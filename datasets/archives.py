"""Photographs in archives. Members are read into memory and never extracted, so an archive
cannot write anywhere."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np


def archive_members(path: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """(name, content) of the plain files of a zip or tar archive, in its order."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            files = (entry for entry in zipped.infolist() if not entry.is_dir())
            yield from ((PurePosixPath(entry.filename), zipped.read(entry)) for entry in files)
        return
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield PurePosixPath(member.name), content.read()


def tar_members(path: Path, folder: str) -> Iterator[tuple[str, bytes]]:
    """(file name, content) of the plain files directly in `folder`, in the archive's order."""
    members = archive_members(path)
    return ((name.name, data) for name, data in members if name.parent == PurePosixPath(folder))


def thumbnail(picture: bytes | np.ndarray, side: int = 64) -> np.ndarray:
    """The central square of an encoded or raw picture, Lanczos-resized: uint8 [side, side, 3]."""
    from PIL import Image, ImageOps

    image = (
        Image.open(io.BytesIO(picture)) if isinstance(picture, bytes) else Image.fromarray(picture)
    )
    return np.asarray(ImageOps.fit(image.convert("RGB"), (side, side), Image.Resampling.LANCZOS))
