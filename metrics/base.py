"""What a metric is, and how one is run."""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from disbench.metrics.errors import NotApplicable
from disbench.metrics.progress import running
from disbench.metrics.sample import OPTIONAL, Sample

Direction = Literal["higher", "lower"]


@dataclass(frozen=True, eq=False)
class Result:
    """What `Metric.compute` returns. Mappings are keyed by part, as in `Metric.outputs`."""

    values: float | Mapping[str, float]
    """A bare number is the headline."""
    matrix: np.ndarray | None = None
    """[latent or block, factor]"""
    per_factor: Mapping[str, np.ndarray] = field(default_factory=dict)
    missing: Mapping[str, str] = field(default_factory=dict)
    """Why a part has no value."""
    warnings: Sequence[str] = ()


class Metric(BaseModel):
    """A score of codes. The fields are its settings, and are stored beside its values."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    version: ClassVar[int] = 1
    """Raised whenever the same settings would give other numbers."""
    outputs: ClassVar[dict[str, Direction]] = {"": "higher"}
    """Part ("" for the bare name) -> the better direction. The first is the headline."""
    needs: ClassVar[tuple[str, ...]]
    """The optional fields of `Sample` that it reads. Not inherited: a subclass may read more."""
    needs_decoder: ClassVar[bool] = False
    label_free: ClassVar[bool] = False
    quicker: ClassVar[str] = ""
    """What to do instead, where `expected_seconds` is long."""

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        """Settle the settings that depend on the data set; raise ValueError for wrong ones."""
        return self

    def for_continuous(self, digest: str | None = None) -> Self:
        """Settle the settings for data with continuous factors, whose hash a study gives."""
        return self

    def needed(self) -> set[str]:
        """The optional fields that it gets. Without `needs`, all that there are in any study."""
        declared = vars(type(self)).get("needs", set(OPTIONAL) - {"training"})
        if strays := sorted(set(declared) - set(OPTIONAL)):
            raise TypeError(f"{type(self).__name__}.needs has {strays}. Choose from {OPTIONAL}")
        implied = {
            "decoder": self.needs_decoder,
            "training": getattr(self, "fit_on", "") == "train",
        }
        return {*declared, *filter(implied.get, implied)}

    def all_outputs(self) -> dict[str, Direction]:
        """`outputs`, then any parts that are named after the settings."""
        return self.outputs

    def expected_seconds(self, sample: Sample) -> float:
        """A rough guess for one core, so that a slow metric can say so beforehand."""
        return 0

    def prepared(self, sample: Sample) -> tuple[Sample, list[str]]:
        """The sample that is to be scored, and warnings that say how it differs."""
        return sample, []

    def recast(self, sample: Sample) -> tuple[Sample, Callable[[Result], Result]]:
        """The sample with other factors to score, and what restates a result for the first ones."""
        return sample, lambda result: result

    @abstractmethod
    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        """Score the sample, or raise `NotApplicable` with the reason."""

    def compute_partly(self, sample: Sample, rng: np.random.Generator) -> Result:
        """Score a sample that lacks some labels. By default, on the rows that have them all."""
        assert sample.known is not None
        complete = np.asarray(sample.known.all(axis=1))
        if self.label_free or complete.sum() < 2:
            return self.compute(replace(sample, factors=None, known=None), rng)
        result = self.compute(sample.where(complete), rng)
        note = f"labels are missing, so only the {complete.sum():,} rows with all of them count"
        return replace(result, warnings=[note, *result.warnings])

    def compute_many(
        self, samples: Sequence[Sample], rngs: Sequence[np.random.Generator]
    ) -> list[Result | NotApplicable]:
        """Score several runs. A metric that gains from batching them overrides this."""
        results: list[Result | NotApplicable] = []
        for sample, rng in zip(samples, rngs, strict=True):
            try:
                results.append(self.compute(sample, rng))
            except NotApplicable as reason:
                results.append(reason)
        return results


class ContinuousMetric(Metric):
    """A metric that gets continuous factors' values in a study. Any other gets their indices."""

    factor_values: str | None = Field(default=None, exclude_if=lambda digest: digest is None)
    """Leave this unset. A study stores the hash of its continuous factors' values here."""

    def for_continuous(self, digest: str | None = None) -> Self:
        return self.model_copy(update={"factor_values": digest})


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """One metric's outcome under full dotted names. Each part is in `values` or in `missing`."""

    values: dict[str, float]
    missing: dict[str, str]
    matrix: np.ndarray | None = None
    """[latent or block, factor]. NaN in the column of a factor that was left out."""
    per_factor: dict[str, np.ndarray] = field(default_factory=dict)
    """Full name -> [K]. NaN for a factor that was left out."""
    warnings: list[str] = field(default_factory=list)


