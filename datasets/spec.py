"""A data set's settings: what a study says under `dataset`."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from disbench.base.errors import listed
from disbench.datasets.cache import Progress
from disbench.datasets.dataset import Dataset, DatasetInfo, Reader
from disbench.datasets.errors import DataError
from disbench.datasets.vectors import ScalingName, is_standardised

FEWEST_VALIDATION_ROWS = 30


@dataclass(frozen=True)
class Contents:
    """What a set holds, before any resizing or splitting, and its default sizes."""

    name: str
    image_shape: tuple[int, ...]
    factors: dict[str, int]
    test_size: int
    train_size: int | None = None  # None: as many as there are
    categorical: tuple[str, ...] = ()
    default_pair: tuple[str, str] | None = None
    rows: int | None = None  # None: the full grid of the factors
    # Where the makers split the set: this many first rows train, and this many last rows test.
    official_split: tuple[int, int] | None = None
    value_range: tuple[float, float] = (0, 1)  # of vectors
    scaling: ScalingName = "auto"
    paired: bool = False

    @property
    def factor_sizes(self) -> tuple[int, ...]:
        return tuple(self.factors.values())

    def __len__(self) -> int:
        return math.prod(self.factor_sizes) if self.rows is None else self.rows


class DatasetSpec(BaseModel):
    """The settings that every data set has."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    resolution: int | None = Field(
        default=None,
        ge=4,
        le=64,
        description="The images' height and width, from 4 to 64. They are resized by area "
        "averaging, so binary images get grey edges.",
    )
    train_size: int | None = Field(
        default=None, ge=1, description="The number of training rows that a regime draws."
    )
    test_size: int | None = Field(
        default=None, ge=1, description="The number of test rows, which are held out first."
    )
    split_seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        description="Seeds the choice of training and test rows. A run's seed does not affect it.",
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A queued job may have been pickled before some settings existed."""
        fields = type(self).model_fields
        defaults = {
            name: field.default for name, field in fields.items() if not field.is_required()
        }
        super().__setstate__(state | {"__dict__": defaults | state["__dict__"]})

    @abstractmethod
    def contents(self) -> Contents:
        """What the set holds."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Differs whenever the same settings could give other images or factors."""

    @abstractmethod
    def prepare(self, progress: Progress | None = None) -> None:
        """Download, render or convert whatever the cache lacks."""

    @abstractmethod
    def _open(self) -> tuple[np.ndarray, Reader]:
        """The prepared set's factors [N, K], and a reader of its images."""

    def info(self) -> DatasetInfo:
        """Shapes and factors. Raises DataError for settings that cannot work."""
        contents = self.contents()
        self.sizes()
        shape = contents.image_shape
        if self.resolution and len(shape) == 1:
            raise DataError("resolution does not apply to vectors.", "resolution")
        return DatasetInfo(
            name=contents.name,
            image_shape=(self.resolution, self.resolution, shape[2]) if self.resolution else shape,
            factor_names=tuple(contents.factors),
            factor_sizes=contents.factor_sizes,
            categorical=tuple(
                k for k, name in enumerate(contents.factors) if name in contents.categorical
            ),
            default_pair=contents.default_pair,
            value_range=contents.value_range,
            paired=contents.paired,
            standardised=is_standardised(contents.scaling, *contents.value_range),
        )

    def summary(self) -> str:
        """One line on what the set holds."""
        info = self.info()
        sizes = dict(zip(info.factor_names, map(str, info.factor_sizes), strict=True))
        sizes |= dict.fromkeys(self.continuous_values(), "continuous")
        factors = [f"{name} ({size})" for name, size in sizes.items()]
        rows = f"vectors of {info.image_shape[0]:,}" if info.vectors else "images"
        if info.standardised:
            rows += ", standardised by the training rows"
        return f"{len(self.contents()):,} {rows}; {listed(factors) or 'no factors'}"

    def params(self) -> dict[str, Any]:
        """The settings as JSON values, with the defaults filled in."""
        height, *rest = self.info().image_shape
        train_size, test_size = self.sizes()
        return self.model_dump(mode="json") | {
            "resolution": height if rest[:1] == [height] else None,
            "train_size": train_size,
            "test_size": test_size,
        }

    def load(self) -> Dataset:
        """The data, prepared first if need be."""
        info = self.info()
        self.prepare()
        return Dataset(info, *self._open())

    def factor_indices(self) -> np.ndarray:
        """[N, K], as in `load().factors`. A set that knows them without its files needs none."""
        return self.load().factors

    def continuous_values(self) -> dict[str, np.ndarray]:
        """[N] for each continuous factor: the numbers that its indices were made of."""
        return {}

    def sizes(self) -> tuple[int, int]:
        """(training rows, test rows), with the defaults filled in."""
        contents = self.contents()
        test_size = self._test_size(contents)
        most_train, most_test = contents.official_split or (
            len(contents) - test_size,
            len(contents) - 1,
        )
        if test_size > most_test:
            raise DataError(
                f"test_size is {test_size:,}, but this data set can spare at most {most_test:,} "
                "rows for testing. Lower test_size.",
                "test_size",
            )
        train_size = self.train_size or min(contents.train_size or most_train, most_train)
        if train_size > most_train:
            fix = "train_size" if contents.official_split else "train_size or test_size"
            raise DataError(
                f"train_size is {train_size:,}, but this data set has {most_train:,} rows to train "
                f"on once the {test_size:,} test rows are held out. Lower {fix}.",
                "train_size",
            )
        return train_size, test_size

    def _test_size(self, contents: Contents) -> int:
        return self.test_size or contents.test_size

    def validation_size(self) -> int:
        """As many as the test rows, up to a fifth of the rest. Raises DataError if too few."""
        contents, (train_size, test_size) = self.contents(), self.sizes()
        rest = contents.official_split[0] if contents.official_split else len(contents) - test_size
        size = min(test_size, rest // 5)
        if size < FEWEST_VALIDATION_ROWS:
            raise DataError(
                f"too few rows for three splits: with {test_size:,} to test on and {rest:,} left, "
                f"`tune` would have {size:,} validation rows, and needs {FEWEST_VALIDATION_ROWS}. "
                "The validation split has test_size rows, but at most a fifth of those that are "
                "left.",
                "test_size",
            )
        if self.train_size and train_size > rest - size:
            raise DataError(
                f"too few rows for three splits: train_size is {train_size:,}, but {rest - size:,} "
                f"are left beside the test rows and the {size:,} validation rows of `tune`. "
                "Lower train_size, or leave it out.",
                "train_size",
            )
        return size

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        """[n]: a number for each row. Rows that share one show the same thing."""
        return rows

    def partition(self, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        """(rows that regimes may train on, test rows in random order). They never overlap."""
        contents = self.contents()
        _, test_size = self.sizes()
        if contents.official_split:
            train, test = contents.official_split
            return np.arange(train), len(contents) - test + rng.permutation(test)[:test_size]
        rows = rng.permutation(len(contents))
        return np.sort(rows[test_size:]), rows[:test_size]
