"""The data folder, and caches in it that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from disbench.base.paths import user_path
from disbench.datasets.errors import DataError

Progress = Callable[[str, int, int], None]
"""Called with (description, done, total). The total is 0 where it is not known."""


def silent(description: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def data_home() -> Path:
    """`$DISBENCH_DATA`, or else the user's cache folder."""
    if folder := os.environ.get("DISBENCH_DATA"):
        return user_path(folder).absolute()
    import platformdirs

    return platformdirs.user_cache_path("disbench")


def build_once(target: Path, build: Callable[[Path], None], *, replace: bool = False) -> None:
    """Have `build` fill a scratch folder, then rename that to `target`, unless it exists.

    Concurrent callers wait for the first. With `replace`, an existing cache gives way to the new
    one once that is complete.
    """
    if target.exists() and not replace:
        return
    from disbench.base.locks import locked

    scratch = target.with_name(f"{target.name}.partial-{uuid.uuid4().hex}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with locked(target.with_name(f".{target.name}.lock")) as alone:
            if target.exists() and not replace:
                return
            for left_by_a_crash in target.parent.glob(f"{target.name}.partial-*") if alone else ():
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
            scratch.mkdir()
            build(scratch)
            if replace and target.exists():
                shutil.rmtree(target.rename(scratch.with_name(f"{scratch.name}-old")))
            try:
                scratch.rename(target)
            except OSError:
                if alone or not target.exists():  # else another process was quicker
                    raise
    except OSError as error:
        raise DataError(
            f"Cannot write {target}: {error}. Free some space, or set DISBENCH_DATA to a folder "
            "that you can write to."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_images(
    folder: Path,
    blocks: Iterable[np.ndarray],
    shape: tuple[int, ...],
    description: str,
    progress: Progress,
) -> None:
    """Write uint8 images, or float vectors, as one array of the given shape, a block at a time.

    Plain writes keep memory flat, where the dirty pages of a memory map would count against a
    job's limit.
    """
    done = 0
    progress(description, done, shape[0])
    with (folder / "images.npy").open("wb") as file:
        for block in blocks:
            if not done:
                dtype = block.dtype if len(shape) == 2 else np.dtype(np.uint8)
                header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            if block.dtype != dtype or block.shape[1:] != shape[1:]:
                raise DataError(
                    f"Expected {dtype} images of shape {shape[1:]}, "
                    f"but found {block.dtype} images of shape {block.shape[1:]}."
                )
            file.write(np.ascontiguousarray(block).data)
            done += len(block)
            progress(description, done, shape[0])
        file.flush()
        os.fsync(file.fileno())
    if done != shape[0]:
        raise DataError(f"Expected {shape[0]:,} images, but found {done:,}.")


def read_array(folder: Path, name: str) -> np.ndarray:
    """A cached array as a read-only memory map, which all processes share."""
    try:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise DataError(
            f"The cache {folder} is damaged ({error}). Delete that folder, and it will be made "
            "again."
        ) from error
