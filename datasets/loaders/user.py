"""A user's own data, converted once into the same kind of cache as the built-in sets."""

import filecmp
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from disbench.base.errors import listed, suggest
from disbench.base.factors import CONTINUOUS_BINS, UNKNOWN, Column, read_factor
from disbench.base.groups import leading, leak_warning, likely_groups, read_groups
from disbench.base.paths import user_path
from disbench.base.text import known_name, matching
from disbench.datasets.annotated import is_annotated, read_annotated
from disbench.datasets.arrays import PARQUET, ArrayFile, linked_files
from disbench.datasets.cache import (
    Progress,
    build_once,
    data_home,
    read_array,
    silent,
    write_images,
)
from disbench.datasets.dataset import Dataset, Reader
from disbench.datasets.errors import DataError, reading
from disbench.datasets.factors import chosen_factors, continuous_factors, indexed
from disbench.datasets.folders import TABLES, ImageFolder, find_folder
from disbench.datasets.resize import area_resize
from disbench.datasets.sources import Source, array_source
from disbench.datasets.spec import Contents, DatasetSpec
from disbench.datasets.tables import annotated_source, sparse_source, table_source
from disbench.datasets.vectors import ScalingName, checked_vectors

_RECIPE = 4
"""Raised whenever some file would be read differently, so that it is converted again."""


