"""Pairs of rows that share most of their factors, for weakly supervised methods."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

import numpy as np

from disbench.base.factors import UNKNOWN
from disbench.datasets.dataset import Dataset, DatasetInfo
from disbench.datasets.errors import DataError
from disbench.datasets.splits import Split

PairingName = Literal["observational", "interventional", "laplace", "given"]

_PROPOSALS = 128  # for a partner that differs in several factors, among which weights choose
_ROUNDS, _SAME_FACTORS = 24, 6
_AT_ONCE = 1 << 21  # numbers in a temporary array. The pairs do not depend on it


@dataclass(frozen=True)
class Pairing:
    """`changed` factors differ within a pair; "random" is uniform on 1 to K − 1."""

    name: PairingName = "observational"
    changed: int | Literal["random"] = 1
    step_rate: float = 1.0
    changing_categories: tuple[str, ...] = ()

    def ordered(self, info: DatasetInfo) -> np.ndarray:
        """A mask [K] of the factors that a Laplace step can move."""
        names = enumerate(info.factor_names)
        return np.array(
            [k not in info.categorical or n in self.changing_categories for k, n in names]
        )

    def check(self, info: DatasetInfo) -> None:
        """Raise DataError if this data cannot give such pairs."""
        count = len(info.factor_names)
        if self.name == "given":
            if not info.paired:
                raise DataError("`pairing: given` needs a data set with `pair_by`.", "pairing")
        elif count < 2:
            raise DataError(
                "Pairs need two or more factors, or a data set that gives them with `pair_by`."
            )
        elif self.changed != "random" and self.changed >= count:
            raise DataError(
                f"A pair must share a factor, so `changed` must be under {count}.", "changed"
            )
        elif self.name == "laplace" and not self.ordered(info).any():
            raise DataError("Laplace steps need an ordered factor.", "pairing")


class PairSampler:
    """Draws a training row, and a partner among the rows that the regime could train on."""

    def __init__(self, dataset: Dataset, split: Split, pairing: Pairing) -> None:
        pairing.check(dataset.info)
        self._pairing, self._factors = pairing, dataset.factors
        self._sizes = np.array(dataset.info.factor_sizes)
        self._ordered = pairing.ordered(dataset.info)
        rows, weights, tied = split.candidates or (np.unique(split.train), None, ())
        if pairing.name == "given":
            assert dataset.groups is not None
            self._keys, usable = dataset.groups, dataset.groups != UNKNOWN
        else:
            # A linear hash, so that a proposal's key is quick to find. Sums wrap around.
            self._strides = np.random.RandomState(0).randint(
                2**63, size=len(self._sizes), dtype=int
            )
            self._keys = dataset.factors @ self._strides
            usable = (dataset.factors != UNKNOWN).all(axis=1)
        weighted = pairing.name == "observational" and weights is not None
        self._tied = np.isin(dataset.info.factor_names, list(tied)) & weighted
        weights = weights if weighted and weights is not None else np.zeros(len(rows))
        kept = np.flatnonzero(usable[rows] & np.isfinite(weights))
        kept = kept[np.argsort(self._keys[rows[kept]], kind="stable")]
        self._members = rows[kept]
        self._cells, self._starts, self._counts = np.unique(
            self._keys[self._members], return_index=True, return_counts=True
        )
        self._weights = weights[kept][self._starts]
        self._anchors = split.train[usable[split.train]]
        if pairing.name == "given":
            paired = self._cells[self._counts > 1]
            self._anchors = self._anchors[np.isin(self._keys[self._anchors], paired)]
        if not len(self._anchors):
            raise DataError("No training row has the labels, or the partner, that a pair needs.")
        self.rows = np.union1d(self._members, self._anchors)
        """All that `draw` can give."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows [count], and their partners [count]."""
        first = rng.choice(self._anchors, count)
        if self._pairing.name == "given":
            return first, self._other_member(first, rng)
        second, changed = np.full(count, -1), self._pick_factors(count, rng)
        for attempt in range(1, _ROUNDS + 1):
            if not len(left := np.flatnonzero(second < 0)):
                return first, second
            weighed = changed[left][:, self._tied].any(axis=1)
            for part, weigh in (left[weighed], True), (left[~weighed], False):
                if len(part):
                    second[part] = self._partners(first[part], changed[part], weigh, rng)
            if attempt % _SAME_FACTORS == 0:  # perhaps no partner differs in just those
                changed[left] = self._pick_factors(len(left), rng)
        found, left = np.flatnonzero(second >= 0), np.flatnonzero(second < 0)
        if len(found) < count / 20:
            raise DataError(
                f"Only {len(found):,} of {count:,} training rows have a partner that shares their "
                "other factors. Use fewer factors or fewer bins, or give pairs with `pair_by`."
            )
        stand_ins = rng.choice(found, len(left))
        first[left], second[left] = first[stand_ins], second[stand_ins]
        return first, second

    def _other_member(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        cell = np.searchsorted(self._cells, self._keys[rows])
        start, last = self._starts[cell], self._counts[cell] - 1
        picked = self._members[start + rng.integers(last)]
        return np.where(picked == rows, self._members[start + last], picked)

    def _pick_factors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A mask [count, K]."""
        factors, wanted = len(self._sizes), self._pairing.changed
        many = rng.integers(1, factors, (count, 1)) if wanted == "random" else wanted
        return rng.random((count, factors)).argsort(axis=1) < many

    def _partners(
        self, rows: np.ndarray, changed: np.ndarray, weigh: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """One try for each row, and -1 where it found none."""
        cells = []
        for own, keys in self._proposals(rows, changed, weigh, rng):
            found = np.searchsorted(self._cells, keys).clip(max=len(self._cells) - 1)
            exists = (self._cells[found] == keys) & (keys != self._keys[own, None])
            merit = np.where(exists, self._weights[found] + rng.gumbel(size=keys.shape), -np.inf)
            best = np.arange(len(own)), merit.argmax(axis=1)
            cells.append((found[best], exists[best]))
        cell, exists = map(np.concatenate, zip(*cells, strict=True))
        partners = self._members[self._starts[cell] + rng.integers(self._counts[cell])]
        return np.where(exists, partners, -1)

    def _proposals(
        self, rows: np.ndarray, changed: np.ndarray, weigh: bool, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows [n] at a time, with the keys [n, P] that their partners could have."""
        old, sizes = self._factors[rows], self._sizes
        if self._pairing.name == "laplace":
            yield rows, (self._laplace_steps(old, rng) @ self._strides)[:, None]
        elif weigh and self._pairing.changed == 1:  # every other value, so the choice is exact
            values = np.arange(sizes[self._tied].max())
            for part in _parts(len(rows), len(values)):
                k = changed[part].argmax(axis=1)[:, None]
                moves = values - np.take_along_axis(old[part], k, axis=1)
                yield rows[part], self._keys[rows[part], None] + moves * self._strides[k]
        else:
            shape = (_PROPOSALS if weigh else 1, len(sizes))
            parts, again = _parts(len(rows), shape[0] * shape[1]), rng
            if len(parts) > 1:
                # All steps precede all choices in the stream, so pass over them and draw them anew.
                again = deepcopy(rng)
                for part in parts:
                    rng.integers(1, sizes, (len(rows[part]), *shape))
            for part in parts:
                steps = again.integers(1, sizes, (len(rows[part]), *shape))
                new = (old[part, None] + steps * changed[part, None]) % sizes
                yield rows[part], new @ self._strides

    def _laplace_steps(self, old: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Klindt et al. (2021): each ordered factor moves on its grid, and one at least must."""
        new, forced = old.copy(), old.copy()
        chosen = rng.choice(np.flatnonzero(self._ordered), len(old))
        for k in np.flatnonzero(self._ordered):
            for moved, least in (new, 0), (forced, 1):
                for part in _parts(len(old), self._sizes[k]):
                    distance = np.abs(np.arange(self._sizes[k]) - old[part, k, None])
                    merit = -distance * self._pairing.step_rate / np.log(self._sizes[k])
                    merit += rng.gumbel(size=merit.shape)
                    moved[part, k] = np.where(distance >= least, merit, -np.inf).argmax(axis=1)
            forced[:, k] = np.where(chosen == k, forced[:, k], old[:, k])
        return np.where((new == old).all(axis=1, keepdims=True), forced, new)


def _parts(rows: int, width: int) -> list[slice]:
    step = max(1, _AT_ONCE // width)
    return [slice(start, start + step) for start in range(0, rows, step)]
