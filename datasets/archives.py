"""Photographs in archives. Members are read into memory and never extracted, so an archive
cannot write anywhere."""

import io
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np


def tar_members(path: Path, folder: str) -> Iterator[tuple[str, bytes]]:
    """(file name, content) of the plain files directly in `folder`, in the archive's order."""
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            wanted = member.isfile() and name.parent == PurePosixPath(folder)
            if wanted and (content := archive.extractfile(member)):
                yield name.name, content.read()


def thumbnail(picture: bytes | np.ndarray, side: int = 64) -> np.ndarray:
    """The central square of an encoded or raw picture, Lanczos-resized: uint8 [side, side, 3]."""
    from PIL import Image, ImageOps

    image = (
        Image.open(io.BytesIO(picture)) if isinstance(picture, bytes) else Image.fromarray(picture)
    )
    return np.asarray(ImageOps.fit(image.convert("RGB"), (side, side), Image.Resampling.LANCZOS))
