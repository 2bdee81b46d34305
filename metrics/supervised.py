"""The ground that all metrics with ground-truth factors share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from disbench.base.errors import listed
from disbench.base.text import known_name
from disbench.metrics import diagnostics, per_class
from disbench.metrics.arrays import factor_index
from disbench.metrics.base import ContinuousMetric, Result
from disbench.metrics.errors import NotApplicable
from disbench.metrics.numerics import varies
from disbench.metrics.sample import Sample

MIN_ROWS, FLAT_COMPONENTS = 100, 10
NO_BLOCKS = "is not defined for these blocks of latents, unless you set `reduce: pca`"
ONE_FACTOR = "needs two factors that vary, and there is one"
ALL_CONSTANT = "every latent is constant"
# Instance 3 of the cars has nothing in common with instance 3 of the animals.
UNSCORED = {"smallnorb": ("instance",)}
_INHERITED = "not redefined by the metric"

Check = Callable[[Sample], Iterator[str]]


class SupervisedMetric(ContinuousMetric):
    """Leaves out constant factors and runs the checks, so that `measure` is the definition."""

    fits_on_split: ClassVar[bool] = False
    handles_blocks: ClassVar[bool] = True
    handles_discrete: ClassVar[bool] = False  # if not all blocks, then those of class probabilities
    by_factor: ClassVar[bool] = False  # whether `join` makes the score from those of single factors
    splits_classes: ClassVar[bool] = True  # whether `per_class` applies
    quicker = "`med`, `mig` and `downstream` are quick at any width, and so is `reduce: pca`."
    checks: ClassVar[tuple[Check, ...]] = ()

    leave_out: tuple[str, ...] | None = Field(None, exclude_if=lambda names: not names)
    """Factors not to score. On SmallNORB the default is `instance`, which no encoder can know."""
    reduce: Annotated[Literal["pca"] | None, _INHERITED] = Field(
        default=None, exclude_if=lambda how: how is None
    )
    """`pca` scores principal components in place of the latents: the first of each block, or the
    first 10 of a code without blocks.
    """
    reduce_to: PositiveInt | None = Field(default=None, exclude_if=lambda count: count is None)
    """How many components `reduce` keeps, of each block or of the whole code."""
    per_class: Annotated[bool, _INHERITED] = Field(default=False, exclude_if=lambda on: not on)
    """Score each class against the rest, as a factor of its own. Reports mark this as our variant.
    `higgins`, `kim_mnih`, `pairwise_entanglement` and `class_recovery` refuse it.
    """

    @model_validator(mode="after")
    def _reduce_to_needs_reduce(self) -> Self:
        if self.reduce_to and not self.reduce:
            raise ValueError("reduce_to needs `reduce: pca`")
        return self

    @model_validator(mode="after")
    def _per_class_applies(self) -> Self:
        if self.per_class and not self.splits_classes:
            raise ValueError("per_class does not apply to this metric")
        for key in ("max_depth", "factors") if self._is_on("per_class") else ():
            if getattr(self, key, None):
                raise ValueError(f"{key} counts whole factors, so it cannot go with per_class")
        return self

    def _is_on(self, key: str) -> bool:
        """A plug-in may have a setting of its own with that name."""
        return bool(getattr(self, key)) and _INHERITED in type(self).model_fields[key].metadata

    def recast(self, sample: Sample) -> tuple[Sample, Callable[[Result], Result]]:
        if not self._is_on("per_class"):
            return super().recast(sample)
        split, owners = per_class.by_class(sample, self.leave_out or ())
        return split, partial(per_class.by_factor, owners=owners)

    def prepared(self, sample: Sample) -> tuple[Sample, list[str]]:
        if not self._is_on("reduce"):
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
            raise NotApplicable(
                f"too few rows: {len(sample.labels)}, and it needs at least {MIN_ROWS}"
            )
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

        narrowed = sample.with_factors(usable)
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


def factor_by_factor(
    sample: Sample,
    factors: list[int],
    score: Callable[[int, Sample], Result],
    join: Callable[[Sample, Result], Result],
) -> tuple[Result, np.ndarray]:
    """`score` each factor on the rows where it is known, and `join` the columns that this gives.

    Also returns the mask [K] of the factors that had a score.
    """
    assert sample.known is not None
    results, refused = {}, {}
    for k in factors:
        try:
            results[k] = score(k, sample.where(sample.known[:, k]))
        except NotApplicable as reason:
            refused[sample.factor_names[k]] = str(reason)
    if not results:
        raise NotApplicable(next(iter(refused.values()), "every factor is left out"))
    scored = np.isin(np.arange(len(sample.factor_names)), [*results])
    first = next(iter(results.values()))
    per_factor = {
        part: np.array([r.per_factor[part][k] for k, r in results.items()])
        for part in first.per_factor
        if all(part in r.per_factor for r in results.values())
    }
    matrices = [r.matrix[:, k] for k, r in results.items() if r.matrix is not None]
    columns = Result(
        {part: scores.mean() for part, scores in per_factor.items()},
        np.transpose(matrices) if matrices else None,
        per_factor,
        first.missing,
    )
    joined = join(sample.with_factors(scored), columns)
    counts = [f"{sample.factor_names[k]} {sample.known[:, k].sum():,}" for k in results]
    said = dict.fromkeys(warning for r in (*results.values(), joined) for warning in r.warnings)
    common = set.intersection(*(set(r.warnings) for r in results.values()))
    warnings = [
        f"labels are missing, so each factor has rows of its own: {listed(counts)}",
        *(f"{name} was left out: {reason}" for name, reason in refused.items()),
        *(text for text in said if text in common or not text.startswith(diagnostics.MEANINGLESS)),
    ]
    return replace(joined, warnings=warnings), scored


def by_pca(sample: Sample, components: int | None) -> tuple[Sample, str]:
    """Keep the first components of each block, or of a code without blocks, and say so.

    As in DisDiff, they are fitted on all rows and are not whitened. A sample with codes of the
    training rows is fitted on those.
    """
    from sklearn.decomposition import PCA

    groups = sample.units if sample.blocks else [list(range(sample.codes.shape[1]))]
    wanted = components or (1 if sample.blocks else FLAT_COMPONENTS)
    fitted_on = (sample.training or sample).codes
    with np.errstate(invalid="ignore"):  # a constant block has no shares of variance
        fits = [
            PCA(min(wanted, len(group), len(fitted_on)), random_state=0).fit(fitted_on[:, group])
            for group in groups
        ]
    ends = np.cumsum([fit.n_components_ for fit in fits]).tolist()
    blocks = tuple(tuple(range(*span)) for span in zip([0, *ends], ends, strict=False))

    def reduced(rows: Sample) -> Sample:
        parts = [fit.transform(rows.codes[:, g]) for fit, g in zip(fits, groups, strict=True)]
        return replace(
            rows,
            codes=np.hstack(parts),
            blocks=blocks if sample.blocks and ends[-1] > len(blocks) else None,
            logvar=None,
            partial_logvar=None,
            discrete=(),
            sensitive={},
            training=rows.training and reduced(rows.training),
        )

    each = f"each of {len(groups)} blocks" if sample.blocks else f"{len(groups[0])} latents"
    return reduced(sample), f"reduce: pca kept {fits[0].n_components_} of the components of {each}"


def widen(result: Result, keep: np.ndarray) -> Result:
    """Undo `with_factors` in a result's arrays, with NaN for the factors that were left out."""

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
