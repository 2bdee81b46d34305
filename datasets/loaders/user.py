"""A user's own data: its settings, its splits, and which conversion of it is current."""

import hashlib
import logging
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from disbench.base.errors import listed
from disbench.base.factors import UNKNOWN
from disbench.base.groups import leading, leak_warning
from disbench.base.paths import user_path
from disbench.datasets.cache import Progress, build_once, data_home, read_array, silent
from disbench.datasets.conversion import convert, read_about, retire
from disbench.datasets.dataset import Dataset, Reader
from disbench.datasets.errors import DataError
from disbench.datasets.opening import open_source, stamp_of
from disbench.datasets.spec import Contents, DatasetSpec
from disbench.datasets.vectors import ScalingName

_UNSTORED = (
    *("path", "images", "labels", "features", "layout", "pixel_range"),
    *("missing", "continuous", "pair_by"),
)


class UserData(DatasetSpec):
    """Your own images or vectors: a file of arrays, AnnData, a table, or a folder of images."""

    path: Path = Field(description="The file or folder, relative to the study file.")
    images: str = Field(
        default="images",
        description="The name of the array that holds the images or vectors.",
        exclude_if=lambda v: v == "images",
    )
    labels: str | None = Field(
        default=None,
        description="Where the factors are: an array, an HDF5 group or a table. By default the "
        "array `factors`, or the folder's only CSV.",
        exclude_if=lambda v: v is None,
    )
    features: tuple[str, ...] = Field(
        default=(),
        description="The columns of a table that form its vectors. By default all the other "
        "columns of numbers. It is needed where a column of whole numbers might be a label or an "
        "id.",
        exclude_if=lambda v: not v,
    )
    resolution: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="Resize the images to a square of this side, from 4 to 1024. It is needed if "
        "they differ in size.",
    )
    factors: tuple[str, ...] | None = Field(
        default=None,
        description="The columns to use as factors, by name or by a pattern such as `pos_*`. By "
        "default all of them, but a table of vectors or an AnnData needs this setting.",
    )
    categorical: tuple[str, ...] = Field(
        default=(),
        description="Factors whose numbers have no order. Factors in words are always categorical.",
    )
    continuous: tuple[str, ...] = Field(
        default=(),
        description="Factors whose own values the metrics get. Those with many fractional values "
        "are continuous without being listed.",
        exclude_if=lambda v: not v,
    )
    bins: int | None = Field(
        default=None,
        ge=2,
        description="Cut each ordered factor that has more values into this many bins of equal "
        "count. Metrics then get the bins too, unless the factor is listed under `continuous`.",
    )
    layout: Literal["auto", "channels_first", "channels_last"] = "auto"
    """Which axis of the images holds the channels, if their shape does not tell."""
    pixel_range: tuple[float, float] | None = Field(
        default=None,
        description="The values of black and white, such as `[-1, 1]`. It is needed unless they "
        "are 0 and 1, or 0 and 255.",
    )
    scaling: ScalingName = Field(
        default="auto",
        description="Whether to standardise each feature of vectors. `auto` does so unless all "
        "values lie between 0 and 1.",
        exclude_if=lambda v: v == "auto",
    )
    missing: float | str | None = Field(
        default=None,
        description="A value that stands for a missing label, such as -1. NaN and a blank always "
        "do.",
        exclude_if=lambda v: v is None,
    )
    pair_by: str | None = Field(
        default=None,
        description="A column, or an array [N]. Rows with the same value in it form pairs, for "
        "`pairing: given`.",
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
        kept = {key: value for key, value in super().params().items() if key not in _UNSTORED}
        as_read = {"factors": list(about["values"]), "categorical": about["categorical"]}
        return kept | as_read | ({"group_by": about["group_by"]} if self.group_by else {})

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
            line += (
                f"; {len(tested):,} of {groups.max() + 1:,} groups of {self.group_by} are for "
                "testing"
            )
        return line + (f"; ignored: {ignored}" if ignored else "")

    def warnings(self) -> list[str]:
        """What may make every score on this data misleading."""
        names = self._about()["likely_groups"]
        return [leak_warning(name, f"set group_by to {name}") for name in names]

    def tell(self) -> None:
        """Log how the file was read, unless this process has. Any other may have converted it."""
        _tell(self._cache(), *self._about()["notes"])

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
                f"The test rows take all {len(order):,} groups of {self.group_by}, since the test "
                f"split needs at least two groups and {wanted:,} rows. Lower test_size, or choose "
                "a column with more values.",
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
        return read_about(self._cache())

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
            self._stamps_seen[path] = stamp_of(self, path)
        settings = self.model_dump_json(exclude={"path", "train_size", "test_size", "split_seed"})
        source = hashlib.sha256(ascii((str(path), settings, 1)).encode()).hexdigest()[:16]
        cache = data_home() / "user" / source / self._stamps_seen[path]
        if not cache.exists():
            cache = cache.with_name(stamp_of(self, path))
        changed = DataError(f"{path} changed while it was in use. Start again.", "path")

        def build(folder: Path) -> None:
            if stamp_of(self, path) != cache.name:
                raise changed
            with open_source(self, path) as opened:
                convert(self, opened, folder, progress)
            for outdated in cache.parent.glob("[0-9a-f]" * 16):
                if outdated != cache:
                    retire(outdated, folder)
            _tell(cache, *read_about(folder)["notes"])

        build_once(cache, build)
        about = read_about(cache)
        content = about["sha256"], about["categorical"]
        if cache.name != self._stamps_seen[path] and content != self._contents_seen.get(source):
            raise changed
        self._stamps_seen[path], self._contents_seen[source] = cache.name, content
        return cache


@lru_cache
def _tell(cache: Path, *notes: str) -> None:
    for note in notes:
        logging.getLogger(__name__).warning(note)
