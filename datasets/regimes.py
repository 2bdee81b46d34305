"""Regimes: how the training rows are drawn from what is left once the test rows are held out."""

from abc import abstractmethod
from collections.abc import Collection
from itertools import combinations
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from disbench.base.errors import suggest
from disbench.base.text import known_name
from disbench.datasets.dataset import DatasetInfo
from disbench.datasets.errors import DataError

Pair = tuple[str, str]
Ranges = dict[str, int | tuple[int, int]]
Sigma = Annotated[
    float, Field(ge=1e-6, description="The band's width σ. A smaller one correlates more strongly.")
]
Exponent = Annotated[float, Field(gt=0, le=100)]


class Regime(BaseModel):
    """A regime's settings. All methods but `resolve` expect a resolved regime."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def resolve(self, info: DatasetInfo) -> Self:
        """Fill in this data set's defaults, and give equivalent settings one spelling."""
        return self

    def tied_pairs(self, info: DatasetInfo) -> list[Pair]:
        """The pairs of factors whose joint distribution shows what the regime did."""
        return [info.default_pair] if info.default_pair else []

    def labels_needed(self, info: DatasetInfo) -> Collection[str]:
        """The factors that it looks at. A row that lacks one of their labels is not trained on."""
        return info.factor_names

    def withholds(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray | None:
        """bool [n]: which of the rows [n, K] are barred from training. None if none can be."""
        return None

    def log_joint(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray | None:
        """[n]: the unnormalised log probability of each row's factors, if it has a formula."""
        return None

    def draw(
        self, factors: np.ndarray, info: DatasetInfo, size: int, rng: np.random.RandomState
    ) -> np.ndarray:
        """`size` positions in the candidate rows [n, K]. No row repeats until all are used."""
        return np.resize(rng.permutation(len(factors)), size)


class Independent(Regime):
    """No bias: the training rows come from the same distribution as the test rows.

    They are drawn uniformly, without replacement. If the data set's own factors are correlated,
    they stay so.
    """

    def labels_needed(self, info: DatasetInfo) -> Collection[str]:
        return () if type(self) is Independent else info.factor_names


class _OfPairs(Regime):
    def labels_needed(self, info: DatasetInfo) -> Collection[str]:
        return {name for pair in self.tied_pairs(info) for name in pair}


class _Resampled(_OfPairs):
    """Draws with replacement, so that the tied factors follow a given joint distribution."""

    @abstractmethod
    def log_weight(self, first: np.ndarray, second: np.ndarray, sizes: list[int]) -> np.ndarray:
        """[n]: the unnormalised log joint of one tied pair, at its indices [n] and [n]."""

    def _pairs(self, info: DatasetInfo) -> list[list[int]]:
        return [[info.factor_names.index(name) for name in p] for p in self.tied_pairs(info)]

    def log_joint(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray:
        total = np.zeros(len(factors))
        for a, b in self._pairs(info):
            sizes = [info.factor_sizes[a], info.factor_sizes[b]]
            total += self.log_weight(factors[:, a], factors[:, b], sizes)
        return total

    def draw(
        self, factors: np.ndarray, info: DatasetInfo, size: int, rng: np.random.RandomState
    ) -> np.ndarray:
        pairs, log_weight = self._pairs(info), self.log_joint(factors, info)
        if not np.isfinite(log_weight.max()):
            raise DataError("The regime gives every training row weight 0. Choose other factors.")
        # Rows with the same values share their weight, so that the joint is the formula's even
        # where the data hold more of one combination than of another.
        cell = np.zeros(len(factors), np.int64)
        for k in np.unique(pairs):
            _, cell = np.unique(cell * info.factor_sizes[k] + factors[:, k], return_inverse=True)
        weight = np.exp(log_weight - log_weight.max()) / np.bincount(cell)[cell]
        return rng.choice(len(factors), size, p=weight / weight.sum())


class Correlated(_Resampled):
    """Two factors move together, in a Gaussian band around the diagonal.

    Let c₁ and c₂ be the two factors' indices, scaled to run from 0 to 1. Their joint distribution
    is proportional to exp(−(c₁ − c₂)² / 2σ²), as in Roth et al. (2023) after Träuble et al. (2021).
    With several pairs, these weights multiply.

    "Unsupervised Disentanglement Learning by Intervention" shows its correlated distributions only
    as a figure, so the band and σ = 0.2 are our choice. On the data sets that it uses, the default
    pair and the numbers of rows are the paper's.
    """

    factors: Pair | None = Field(
        default=None,
        description="The two factors to correlate. By default the data set's default pair.",
    )
    pairs: tuple[Pair, ...] | None = Field(
        default=None,
        min_length=1,
        description="Several pairs to correlate at once, in place of `factors`.",
    )
    sigma: Sigma = 0.2
    inverse: bool = Field(default=False, description="Make one factor fall as the other rises.")

    def resolve(self, info: DatasetInfo) -> Self:
        if self.factors and self.pairs:
            raise DataError("Give either factors (one pair) or pairs (several), not both.", "pairs")
        setting = "pairs" if self.pairs else "factors"
        given = self.pairs or [self.factors or _default_pair(info, setting)]
        positions = sorted(sorted(_positions(pair, info, setting)) for pair in given)
        pairs = tuple((info.factor_names[a], info.factor_names[b]) for a, b in positions)
        if len(set(pairs)) < len(pairs):
            raise DataError("pairs lists the same two factors twice. Remove one.", "pairs")
        if len(pairs) == 1:
            return self.model_copy(update={"factors": pairs[0], "pairs": None})
        return self.model_copy(update={"pairs": pairs})

    def tied_pairs(self, info: DatasetInfo) -> list[Pair]:
        return [self.factors] if self.factors else list(self.pairs or ())

    def log_weight(self, first: np.ndarray, second: np.ndarray, sizes: list[int]) -> np.ndarray:
        return _log_band(
            first, sizes[1] - 1 - second if self.inverse else second, sizes, self.sigma
        )


class Confounded(_Resampled):
    """One factor is correlated with all the others.

    The joint distribution is the product of the bands of `correlated` between that factor and each
    other one.
    """

    factor: str | None = Field(
        default=None,
        description="The factor that the others follow. By default the first of the default pair.",
    )
    sigma: Sigma = 0.2

    def resolve(self, info: DatasetInfo) -> Self:
        factor = _default_pair(info, "factor")[0] if self.factor is None else self.factor
        (position,) = _positions((factor,), info, "factor")
        return self.model_copy(update={"factor": info.factor_names[position]})

    def tied_pairs(self, info: DatasetInfo) -> list[Pair]:
        return [pair for pair in combinations(info.factor_names, 2) if self.factor in pair]

    def log_weight(self, first: np.ndarray, second: np.ndarray, sizes: list[int]) -> np.ndarray:
        return _log_band(first, second, sizes, self.sigma)


class Unfair(_Resampled):
    """Two factors are correlated as in DSpritesUnfair.

    Let i₁ and i₂ be the two factors' indices, counted from 0, and n₁ and n₂ their numbers of
    values. Their joint distribution is proportional to (i₁/n₁)^q₁ + (i₂/n₂)^q₂ (Creager et al.
    2019, appendix B).
    """

    factors: Pair | None = Field(
        default=None,
        description="The two factors. By default `shape` and `pos_x` on `dsprites`, and otherwise "
        "the default pair.",
    )
    exponents: tuple[Exponent, Exponent] = Field(
        default=(1.0, 3.0), description="q₁ and q₂, in the order of `factors`."
    )

    def resolve(self, info: DatasetInfo) -> Self:
        factors = self.factors or (
            ("shape", "pos_x") if info.name == "dsprites" else _default_pair(info, "factors")
        )
        a, b = _positions(factors, info, "factors")
        step, factors = 1 if a < b else -1, (info.factor_names[a], info.factor_names[b])
        return self.model_copy(
            update={"factors": factors[::step], "exponents": self.exponents[::step]}
        )

    def tied_pairs(self, info: DatasetInfo) -> list[Pair]:
        return [self.factors] if self.factors else []

    def log_weight(self, first: np.ndarray, second: np.ndarray, sizes: list[int]) -> np.ndarray:
        q1, q2 = self.exponents
        with np.errstate(divide="ignore"):  # The pair (0, 0) is never drawn.
            return np.log((first / sizes[0]) ** q1 + (second / sizes[1]) ** q2)


class HeldOut(_OfPairs):
    """Some combinations of factors never occur in training, and are scored separately.

    The training rows are drawn uniformly from outside those combinations. By default, the rows in
    the upper halves of both factors of the default pair are withheld.

    This is the zero-shot test of Esmaeili et al. (2018, section 6.4), who withhold thick 7s and
    narrow 0s. On `{name: mnist, morphology: true}`, and with cut-offs of our own, that is
    `combinations: [{digit: 7, thickness: [7, 9]}, {digit: 0, width: [0, 2]}]`.
    """

    ranges: Ranges | None = Field(
        default=None,
        description="One combination. It gives each of two or more factors an index or a range "
        "`[first, last]`, with both ends included. Rows that lie in all of these are withheld.",
    )
    combinations: tuple[Ranges, ...] | None = Field(
        default=None, min_length=1, description="Several such combinations, in place of `ranges`."
    )

    def __hash__(self) -> int:
        return hash(type(self))  # The settings hold dicts, which have no hash.

    def resolve(self, info: DatasetInfo) -> Self:
        if self.ranges is not None and self.combinations:
            raise DataError(
                "Give either ranges (one combination) or combinations (several), not both.",
                "combinations",
            )
        setting = "combinations" if self.combinations else "ranges"
        given = self._given()
        if not given:
            sizes = dict(zip(info.factor_names, info.factor_sizes, strict=True))
            given = [{f: (sizes[f] // 2, sizes[f] - 1) for f in _default_pair(info, setting)}]
        distinct = sorted({_checked_ranges(ranges, info, setting) for ranges in given})
        boxes = tuple({info.factor_names[k]: span for k, span in box} for box in distinct)
        if len(boxes) == 1:
            return self.model_copy(update={"ranges": boxes[0], "combinations": None})
        return self.model_copy(update={"combinations": boxes})

    def tied_pairs(self, info: DatasetInfo) -> list[Pair]:
        return list(dict.fromkeys(pair for box in self._given() for pair in combinations(box, 2)))

    def withholds(self, factors: np.ndarray, info: DatasetInfo) -> np.ndarray:
        withheld = np.zeros(len(factors), bool)
        for ranges in self._given():
            inside = np.ones(len(factors), bool)
            for k, (first, last) in _checked_ranges(ranges, info, "ranges"):
                inside &= (first <= factors[:, k]) & (factors[:, k] <= last)
            withheld |= inside
        return withheld

    def _given(self) -> list[Ranges]:
        return list(self.combinations or ()) if self.ranges is None else [self.ranges]


REGIMES: dict[str, type[Regime]] = {
    "independent": Independent,
    "correlated": Correlated,
    "confounded": Confounded,
    "unfair": Unfair,
    "held_out": HeldOut,
}


def _log_band(first: np.ndarray, second: np.ndarray, sizes: list[int], sigma: float) -> np.ndarray:
    return -0.5 * ((first / (sizes[0] - 1) - second / (sizes[1] - 1)) / sigma) ** 2


def _require_two_factors(info: DatasetInfo) -> None:
    if len(info.factor_names) < 2:
        has = f"only '{info.factor_names[0]}'" if info.factor_names else "none"
        raise DataError(
            f"This regime needs two or more factors, and the data set '{info.name}' has {has}. "
            "Use the regime 'independent'."
        )


def _default_pair(info: DatasetInfo, setting: str) -> Pair:
    _require_two_factors(info)
    if info.default_pair is None:
        raise DataError(
            f"The data set '{info.name}' has no default factors for this regime. "
            f"Set '{setting}', choosing from: {', '.join(info.factor_names)}.",
            setting,
        )
    return info.default_pair


def _positions(names: tuple[str, ...], info: DatasetInfo, setting: str) -> list[int]:
    _require_two_factors(info)
    names = tuple(known_name(name, info.factor_names) for name in names)
    for name in names:
        if name not in info.factor_names:
            hint = suggest(name, info.factor_names)
            raise DataError(f"The data set '{info.name}' has no factor '{name}'. {hint}", setting)
        if names.count(name) > 1:
            raise DataError(f"'{name}' is paired with itself. Name two different factors.", setting)
    return [info.factor_names.index(name) for name in names]


def _checked_ranges(
    ranges: Ranges, info: DatasetInfo, setting: str
) -> tuple[tuple[int, tuple[int, int]], ...]:
    """(factor position, (first, last)) for each factor of one combination, in factor order."""
    spans = {}
    for k, (name, given) in zip(
        _positions(tuple(ranges), info, setting), ranges.items(), strict=True
    ):
        first, last = (given, given) if isinstance(given, int) else given
        if not 0 <= first <= last < info.factor_sizes[k]:
            raise DataError(
                f"[{first}, {last}] is not a range of '{name}'. Give [first, last], both "
                f"included, with indices from 0 to {info.factor_sizes[k] - 1}.",
                setting,
            )
        spans[k] = (first, last)
    if len(spans) < 2:
        raise DataError("A withheld combination needs ranges of two or more factors.", setting)
    if all(span == (0, info.factor_sizes[k] - 1) for k, span in spans.items()):
        raise DataError("These ranges withhold every row. Narrow one of them.", setting)
    return tuple(sorted(spans.items()))
