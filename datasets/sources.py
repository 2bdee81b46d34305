"""A user's images and factor values as they are on disk, and how a file of arrays gives them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from disbench.base.cells import TextColumn, text_column, texts
from disbench.base.errors import listed
from disbench.base.factors import Column
from disbench.base.text import known_name
from disbench.datasets.arrays import ArrayFile
from disbench.datasets.errors import DataError


@dataclass(frozen=True)
class Source:
    """`blocks()` yields pixels [n, H, W, C] or vectors [n, F], and `columns` holds factors [N].

    Columns are unchecked, so that one which the user leaves out may hold anything.
    """

    rows: int
    image_shape: tuple[int, ...]
    blocks: Callable[[], Iterator[np.ndarray]]
    columns: Mapping[str, Column]
    notes: Sequence[str] = ()
    unused: Sequence[str] = ()
    """The files or arrays that were passed over."""
    spare: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Those of the arrays that hold a word or a whole number for each row."""


def array_source(
    file: ArrayFile, images: str, labels: str | None, layout: str, vectors: Sequence[str] = ()
) -> Source:
    """`images` and `labels` name arrays. By default the labels are `factors`, if there are any.

    The arrays named in `vectors` become columns too.
    """
    images = known_name(images, file.names)
    if images not in file.names:
        raise DataError(
            f"{file.path} has no array named '{images}'. It holds: "
            f"{listed(file.names) or 'nothing'}. Set images and labels to the arrays' names.",
            "path",
        )
    shape, dtype = file.header(images)
    if len(shape) not in (2, 3, 4) or dtype.kind not in "biuf":
        raise DataError(
            f"'{images}' in {file.path} is {dtype} with shape {shape}. It must hold numbers, as "
            "[N, H, W], [N, H, W, C] or [N, C, H, W], or as vectors [N, F].",
            "path",
        )
    if len(shape) == 3:
        shape, layout = (*shape, 1), "channels_last"
    elif layout == "auto" and len(shape) == 4:
        layout = _guess_layout(shape, file.path)
    axes = (0, 2, 3, 1) if layout == "channels_first" and len(shape) == 4 else range(len(shape))
    rows, *row_shape = (shape[axis] for axis in axes)

    def blocks() -> Iterator[np.ndarray]:
        for block in file.blocks(images):
            yield block.reshape(-1, *shape[1:]).transpose(axes)

    key = known_name(labels, file.names) if labels else "factors"
    columns = _array_columns(file, key, rows) if labels or key in file.names else {}
    used = [f"{images}/", f"{key}/", "factor_names/"]
    for own in filter(file.names.__contains__, (known_name(n, file.names) for n in vectors)):
        if (values := file.read(own)).shape != (rows,):
            raise DataError(f"'{own}' in {file.path} needs one value for each row.", "path")
        columns[own] = _column(own, values, file)
        used.append(f"{own}/")
    unused = [
        n
        for n in file.names
        if not any(f"{n}/".startswith(u) or u.startswith(f"{n}/") for u in used)
    ]
    note = (
        f"{file.path} has no array named 'factors', so it counts as unlabelled. Unused: "
        f"{listed(unused)}. If one holds the factors, set labels to it."
    )
    notes = [note] if unused and not columns else []
    return Source(rows, tuple(row_shape), blocks, columns, notes, unused, file.labels(unused, rows))


def _guess_layout(shape: tuple[int, ...], path: Path) -> str:
    for usual in ((1, 3), (1, 2, 3, 4)):
        if (shape[1] in usual) != (shape[3] in usual):
            return "channels_first" if shape[1] in usual else "channels_last"
    raise DataError(
        f"Cannot tell which axis of the images {shape} in {path} holds the channels. Set layout to "
        "channels_first or channels_last.",
        "layout",
    )


def _array_columns(file: ArrayFile, key: str, rows: int) -> dict[str, np.ndarray | TextColumn]:
    factors = file.read(key)
    if factors.ndim not in (1, 2) or len(factors) != rows:
        raise DataError(
            f"'{key}' in {file.path} has shape {factors.shape}. It must be [N, K], with a row "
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
    if stored is not None and not (fields and set(texts(stored)) == set(fields)):
        names = texts(stored)
    if len(names) != len(columns) or len(set(names)) != len(names) or not all(names):
        raise DataError(
            f"'factor_names' in {file.path} is {names}, but '{key}' needs {len(columns)} "
            "different names.",
            "path",
        )
    return {name: _column(name, v, file) for name, v in zip(names, columns, strict=True)}


def _column(name: str, values: np.ndarray, file: ArrayFile) -> np.ndarray | TextColumn:
    numbers = values.dtype.kind in "biuf"
    return values if numbers else text_column(name, values, str(file.path))