class UserData(DatasetSpec):
    """Your own images or vectors: a file of arrays, AnnData, a table, or a folder of images."""

    path: Path = Field(description="The file, the folder, or the CSV in the folder.")
    images: str = Field(
        default="images", description="The images' array.", exclude_if=lambda v: v == "images"
    )
    labels: str | None = Field(
        default=None,
        description="The factors' array or HDF5 group, or their table, in or beside the folder.",
        exclude_if=lambda v: v is None,
    )
    features: tuple[str, ...] = Field(
        default=(),
        description="The columns of a table that form its vectors, if not all other numbers.",
        exclude_if=lambda v: not v,
    )
    resolution: int | None = Field(
        default=None, ge=4, le=1024, description="Height and width, reached by area averaging."
    )
    factors: tuple[str, ...] | None = Field(
        default=None, description="The columns to use as factors, if not all."
    )
    categorical: tuple[str, ...] = Field(
        default=(), description="Numbered factors whose values have no order. Words never have."
    )
    continuous: tuple[str, ...] = Field(
        default=(),
        description="Factors whose values the metrics get, besides those with many fractions.",
        exclude_if=lambda v: not v,
    )
    bins: int | None = Field(
        default=None, ge=2, description="Cut ordered factors with more values into this many bins."
    )
    layout: Literal["auto", "channels_first", "channels_last"] = "auto"
    pixel_range: tuple[float, float] | None = Field(
        default=None, description="Black and white, if not 0 and 1 or 0 and 255."
    )
    scaling: ScalingName = Field(
        default="auto",
        description="Of vectors. auto standardises each feature, unless all lie within 0 to 1.",
        exclude_if=lambda v: v == "auto",
    )
    missing: float | str | None = Field(
        default=None,
        description="A value that stands for a missing label, besides NaN and an empty cell.",
        exclude_if=lambda v: v is None,
    )
    pair_by: str | None = Field(
        default=None,
        description="A column, or an array [N]. Rows with the same value in it form pairs.",
        exclude_if=lambda v: v is None,
    )
    group_by: str | None = Field(
        default=None,
        description="A column, or an array [N]. Rows with the same value in it stay in one split.",
        exclude_if=lambda v: v is None,
    )

    def contents(self) -> Contents:
        about = self._about()
        factors = {name: len(values) for name, values in about["values"].items()}
        names = list(factors)
        return Contents(
            "user",
            tuple(about["image_shape"]),
            factors,
            test_size=min(50_000, max(1, about["rows"] // 5)),
            categorical=tuple(about["categorical"]),
            default_pair=(names[0], names[1]) if len(names) == 2 else None,
            rows=about["rows"],
            value_range=tuple(about["range"]) if len(about["image_shape"]) == 1 else (0, 1),
            scaling=self.scaling,
            paired=self.pair_by is not None,
        )

    def params(self) -> dict[str, Any]:
        """The path and how the file was read stay out: the fingerprint covers what was read."""
        about = self._about()
        unstored: tuple[str, ...] = (
            "path",
            "images",
            "labels",
            "layout",
            "pixel_range",
            "missing",
            "pair_by",
        )
        unstored += ("features", "continuous")
        return {key: value for key, value in super().params().items() if key not in unstored} | {
            "factors": list(about["values"]),
            "categorical": about["categorical"],
        }

    def fingerprint(self) -> str:
        return f"sha256:{self._about()['sha256']}"

    def factor_values(self) -> dict[str, list[str]]:
        """For each factor, what its indices 0, 1, … stand for in the user's file."""
        return dict(self._about()["values"])

    def continuous_values(self) -> dict[str, np.ndarray]:
        names = self._about()["continuous"]
        return dict(zip(names, read_array(self._cache(), "values"), strict=True)) if names else {}

    def summary(self) -> str:
        ignored = listed(self._about().get("ignored", []), 6)
        line = super().summary()
        if self.group_by:
            groups, tested = self._test_groups()
            line += f"; {len(tested):,} of {groups.max() + 1:,} groups of {self.group_by} test"
        return line + (f"; ignored: {ignored}" if ignored else "")

    def warnings(self) -> list[str]:
        """What may make every score on this data misleading."""
        names = self._about()["likely_groups"]
        return [leak_warning(name, f"set group_by to {name}") for name in names]

    def source_rows(self) -> np.ndarray:
        """[N]: each row's position in the user's file or CSV, before the sorting by factors."""
        return read_array(self._cache(), "order")

    def prepare(self, progress: Progress | None = None) -> None:
        self._cache(progress or silent)

    def load(self) -> Dataset:
        dataset = super().load()
        dataset.groups = read_array(self._cache(), "groups") if self.pair_by else None
        return dataset

    def _test_groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's group, and the random ones that fill `test_size`: two, to fit and to test."""
        groups = read_array(self._cache(), "split_groups")
        order = np.random.RandomState([self.split_seed, 4]).permutation(groups.max() + 1)
        wanted = super()._test_size(self.contents())
        count = leading(np.bincount(groups)[order], wanted, 2)
        if count >= len(order):
            raise DataError(
                f"The test rows take all {len(order):,} groups of {self.group_by}: they need two, "
                f"and {wanted:,} rows. Lower test_size, or choose a column with more values.",
                "group_by",
            )
        return groups, order[:count]

    def _test_size(self, contents: Contents) -> int:
        if not self.group_by:
            return super()._test_size(contents)
        return int(np.isin(*self._test_groups()).sum())

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        if self.group_by:
            return read_array(self._cache(), "split_groups")[rows]
        if not self.pair_by:
            return rows
        groups = read_array(self._cache(), "groups")
        return np.where(groups[rows] == UNKNOWN, groups.max() + 1 + rows, groups[rows])

    def partition(self, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a pair stay on one side, except for one group at the border."""
        if self.group_by:
            tested = np.isin(*self._test_groups())
            return np.flatnonzero(~tested), rng.permutation(np.flatnonzero(tested))
        if not self.pair_by:
            return super().partition(rng)
        groups, test_size = self.groups_of(np.arange(len(self.contents()))), self.sizes()[1]
        rows = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
        return np.sort(rows[test_size:]), rng.permutation(rows[:test_size])

    def _open(self) -> tuple[np.ndarray, Reader]:
        cache = self._cache()
        images, order = read_array(cache, "images"), read_array(cache, "order")
        return np.array(read_array(cache, "factors")), lambda rows: images[order[rows]]

    def _about(self) -> dict[str, Any]:
        return _read_about(self._cache())

    @cached_property
    def _stamps_seen(self) -> dict[Path, str]:
        return {}

    @cached_property
    def _contents_seen(self) -> dict[str, tuple[str, list[str]]]:
        return {}

    def _cache(self, progress: Progress = silent) -> Path:
        """The converted data, as the source was when this object first looked.

        So a fingerprint and the images loaded later agree, even if the source is edited between.
        A new stamp only says when to read again: `chmod` and `touch` give one too.
        """
        path = user_path(self.path).absolute()
        if path not in self._stamps_seen:
            self._stamps_seen[path] = self._stamp(path)
        settings = self.model_dump_json(exclude={"path", "train_size", "test_size", "split_seed"})
        source = hashlib.sha256(ascii((str(path), settings, 1)).encode()).hexdigest()[:16]
        cache = data_home() / "user" / source / self._stamps_seen[path]
        if not cache.exists():
            cache = cache.with_name(self._stamp(path))
        changed = DataError(f"{path} changed while it was in use. Start again.", "path")

        def build(folder: Path) -> None:
            if self._stamp(path) != cache.name:
                raise changed
            with self._source(path) as opened:
                notes = self._convert(opened, folder, progress)
            for outdated in cache.parent.glob("[0-9a-f]" * 16):
                if outdated != cache:
                    _retire(outdated, folder)
            for note in notes:
                logging.getLogger(__name__).warning(note)

        build_once(cache, build)
        about = _read_about(cache)
        content = about["sha256"], about["categorical"]
        if cache.name != self._stamps_seen[path] and content != self._contents_seen.get(source):
            raise changed
        self._stamps_seen[path], self._contents_seen[source] = cache.name, content
        return cache

    def _stamp(self, path: Path) -> str:
        """A hash of the files' names, sizes and times of change, which tells when to read again."""
        stamp = hashlib.sha256(bytes(_RECIPE))
        with reading(path, "Is it damaged? Check its permissions too, and look for broken links."):
            if not path.exists():
                raise DataError(
                    f"{path} does not exist. Give an .npz or HDF5 file, or a folder.", "path"
                )
            folder, sheet = self._folder(path), self._sheet(path)
            beside = [sheet] if sheet else []
            for file in folder.files() if folder else linked_files(path) + beside:
                stat = file.stat()
                stamp.update(
                    ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode()
                )
        return stamp.hexdigest()[:16]

    def _folder(self, path: Path) -> ImageFolder | None:
        return None if self.features else find_folder(path, self.labels)

    def _sheet(self, path: Path) -> Path | None:
        """The table that `labels` names beside a file, if it is not an array's name."""
        sheet = path.parent / user_path(self.labels or ".")
        return sheet if sheet.suffix.lower() in TABLES + PARQUET else None

    @contextmanager
    def _source(self, path: Path) -> Iterator[Source]:
        named = self._named_columns()
        with reading(path, "Is it damaged or incomplete?"):
            if folder := self._folder(path):
                yield folder.source(self.resolution is not None, named)
            elif path.is_file() and path.suffix.lower() in TABLES + PARQUET:
                self._refuse("a table of features", "images", "labels")
                yield table_source(path, self.features, self.factors, named)
            elif self.features:
                raise DataError(
                    f"features is for a table's columns, and {path} is none.", "features"
                )
            elif is_annotated(path):
                self._refuse("AnnData", "labels")
                matrix = "X" if self.images == "images" else self.images
                yield annotated_source(read_annotated(path), matrix, self.factors)
            else:
                with ArrayFile(path) as file:
                    if (sparse := file.sparse()) is None:
                        vectors = [name for name in (self.pair_by, self.group_by) if name]
                        yield array_source(file, self.images, self.labels, self.layout, vectors)
                    else:
                        sheet = self._sheet(path)
                        self._refuse("one sparse matrix", "images", *([] if sheet else ["labels"]))
                        yield sparse_source(sparse, path, sheet, named)

    def _refuse(self, held: str, *settings: str) -> None:
        """Those of the settings that were given, and would do nothing."""
        for key in settings:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise DataError(f"{key} does not apply to {self.path}, which holds {held}.", key)

    def _named_columns(self) -> list[str]:
        return [*(self.factors or ()), *filter(None, [self.pair_by, self.group_by])]

    def _convert(self, source: Source, folder: Path, progress: Progress) -> list[str]:
        """Write the cache, and return what the user should be told."""
        shape, convert = self._conversion(source)
        columns = dict(source.columns)
        notes: list[str] = []
        groups: dict[str, np.ndarray] = {}
        if self.pair_by:
            groups["groups"] = self._pairs(self.pair_by, columns, notes)
        if self.group_by:
            name = self._column_name(self.group_by, source.columns, "group_by")
            groups["split_groups"] = read_groups(name, source.columns[name], self.missing, notes)
            if not any(matching(factor, [name]) for factor in self.factors or ()):
                columns.pop(name, None)
        found = chosen_factors(columns, self.factors, self.categorical, self.missing, notes)
        # Read again, since the first reading passes numbers of which only the order is certain.
        measured = {
            f.name: f.numbers()
            if f.one_hot
            else read_factor(f.name, columns[f.name], [], missing=self.missing).numbers()
            for f in continuous_factors(found, self.continuous, self.bins, notes)
        }
        bins = dict.fromkeys(measured, self.bins or CONTINUOUS_BINS)
        cut = [indexed(factor, bins.get(factor.name, self.bins)) for factor in found]
        factors = np.array([indices for indices, _ in cut], np.int64).reshape(-1, source.rows).T
        names = [factor.name for factor in found]
        used = {name for factor in found for name in factor.one_hot or [factor.name]}
        digests: list[bytes] = []
        extremes: list[float] = []

        def blocks() -> Iterator[np.ndarray]:
            for block in map(convert, source.blocks()):
                exact = block if block.dtype == np.uint8 else block.astype("<f8")
                digests.extend(hashlib.sha256(row).digest() for row in exact)
                extremes.extend((float(block.min()), float(block.max())))
                yield block

        write_images(
            folder, blocks(), (source.rows, *shape), f"Converting {self.path.name}", progress
        )
        # Sorting by factors, and then by pixels, makes the order of the source irrelevant.
        hashes = np.array(digests, "S32")
        keys = [*measured.values(), hashes, *factors.T[::-1]]
        order = np.lexsort(keys) if names else np.arange(source.rows)
        content = hashlib.sha256(json.dumps([shape, names]).encode())
        content.update(hashes[order].tobytes() + factors[order].astype("<i8").tobytes())
        for kind, numbers in groups.items():
            content.update(numbers[order].astype("<i8").tobytes())
            np.save(folder / f"{kind}.npy", numbers[order])
        unused = {name: column for name, column in columns.items() if name not in used}
        likely = {} if self.group_by else dict(likely_groups({**unused, **source.spare}, found))
        np.save(folder / "order.npy", order)
        np.save(folder / "factors.npy", factors[order])
        if measured:
            np.save(folder / "values.npy", [values[order] for values in measured.values()])
        about = {
            "path": str(self.path),
            "sha256": content.hexdigest(),
            "rows": source.rows,
            "image_shape": shape,
            "range": [min(extremes), max(extremes)],
            "values": {name: values for name, (_, values) in zip(names, cut, strict=True)},
            "categorical": [factor.name for factor in found if factor.categorical],
            "continuous": list(measured),
            "ignored": [*unused, *source.unused],
            "likely_groups": list(likely),
        }
        (folder / "about.json").write_text(json.dumps(about))
        return [*source.notes, *(f"{self.path}: {note}" for note in notes)]

    def _column_name(self, given: str, columns: Collection[str], setting: str) -> str:
        if (name := known_name(given, columns)) not in columns:
            hint = suggest(given, columns)
            raise DataError(f"{self.path} has no column '{given}'. {hint}", setting)
        return name

    def _pairs(self, pair_by: str, columns: dict[str, Column], notes: list[str]) -> np.ndarray:
        """Take that column out of `columns`, and number its values."""
        name = self._column_name(pair_by, columns, "pair_by")
        ids = read_factor(name, columns.pop(name), notes, True, self.missing, order_only=True)
        distinct, groups = np.unique(ids.values, return_inverse=True)
        if len(distinct) == len(groups):
            raise DataError(f"No two rows of {self.path} have the same '{name}'.", "pair_by")
        return ids.filled(groups)

    def _conversion(
        self, source: Source
    ) -> tuple[tuple[int, ...], Callable[[np.ndarray], np.ndarray]]:
        """The shape of a cached row, and what turns a block of the source into such rows."""
        if len(source.image_shape) == 1:
            self._refuse("vectors", "resolution", "pixel_range", "layout")
            if source.rows < 2 or not source.image_shape[0]:
                raise DataError(f"{self.path} needs at least 2 vectors, one in each row.", "path")
            return source.image_shape, partial(checked_vectors, source=self.path)
        self._refuse("images", "scaling")
        height, width, channels = source.image_shape
        if source.rows < 2 or min(height, width) < 4:
            raise DataError(
                f"{self.path} holds {source.rows} images of {height} × {width} pixels. At least 2 "
                "of 4 × 4 are needed, with the images along the first axis.",
                "path",
            )
        size = self.resolution or height, self.resolution or width
        black, white = self._black_and_white(source)

        def convert(block: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(area_resize(self._to_bytes(block, black, white), *size))

        return (*size, channels), convert

    def _black_and_white(self, source: Source) -> tuple[float, float]:
        if self.pixel_range:
            if self.pixel_range[0] >= self.pixel_range[1]:
                raise DataError(
                    "pixel_range must be [black, white], the lower first.", "pixel_range"
                )
            return self.pixel_range
        low, high, whole = np.inf, -np.inf, True
        for block in source.blocks():
            low, high = np.minimum(low, block.min()), np.maximum(high, block.max())
            if block.dtype == np.uint8 and high > 1:
                return 0, 255
            whole = whole and (block.dtype.kind != "f" or np.array_equal(block, np.rint(block)))
        if not np.isfinite([low, high]).all():
            raise DataError(f"The images of {self.path} hold NaN or infinite pixels.", "path")
        if low >= -1e-3 and high <= 1 + 1e-3:
            return 0, 1
        # Fractions that end a little above 1 are overshoot far more often than very dark images.
        if low >= 0 and high <= 255.5 and (whole or high > 16):
            return 0, 255
        raise DataError(
            f"The pixels of {self.path} run from {low:g} to {high:g}, which is neither 0 to 1 nor "
            "0 to 255. Set pixel_range to the values of black and white, such as [-1, 1].",
            "pixel_range",
        )

    def _to_bytes(self, block: np.ndarray, black: float, white: float) -> np.ndarray:
        if block.dtype == np.uint8 and (black, white) == (0, 255):
            return block
        scaled = np.rint((block.astype(np.float64) - black) * (255 / (white - black)))
        if not (scaled.min() >= 0 and scaled.max() <= 255):
            raise DataError(
                f"{self.path} has pixels from {block.min():g} to {block.max():g}, outside "
                f"pixel_range [{black:g}, {white:g}]. Widen it, or clip the images.",
                "pixel_range",
            )
        return scaled.astype(np.uint8)


def _read_about(cache: Path) -> dict[str, Any]:
    with reading(cache, "Delete that folder and it is made again."):
        return dict(json.loads((cache / "about.json").read_text()))


def _retire(outdated: Path, new: Path) -> None:
    """Delete a conversion. Unchanged images move over, since jobs on other hosts may map them."""
    with suppress(OSError):
        if filecmp.cmp(outdated / "images.npy", new / "images.npy", shallow=False):
            (outdated / "images.npy").replace(new / "images.npy")
    shutil.rmtree(outdated, ignore_errors=True)
