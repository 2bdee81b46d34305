"""The ground that all metrics with ground-truth factors share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from disbench.base.errors import listed
from disbench.base.text import known_name
from disbench.metrics import diagnostics
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import Metric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import varies
from disbench.metrics.partly_labelled import factor_by_factor
from disbench.metrics.reduction import by_pca
from disbench.metrics.sample import Sample

MIN_ROWS = 100
NO_BLOCKS = "is not defined for these blocks of latents, unless with `reduce: pca`"
ONE_FACTOR = "needs two factors that vary, and there is one"
ALL_CONSTANT = "every latent is constant"
# Instance 3 of the cars has nothing in common with instance 3 of the animals.
UNSCORED = {"smallnorb": ("instance",)}
_OURS = "not redefined by the metric"

Check = Callable[[Sample], Iterator[str]]


class SupervisedMetric(Metric):
    """Leaves out constant factors and runs the checks, so that `measure` is the definition."""

    fits_on_split: ClassVar[bool] = False
    handles_blocks: ClassVar[bool] = True
    handles_discrete: ClassVar[bool] = False  # if not all blocks, then those of class probabilities
    by_factor: ClassVar[bool] = False  # whether `join` makes the score from those of single factors
    quicker = "`med`, `mig` and `downstream` are quick at any width, and so is `reduce: pca`."
    checks: ClassVar[tuple[Check, ...]] = ()

    leave_out: tuple[str, ...] | None = Field(None, exclude_if=lambda names: not names)
    """Factors not to score. By default SmallNORB's `instance`, as in disentanglement_lib."""
    reduce: Annotated[Literal["pca"] | None, _OURS] = Field(
        default=None, exclude_if=lambda how: how is None
    )
    """Score principal components: the first of each block, or the first 10 of a flat code."""
    reduce_to: PositiveInt | None = Field(default=None, exclude_if=lambda count: count is None)
    """Another number of components."""

    @model_validator(mode="after")
    def _reduce_to_needs_reduce(self) -> Self:
        if self.reduce_to and not self.reduce:
            raise ValueError("reduce_to needs `reduce: pca`")
        return self

    def prepared(self, sample: Sample) -> tuple[Sample, list[str]]:
        # A plug-in may have a setting of its own with this name.
        if not self.reduce or _OURS not in type(self).model_fields["reduce"].metadata:
            return sample, []
        sample, note = by_pca(sample, self.reduce_to)
        return sample, [note]

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        usual = (known_name(name, factor_names) for name in UNSCORED.get(dataset or "", ()))
        default = [name for name in usual if name in factor_names]
        names = default if self.leave_out is None else self.leave_out
        chosen = sorted({factor_index(name, factor_names) for name in names})
        left_out = tuple(factor_names[k] for k in chosen) if chosen or default else None
        return self.model_copy(update={"leave_out": left_out})

    def _wanted(self, sample: Sample) -> np.ndarray:
        return np.array([name not in (self.leave_out or ()) for name in sample.factor_names], bool)

    @abstractmethod
    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        """Score a sample in which every factor varies (on both sides of the split, if used)."""

    def usable_factors(self, sample: Sample) -> np.ndarray:
        """A mask [K] of the factors that can be scored."""
        sides = sample.split(sample.classes) if self.fits_on_split else (sample.classes,)
        return np.logical_and.reduce([self._wanted(sample), *map(varies, sides)])

    def join(self, sample: Sample, columns: Result) -> Result:
        """The score, from what each factor gave alone. `columns.values` are their means."""
        return columns

    def compute_partly(self, sample: Sample, rng: np.random.Generator) -> Result:
        if not self.by_factor:
            return super().compute_partly(sample, rng)

        def alone(k: int, rows: Sample) -> Result:
            others = sample.factor_names[:k] + sample.factor_names[k + 1 :]
            return self.model_copy(update={"leave_out": others}).compute(rows, rng)

        wanted = np.flatnonzero(self._wanted(sample)).tolist()
        return widen(*factor_by_factor(sample, wanted, alone, self.join))

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        if len(sample.labels) < MIN_ROWS:
            raise NotApplicable(f"too few rows: {len(sample.labels)}, of at least {MIN_ROWS}")
        blocks = sample.has_continuous_blocks if self.handles_discrete else sample.blocks
        if blocks and not self.handles_blocks:
            raise NotApplicable(NO_BLOCKS)
        if self.fits_on_split and not 0 < sample.train_rows < len(sample.codes):
            raise NotApplicable("every labelled row is on one side of the split")
        wanted = self._wanted(sample)
        for k in sample.categorical:
            if wanted[k] and 2 * (count := sample.classes[:, k].max() + 1) > len(sample.codes):
                raise NotApplicable(
                    f"too few rows for {count} classes of {sample.factor_names[k]}; is it an id?"
                )
        usable = self.usable_factors(sample)
        where = " on the training or the test rows" if self.fits_on_split else ""
        if not usable.any():
            raise NotApplicable(
                f"every factor is {'' if wanted.all() else 'left out or '}constant{where}"
            )

        narrowed = keep_factors(sample, usable)
        result = self.measure(narrowed, rng)
        checks: list[Check] = [
            diagnostics.few_rows,
            diagnostics.constant_codes,
            diagnostics.stray_classes,
        ]
        checks += self.checks
        if self.fits_on_split:
            checks.append(diagnostics.uneven_split)
        warnings = [warning for check in checks for warning in check(narrowed)]
        if constant := [sample.factor_names[k] for k in np.flatnonzero(wanted & ~usable)]:
            warnings.append(f"factors that are constant{where} were left out: {listed(constant)}")
        return widen(replace(result, warnings=[*warnings, *result.warnings]), usable)


keep_factors = Sample.with_factors


def widen(result: Result, keep: np.ndarray) -> Result:
    """Undo `keep_factors` in a result's arrays, with NaN for the factors that were left out."""

    def fill(array: np.ndarray) -> np.ndarray:
        wide = np.full((*array.shape[:-1], len(keep)), np.nan)
        wide[..., keep] = array
        return wide

    return replace(
        result,
        matrix=None if result.matrix is None else fill(result.matrix),
        per_factor={part: fill(scores) for part, scores in result.per_factor.items()},
    )


def mean_over_factors(scores: np.ndarray, matrix: np.ndarray | None = None) -> Result:
    """The result of a metric that is the plain mean of [K] per-factor scores."""
    return Result(float(scores.mean()), matrix, {"": scores})