def named_rng(seed: int, name: str) -> np.random.Generator:
    """A generator that depends on the seed and the name alone."""
    digest = hashlib.sha256(f"{seed}:{name}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def evaluate(name: str, metric: Metric, sample: Sample, seed: int) -> Evaluation:
    """Run one metric. Its randomness comes from `seed` and `name`, whatever else is scored."""
    return evaluate_together(name, metric, [sample], [seed])[0]


def evaluate_together(
    name: str, metric: Metric, samples: Sequence[Sample], seeds: Sequence[int]
) -> list[Evaluation]:
    """`evaluate` for several runs, each with its own seed."""
    results: dict[int, Result | NotApplicable] = {}
    ready: dict[int, tuple[Sample, list[str]]] = {}
    restate: dict[int, Callable[[Result], Result]] = {}
    for n, sample in enumerate(samples):
        try:
            if metric.needs_decoder and sample.decoder is None:
                raise NotApplicable("needs a decoder, and there is none")
            prepared, notes = metric.prepared(sample.only(metric.needed()))
            recast, restate[n] = metric.recast(prepared)
            ready[n] = recast, notes
        except NotApplicable as reason:
            results[n] = reason
    labelled = [sample for sample, _ in ready.values() if sample.factors is not None]
    with running(name, sum(map(metric.expected_seconds, labelled)), metric.quicker):
        if whole := [n for n, (sample, _) in ready.items() if sample.known is None]:
            rngs = [named_rng(seeds[n], name) for n in whole]
            computed = metric.compute_many([ready[n][0] for n in whole], rngs)
            results |= zip(whole, computed, strict=True)
        for n in ready.keys() - results.keys():
            try:
                results[n] = metric.compute_partly(ready[n][0], named_rng(seeds[n], name))
            except NotApplicable as reason:
                results[n] = reason
    results |= {n: restate[n](found) for n, found in results.items() if isinstance(found, Result)}
    evaluations = [_named(name, metric, results[n]) for n in range(len(samples))]
    for n, (_, notes) in ready.items():
        evaluations[n].warnings.extend(notes if evaluations[n].values else ())
    return evaluations


def _named(name: str, metric: Metric, result: Result | NotApplicable) -> Evaluation:
    full = {part: f"{name}.{part}" if part else name for part in metric.all_outputs()}
    if isinstance(result, NotApplicable):
        return Evaluation(values={}, missing=dict.fromkeys(full.values(), str(result)))
    if not isinstance(result, Result):
        raise TypeError(f"{name}: compute must return a Result, not {type(result).__name__}")

    given = result.values
    parts = given if isinstance(given, Mapping) else {next(iter(full)): given}
    if undeclared := sorted({*parts, *result.per_factor, *result.missing} - set(full)):
        raise TypeError(f"{name} returned the parts {undeclared}, which its `outputs` lacks")
    values = {
        full[part]: float(parts[part]) for part in full if math.isfinite(parts.get(part, math.nan))
    }
    return Evaluation(
        values=values,
        missing={
            key: result.missing.get(part, "the metric returned no finite value")
            for part, key in full.items()
            if key not in values
        },
        matrix=None if result.matrix is None else np.asarray(result.matrix),
        per_factor={full[part]: np.asarray(row) for part, row in result.per_factor.items()},
        warnings=list(result.warnings),
    )
