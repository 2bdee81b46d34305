"""What metrics make of codes whose truth is known, on given factors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from disbench.base.errors import listed
from disbench.base.factors import is_continuous
from disbench.metrics.base import Evaluation, evaluate, named_rng
from disbench.metrics.errors import InputError
from disbench.metrics.known_codes import DECODERS, Picture, exact_decoder, known_codes
from disbench.metrics.numerics import varies
from disbench.metrics.progress import counted, running
from disbench.metrics.sample import Sample, make_sample
from disbench.metrics.scoring import Chosen
from disbench.metrics.supervised import MIN_ROWS

DEFAULT_ROWS = 5000


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth:
    """The factors that codes are made of."""

    factors: np.ndarray
    """[N, K], with NaN for a missing label."""
    names: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    tied_pairs: Sequence[tuple[str, str]] = ()
    measured: tuple[str, ...] = ()
    """The factors that the data says are continuous."""

    @property
    def continuous(self) -> bool:
        if self.measured:
            return True
        named = zip(self.names, self.factors.T, strict=True)
        return any(name not in self.categorical and is_continuous(v, len(v)) for name, v in named)


@dataclass(frozen=True, eq=False)
class Audited:
    """One metric's outcome for each code. `decoder` is "" unless the metric needs one."""

    chosen: Chosen
    decoder: str
    evaluations: dict[str, Evaluation]


@dataclass(frozen=True, eq=False)
class Audit:
    """The known codes of some factors. All of them share the rows and the split."""

    truth: Truth
    seed: int
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, truth: Truth, rows: int, seed: int) -> "Audit":
        """Of at most `rows` rows, which have every label since a perfect code needs them."""
        given, notes = len(truth.factors), []
        factors = truth.factors[~np.isnan(truth.factors).any(axis=1)]
        if len(factors) < MIN_ROWS:
            fix = (
                (". Leave out the factors with the most missing labels")
                if given >= MIN_ROWS
                else ""
            )
            raise InputError(
                f"too few rows: {len(factors)} have every label, and an audit needs at least "
                f"{MIN_ROWS}{fix}"
            )
        if len(factors) < given:
            notes.append(f"only the {len(factors):,} of {given:,} rows with every label are used")
        # Sorted first, so that the order of a file's rows does not count.
        order = named_rng(seed, "audit rows").permutation(np.lexsort(factors.T))
        factors = factors[order[:rows]]
        live = varies(factors)
        if not live.any():
            raise InputError("every factor is constant, so there is nothing for a code to hold")
        names = tuple(name for name, kept in zip(truth.names, live, strict=True) if kept)
        if constant := [name for name in truth.names if name not in names]:
            notes.append(f"factors that are constant were left out: {listed(constant)}")
        drawn = Truth(
            factors=factors[:, live],
            names=names,
            categorical=tuple(name for name in truth.categorical if name in names),
            tied_pairs=[pair for pair in truth.tied_pairs if set(pair) <= set(names)],
            measured=tuple(name for name in truth.measured if name in names),
        )
        return cls(drawn, seed, notes)

    @property
    def drawn_pair(self) -> tuple[str, ...]:
        """The factors that the built-in decoders draw."""
        return next(iter(self.truth.tied_pairs), self.truth.names[:2])

    def expected_seconds(self, chosen: Chosen) -> float:
        return sum(map(chosen.metric.expected_seconds, self.samples().values()))

    def score(self, chosen: Chosen, decoders: Mapping[str, Picture]) -> Iterator[Audited]:
        """Once, or with each of the `decoders` if the metric needs one."""
        for title, picture in decoders.items() if chosen.metric.needs_decoder else [("", None)]:
            found = {}
            with running(f"{chosen.name} {title}".strip(), 0, ""):
                for code, sample in counted(self.samples(picture).items(), "code"):
                    try:
                        found[code] = evaluate(chosen.name, chosen.metric, sample, self.seed)
                    except Exception as error:
                        error.add_note(f"{chosen.name} was scoring the {code} code")
                        raise
            yield Audited(chosen, title, found)

    def samples(self, picture: Picture | None = None) -> dict[str, Sample]:
        """By the name of their code."""
        truth, names = self.truth, self.truth.names
        if picture in DECODERS.values() and len(names := self.drawn_pair) < 2:
            raise InputError("the built-in decoders draw two factors, and there is one")
        factors = truth.factors[:, [truth.names.index(name) for name in names]]
        samples = {
            title: make_sample(
                code.latents,
                factors,
                factor_names=names,
                categorical=[name for name in truth.categorical if name in names],
                train_rows=2 * len(factors) // 3,
                logvar=code.logvar,
                decoder=picture and exact_decoder(code, factors, picture),
                tied_pairs=[pair for pair in truth.tied_pairs if set(pair) <= set(names)],
            )
            for title, code in known_codes(factors, named_rng(self.seed, "audit noise")).items()
        }
        return {title: replace(s, measured=truth.measured) for title, s in samples.items()}
