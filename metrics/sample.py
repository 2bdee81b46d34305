"""The arrays that a metric sees, and their one validating constructor."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from disbench.base.errors import UsageError
from disbench.base.factors import CONTINUOUS_BINS, Factor, is_continuous, read_factor
from disbench.base.groups import leading, read_groups
from disbench.metrics import arrays
from disbench.metrics.errors import InputError, MetricWarning, NotApplicable
from disbench.metrics.numerics import dense_ranks, equal_count_bins

OPTIONAL = (
    "logvar",
    "partial_logvar",
    "extras",
    "sensitive",
    "decoder",
    "training_factors",
    "tied_pairs",
    "training",
)
"""The fields of a sample that a metric gets only if it `needs` them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Codes and what is known about their rows. Build one with `make_sample`."""

    codes: np.ndarray
    """[N, D] float64. A latent that varies only by rounding is exactly constant."""
    factors: np.ndarray | None
    """[N, K]: int64 or float64, with -1 where a label is not `known`. None for unlabelled data."""
    factor_names: tuple[str, ...]
    categorical: tuple[int, ...]
    """The factors whose values have no order."""
    train_rows: int
    """Predictors are fitted on the first `train_rows` rows and tested on the rest."""
    logvar: np.ndarray | None = None
    """[N, D] log-variances of Gaussian posteriors whose means are `codes`."""
    blocks: tuple[tuple[int, ...], ...] | None = None
    """A partition of the latents, or None if each stands alone."""
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Per-row arrays from the model, in nats: "nll" (−log p(x|z) at one draw) and "kl"."""
    sensitive: Mapping[str, int] = field(default_factory=dict)
    """Factor name -> the latent that is trained to hold it."""
    decoder: Any = None
    text_factors: tuple[str, ...] = ()
    """The names of the factors that came as labels, and were numbered in sorted order."""
    partial_logvar: np.ndarray | None = None
    """[N, G] from a model without `logvar`, whose first G latents, or none, are Gaussian."""
    discrete: tuple[tuple[int, ...], ...] = ()
    """The latents that are each discrete variable's class probabilities; one for a Bernoulli."""
    training_factors: np.ndarray | None = None
    """[M, K] factors of rows that the model was trained on, if they are known."""
    known: np.ndarray | None = None
    """[N, K] where `factors` has a label, if some are missing. `Metric.compute` never gets one."""
    tied_pairs: tuple[tuple[str, str], ...] = ()
    """The pairs of factors that the training rows tie together, or would."""
    training: "Sample | None" = None
    """The codes and factors of training rows, for a metric that has `fit_on: train`."""
    groups: np.ndarray | None = None
    """[N]: rows with one number, such as a patient's, are on one side of the split."""
    measured: tuple[str, ...] = ()
    """The factors that the data says are continuous, however few values these rows have."""

    @property
    def labels(self) -> np.ndarray:
        """`factors`, for a metric that has no score without them."""
        if self.factors is None:
            raise NotApplicable("needs factors, and the data has none")
        return self.factors

    @property
    def units(self) -> list[list[int]]:
        """The latents of each block; without blocks, one latent apiece."""
        if self.blocks is None:
            return [[j] for j in range(self.codes.shape[1])]
        return [list(block) for block in self.blocks]

    @property
    def variables(self) -> list[tuple[int, ...]]:
        """The latents one by one, but with those of a discrete variable together."""
        groups = {j: group for group in self.discrete for j in group}
        return list(dict.fromkeys(groups.get(j, (j,)) for j in range(self.codes.shape[1])))

    @property
    def has_continuous_blocks(self) -> bool:
        discrete = {j for group in self.discrete for j in group}
        return any(len(unit) > 1 and not discrete.issuperset(unit) for unit in self.units)

    @cached_property
    def continuous(self) -> tuple[int, ...]:
        """The ordered factors with too many distinct values to treat each as a class."""
        return tuple(
            k
            for k, (name, values) in enumerate(zip(self.factor_names, self.labels.T, strict=True))
            if k not in self.categorical
            and (name in self.measured or is_continuous(values, len(values)))
        )

    @cached_property
    def classes(self) -> np.ndarray:
        """[N, K] classes 0, 1, ...: a factor's values, or equal-count bins of a continuous one."""
        columns = list(self.labels.T)
        for k in self.continuous:
            columns[k] = equal_count_bins(columns[k], CONTINUOUS_BINS)
        return np.stack([dense_ranks(column) for column in columns], axis=1)

    @property
    def class_count(self) -> int:
        return int((self.classes.max(axis=0) + 1).sum())

    def split(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the test rows of a per-row array."""
        return array[: self.train_rows], array[self.train_rows :]

    def only(self, needs: Collection[str]) -> Self:
        """A sample of its own for one metric, without the optional fields that it does not need."""
        names = (f.name for f in fields(self) if f.name in needs or f.name not in OPTIONAL)
        return type(self)(**{name: _own(getattr(self, name)) for name in names})

    def take(self, rows: np.ndarray, train_rows: int) -> Self:
        """The sample made of `rows`, in that order."""
        return replace(
            self,
            codes=self.codes[rows],
            factors=None if self.factors is None else self.factors[rows],
            logvar=None if self.logvar is None else self.logvar[rows],
            partial_logvar=None if self.partial_logvar is None else self.partial_logvar[rows],
            extras={key: value[rows] for key, value in self.extras.items()},
            train_rows=train_rows,
            known=None if self.known is None else self.known[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def split_by(self, groups: np.ndarray) -> Self:
        """Move the split to a border between `groups` [N], taken in the order of their first rows.

        The last group always tests, so a single one leaves nothing to fit on.
        """
        _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
        places = dense_ranks(first)[groups]
        fitted = places < min(leading(np.bincount(places), self.train_rows), places.max())
        rows = np.argsort(~fitted, kind="stable")
        return replace(self, groups=places).take(rows, int(fitted.sum()))

    def where(self, keep: np.ndarray) -> Self:
        """The rows in the mask `keep` [N], each on its side of the split, taken as labelled."""
        kept = self.take(np.flatnonzero(keep), int(keep[: self.train_rows].sum()))
        return replace(kept, known=None)

    def with_values(self, values: Mapping[str, np.ndarray]) -> Self:
        """The sample with numbers [N] in place of the bins of these continuous factors."""
        own = zip(self.factor_names, self.labels.T, strict=True)
        factors = np.stack([values.get(name, bins) for name, bins in own], axis=1, dtype=float)
        return replace(self, factors=factors, measured=tuple(values), training_factors=None)

    def with_factors(self, keep: np.ndarray) -> Self:
        """The sample with only the factors in the mask `keep` [K]."""
        if keep.all():
            return self
        kept, trained_on = np.flatnonzero(keep), self.training_factors
        return replace(
            self,
            factors=self.labels[:, kept],
            factor_names=tuple(self.factor_names[k] for k in kept),
            categorical=tuple(new for new, old in enumerate(kept) if old in self.categorical),
            known=None if self.known is None else self.known[:, kept],
            training_factors=None if trained_on is None else trained_on[:, kept],
        )


def _own(value: Any) -> Any:
    """One sample serves many metrics, so none of them may change it for the next."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, Sample):
        value = value.only(OPTIONAL)
    return {key: _own(item) for key, item in value.items()} if isinstance(value, dict) else value


def make_sample(
    codes: Any,
    factors: Any,
    *,
    factor_names: Sequence[str] | None = None,
    categorical: Iterable[int | str] = (),
    train_rows: int | None = None,
    logvar: Any = None,
    blocks: Iterable[Iterable[int]] | None = None,
    extras: Mapping[str, Any] | None = None,
    sensitive: Mapping[str, int] | None = None,
    decoder: Any = None,
    seed: int = 0,
    partial_logvar: np.ndarray | None = None,
    discrete: Iterable[Iterable[int]] | None = None,
    training_factors: np.ndarray | None = None,
    tied_pairs: Iterable[Sequence[str]] = (),
    training: Sample | None = None,
    groups: Any = None,
) -> Sample:
    """Check and convert codes [N, D] and factors [N, K] (arrays, tensors or DataFrames).

    Codes may also be [N, blocks, width]. Text factors become categorical, and NaN is a missing
    label. Without `train_rows` the rows are shuffled by `seed`, and two thirds of them train. Rows
    with one value of `groups` [N] stay on one side. By default, the blocks that sum to 1 are
    `discrete`. Raises `InputError`, a ValueError.
    """
    if not _is_whole(seed) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, got {seed!r}")
    codes, own_blocks = arrays.flatten_blocks(codes)
    if own_blocks and blocks is not None:
        raise InputError(
            "codes of shape [rows, blocks, width] already have their blocks, so leave out `blocks`"
        )
    blocks, logvar = own_blocks or blocks, arrays.flatten_blocks(logvar)[0]
    z = _flatten_rounding(arrays.real_matrix(codes, "codes"))
    rows, latents = z.shape

    table = [] if factors is None else _table(factors, factor_names, z.shape)
    arrays.check_same_index(codes, factors, "factors")
    names = tuple(factor.name for factor in table)
    chosen = [categorical] if isinstance(categorical, str | Integral) else categorical
    unordered = {arrays.factor_index(factor, names) for factor in chosen if table}
    known = np.transpose([factor.known for factor in table])
    if train_rows is not None and not (_is_whole(train_rows) and 0 < train_rows < rows):
        raise InputError(
            f"train_rows must be a whole number from 1 to {rows - 1}, so that some of the "
            f"{rows} rows are left to test on; got {train_rows!r}"
        )
    for name, latent in (sensitive or {}).items():
        if not (_is_whole(latent) and 0 <= latent < latents):
            raise InputError(f"sensitive: {name} names latent {latent!r}, but there are {latents}")

    arrays.check_same_index(codes, logvar, "logvar")
    units = None if blocks is None else _partition(blocks, latents)
    if discrete is None:
        discrete = [unit for unit in units or () if _are_probabilities(z[:, unit])]
    sample = Sample(
        codes=z,
        factors=_matrix(table) if table else None,
        factor_names=names,
        categorical=tuple(k for k, f in enumerate(table) if f.categorical or k in unordered),
        train_rows=2 * rows // 3 if train_rows is None else int(train_rows),
        logvar=None if logvar is None else _checked_logvar(logvar, z.shape),
        blocks=units,
        discrete=tuple(map(tuple, discrete)),
        extras={key: _per_row(value, key, z.shape) for key, value in (extras or {}).items()},
        sensitive=dict(sensitive or {}),
        decoder=decoder,
        text_factors=tuple(factor.name for factor in table if factor.worded),
        partial_logvar=None if partial_logvar is None else partial_logvar.astype(float),
        training_factors=training_factors,
        known=None if known.all() else known,
        tied_pairs=tuple((first, second) for first, second in tied_pairs),
        training=training,
        groups=None if groups is None else _checked_groups(groups, z.shape, train_rows),
    )
    if train_rows is None:
        sample = sample.take(_shuffled_rows(sample, seed), sample.train_rows)
        sample = sample if sample.groups is None else sample.split_by(sample.groups)
    return sample.only(OPTIONAL)


def _table(factors: Any, names: Sequence[str] | None, shape: tuple[int, ...]) -> list[Factor]:
    """Each column as one factor, unless they have been read already."""
    if isinstance(factors, list) and factors and isinstance(factors[0], Factor):
        arrays.check_same_rows(shape, (len(factors[0].known), len(factors)), "factors")
        return factors
    columns = arrays.factor_columns(factors, names, shape)
    notes: list[str] = []
    try:
        table = [read_factor(name, column, notes) for name, column in columns]
    except UsageError as error:
        raise InputError(str(error)) from None
    for note in notes:
        warnings.warn(note, MetricWarning, stacklevel=3)
    return table


def _matrix(table: Sequence[Factor]) -> np.ndarray:
    values = np.stack([factor.numbers() for factor in table], axis=1, dtype=np.float64)
    whole = np.all(values == np.rint(values)) and np.abs(values).max() < 2**53
    # The ids of stored runs hash these bytes, which are floats where columns were one-hot.
    return values.astype(np.int64) if whole and not any(f.one_hot for f in table) else values


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _are_probabilities(block: np.ndarray) -> bool:
    return block.shape[1] > 1 and block.min() >= 0 and np.allclose(block.sum(1), 1, atol=1e-3)


def _flatten_rounding(codes: np.ndarray) -> np.ndarray:
    """Make constant each latent that spans two units of rounding or less, at its own precision."""
    size = np.abs(codes).max(axis=0)
    single = np.all(codes == codes.astype(np.float32), axis=0)
    unit = np.where(single, np.spacing(size.astype(np.float32)), np.spacing(size))
    # Below 1e-150 a variance underflows to 0.
    flat = np.ptp(codes, axis=0) <= np.maximum(2 * unit, 1e-150)
    codes[:, flat] = codes[:, flat].min(axis=0)
    return codes


def _checked_logvar(logvar: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays.real_matrix(logvar, "logvar")
    if array.shape != shape:
        hint = "; it looks transposed" if array.shape == shape[::-1] else ""
        raise InputError(f"logvar has shape {array.shape} but codes have shape {shape}{hint}")
    return array


def _checked_groups(given: Any, shape: tuple[int, ...], train_rows: int | None) -> np.ndarray:
    column = arrays.as_matrix(given, "groups")
    arrays.check_same_rows(shape, column.shape, "groups")
    if column.shape[1] > 1:
        raise InputError(f"groups need one value for each row, and have shape {column.shape}")
    try:
        groups = read_groups("label", column[:, 0], None, [])
    except UsageError as error:
        raise InputError(str(error)) from None
    if train_rows and (both := np.isin(groups[train_rows:], groups[:train_rows])).any():
        raise InputError(
            f"the group of row {train_rows + both.argmax()} is also among the first {train_rows} "
            "rows, which are used for fitting. Leave train_rows out, or put whole groups first"
        )
    return groups


def _per_row(value: Any, key: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays.real_matrix(value, key)
    arrays.check_same_rows(shape, array.shape, f"the values of {key}")
    return array[:, 0] if array.shape[1] == 1 else array


def _partition(blocks: Iterable[Iterable[int]], latents: int) -> tuple[tuple[int, ...], ...] | None:
    """The blocks, followed by a block of one for each latent that is in none."""
    try:
        given = [tuple(block) for block in blocks]
    except TypeError:
        raise InputError("blocks must be lists of latents, such as [[0, 1], [2, 3]]") from None
    members = [j for block in given for j in block]
    known = all(_is_whole(j) and 0 <= j < latents for j in members)
    if not known or not all(given) or len(set(members)) < len(members):
        raise InputError(f"blocks must list latents from 0 to {latents - 1}, each once at most")
    given += [(j,) for j in sorted(set(range(latents)) - set(members))]
    return None if len(given) == latents else tuple(tuple(map(int, block)) for block in given)


def _shuffled_rows(sample: Sample, seed: int) -> np.ndarray:
    """A seeded order that depends on what the rows hold, not on the order they came in.

    Rows are first sorted by their sorted ranks, which the order and units of the latents do not
    change either.
    """
    ranks = np.sort([dense_ranks(column) for column in sample.codes.T], axis=0)
    ties = [] if sample.factors is None else list(sample.factors.T)
    return np.random.default_rng(seed).permutation(np.lexsort([*ties, *ranks]))
