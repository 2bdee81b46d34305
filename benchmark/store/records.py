"""The result files. Each is complete in itself, and only `edits` changes a published one."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from disbench.base.errors import UsageError
from disbench.metrics import Evaluation, Metric
from disbench.provenance import now, versions
from disbench.spec import Estimator, Params, RunSpec, Search, Wanted, digest
from disbench.store.files import publish
from disbench.store.labels import Variant

FORMAT = 1
DIVERGED = "diverged: "
"""Starts the note that says what a run's divergence began with."""


class DamagedRecord(Exception):
    """The file was cut short or overwritten."""


class Record(BaseModel):
    format: int = FORMAT
    written_at: str = Field(default_factory=now)

    def publish(self, path: Path) -> None:
        publish(path, self.model_dump_json().encode())


class StudyRecord(Record):
    """The runs that one `bench run` asked for."""

    kind: Literal["study"] = "study"
    name: str
    note: str = ""
    runs: list[RunSpec]
    wanted: Wanted | None = None  # None for external runs, which add to their study
    labels: list[tuple[Variant, str | None]] = []  # None takes an earlier label back
    searches: list[Search] = []  # their trials are among `runs`, and a choice adds their finals

    def content_hash(self) -> str:
        ids = [[r.id, r.random] if r.kind == "own_encoder" else r.id for r in self.runs]
        labels = [pair for pair in self.labels if pair[1]]
        wanted, searches = self.wanted and self.wanted.as_dict(), map(asdict, self.searches)
        return digest([self.note, wanted, ids, *labels, *searches])


class ChoiceRecord(Record):
    """Which trial won a search. Whoever first finds all its trials scored writes it."""

    kind: Literal["choice"] = "choice"
    search: str
    winner: RunSpec  # the first of the trial's runs


class TrainingRecord(Record):
    """How a run's training ended."""

    kind: Literal["training"] = "training"
    run: RunSpec
    status: Literal["trained", "diverged", "external"]
    step: int
    factor_names: list[str]
    seconds: float | None = None
    device: str | None = None
    precision: str | None = None
    engine: str | None = None
    stack_size: int | None = None
    peak_bytes: int | None = None  # of the worker, on its device
    host: str | None = None
    git_commit: str | None = None
    versions: dict[str, str] = Field(default_factory=versions)
    notes: list[str] = []
    learned: dict[str, list[float | None]] = {}
    data_source: Params = {}  # the data's settings as given, path included, to load it again
    data_summary: Params = {}  # the realised joint of the training rows
    curves: dict[str, list[tuple[int, float]]] = {}


class EvaluationRecord(BaseModel):
    """One estimator's outcome. Every output is in `values`, or in `missing` with the reason."""

    estimator: Estimator
    directions: dict[str, str]  # by output; the first is the headline
    values: dict[str, float]
    missing: dict[str, str]
    matrix: list[Any] | None
    per_factor: dict[str, list[float | None]]
    warnings: list[str]
    seconds: float | None

    @classmethod
    def of(
        cls, estimator: Estimator, metric: Metric, outcome: Evaluation, seconds: float | None = None
    ) -> "EvaluationRecord":
        def listed(array: np.ndarray) -> list:
            numbers = np.asarray(array, float)
            return np.ma.masked_invalid(numbers.round(6)).tolist()  # masked values become None

        name, outputs = estimator.name, metric.all_outputs()
        return cls(
            estimator=estimator,
            directions={f"{name}.{p}" if p else name: way for p, way in outputs.items()},
            values=outcome.values,
            missing=outcome.missing,
            matrix=None if outcome.matrix is None else listed(outcome.matrix),
            per_factor={output: listed(row) for output, row in outcome.per_factor.items()},
            warnings=outcome.warnings,
            seconds=seconds,
        )


class ScoresRecord(Record):
    """Scores of one checkpoint on one split."""

    kind: Literal["scores"] = "scores"
    run: RunSpec
    step: int
    split: str
    evaluations: list[EvaluationRecord]
    versions: dict[str, str] = Field(default_factory=versions)


AnyRecord = StudyRecord | ChoiceRecord | TrainingRecord | ScoresRecord
_ADAPTER: TypeAdapter[AnyRecord] = TypeAdapter(Annotated[AnyRecord, Field(discriminator="kind")])


def read_record(path: Path) -> AnyRecord:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise UsageError(f"{path} was written by a newer disbench. Upgrade to read it.")
        return _ADAPTER.validate_python(data)
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError) as error:
        raise DamagedRecord(f"the result file {path} is damaged") from error
