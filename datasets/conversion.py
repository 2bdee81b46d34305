"""A user's data, written once into the same kind of cache as the built-in sets."""

import filecmp
import hashlib
import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disbench.base.errors import suggest
from disbench.base.factors import CONTINUOUS_BINS, Column, Factor, read_factor
from disbench.base.groups import likely_groups, read_groups
from disbench.base.text import known_name, matching
from disbench.datasets.cache import Progress, write_images
from disbench.datasets.errors import DataError, reading
from disbench.datasets.factors import chosen_factors, continuous_factors, indexed
from disbench.datasets.opening import refuse_settings
from disbench.datasets.pixels import black_and_white, to_bytes
from disbench.datasets.resize import area_resize
from disbench.datasets.sources import Source
from disbench.datasets.vectors import checked_vectors

if TYPE_CHECKING:
    from disbench.datasets.loaders.user import UserData


def convert(data: "UserData", source: Source, folder: Path, progress: Progress) -> None:
    """Write the cache. Its `about.json` says what was read, and what the user should be told."""
    shape, as_rows = _row_format(data, source)
    columns = dict(source.columns)
    notes: list[str] = []
    groups = _groups(data, columns, notes)
    found = chosen_factors(columns, data.factors, data.categorical, data.missing, notes)
    measured = _measured(data, found, columns, notes)
    bins = dict.fromkeys(measured, data.bins or CONTINUOUS_BINS)
    cut = [indexed(factor, bins.get(factor.name, data.bins)) for factor in found]
    factors = np.array([indices for indices, _ in cut], np.int64).reshape(-1, source.rows).T
    names = [factor.name for factor in found]
    digests: list[bytes] = []
    extremes: list[float] = []

    def blocks() -> Iterator[np.ndarray]:
        for block in map(as_rows, source.blocks()):
            exact = block if block.dtype == np.uint8 else block.astype("<f8")
            digests.extend(hashlib.sha256(row).digest() for row in exact)
            extremes.extend((float(block.min()), float(block.max())))
            yield block

    write_images(folder, blocks(), (source.rows, *shape), f"Converting {data.path.name}", progress)
    # Sorting by factors, and then by pixels, makes the order of the source irrelevant.
    hashes = np.array(digests, "S32")
    keys = [*measured.values(), hashes, *factors.T[::-1]]
    order = np.lexsort(keys) if names else np.arange(source.rows)
    content = hashlib.sha256(json.dumps([shape, names]).encode())
    content.update(hashes[order].tobytes() + factors[order].astype("<i8").tobytes())
    for kind, numbers in groups.items():
        content.update(numbers[order].astype("<i8").tobytes())
        np.save(folder / f"{kind}.npy", numbers[order])
    used = {name for factor in found for name in factor.one_hot or [factor.name]}
    unused = {name: column for name, column in columns.items() if name not in used}
    likely = {} if data.group_by else dict(likely_groups({**unused, **source.spare}, found))
    np.save(folder / "order.npy", order)
    np.save(folder / "factors.npy", factors[order])
    if measured:
        np.save(folder / "values.npy", [values[order] for values in measured.values()])
    about = {
        "path": str(data.path),
        "sha256": content.hexdigest(),
        "rows": source.rows,
        "image_shape": shape,
        "range": [min(extremes), max(extremes)],
        "values": {name: values for name, (_, values) in zip(names, cut, strict=True)},
        "categorical": [factor.name for factor in found if factor.categorical],
        "continuous": list(measured),
        "ignored": [*unused, *source.unused],
        "likely_groups": list(likely),
        "group_by": data.group_by and known_name(data.group_by, source.columns),
        "notes": [*source.notes, *(f"{data.path}: {note}" for note in notes)],
    }
    (folder / "about.json").write_text(json.dumps(about))


def read_about(cache: Path) -> dict[str, Any]:
    with reading(cache, "Delete that folder, and it will be made again."):
        return dict(json.loads((cache / "about.json").read_text()))


def retire(outdated: Path, new: Path) -> None:
    """Delete a conversion. Unchanged images move over, since jobs on other hosts may map them."""
    with suppress(OSError):
        if filecmp.cmp(outdated / "images.npy", new / "images.npy", shallow=False):
            (outdated / "images.npy").replace(new / "images.npy")
    shutil.rmtree(outdated, ignore_errors=True)


def _groups(
    data: "UserData", columns: dict[str, Column], notes: list[str]
) -> dict[str, np.ndarray]:
    """Each row's pair and group, by their files' names. Their columns leave `columns`."""
    given, groups = dict(columns), {}
    if data.pair_by:
        groups["groups"] = _pairs(data, data.pair_by, columns, notes)
    if data.group_by:
        name = _column_name(data, data.group_by, given, "group_by")
        groups["split_groups"] = read_groups(name, given[name], data.missing, notes)
        if not any(matching(factor, [name]) for factor in data.factors or ()):
            columns.pop(name, None)
    return groups


def _measured(
    data: "UserData", factors: Sequence[Factor], columns: Mapping[str, Column], notes: list[str]
) -> dict[str, np.ndarray]:
    """The values [N] of the continuous factors."""
    # Read again, since the first reading passes numbers of which only the order is certain.
    return {
        f.name: f.numbers()
        if f.one_hot
        else read_factor(f.name, columns[f.name], [], missing=data.missing).numbers()
        for f in continuous_factors(factors, data.continuous, data.bins, notes)
    }


def _column_name(data: "UserData", given: str, columns: Collection[str], setting: str) -> str:
    if (name := known_name(given, columns)) not in columns:
        hint = suggest(given, columns)
        raise DataError(f"{data.path} has no column '{given}'. {hint}", setting)
    return name


def _pairs(
    data: "UserData", pair_by: str, columns: dict[str, Column], notes: list[str]
) -> np.ndarray:
    """Take that column out of `columns`, and number its values."""
    name = _column_name(data, pair_by, columns, "pair_by")
    ids = read_factor(name, columns.pop(name), notes, True, data.missing, order_only=True)
    distinct, groups = np.unique(ids.values, return_inverse=True)
    if len(distinct) == len(groups):
        raise DataError(f"No two rows of {data.path} have the same '{name}'.", "pair_by")
    return ids.filled(groups)


def _row_format(
    data: "UserData", source: Source
) -> tuple[tuple[int, ...], Callable[[np.ndarray], np.ndarray]]:
    """The shape of a cached row, and what turns a block of the source into such rows."""
    if len(source.image_shape) == 1:
        refuse_settings(data, "vectors", "resolution", "pixel_range", "layout")
        if source.rows < 2 or not source.image_shape[0]:
            raise DataError(f"{data.path} needs at least 2 vectors, one in each row.", "path")
        return source.image_shape, partial(checked_vectors, source=data.path)
    refuse_settings(data, "images", "scaling")
    height, width, channels = source.image_shape
    if source.rows < 2 or min(height, width) < 4:
        raise DataError(
            f"{data.path} holds {source.rows} images of {height} × {width} pixels. At least 2 "
            "of 4 × 4 are needed, with the images along the first axis.",
            "path",
        )
    size = data.resolution or height, data.resolution or width
    black, white = black_and_white(source, data.pixel_range, data.path)

    def resized(block: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(area_resize(to_bytes(block, black, white, data.path), *size))

    return (*size, channels), resized
