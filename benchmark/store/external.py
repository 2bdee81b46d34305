"""Scores of models that were trained elsewhere, stored so that reports compare them with ours."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence

from disbench.metrics import Evaluation, Metric, Sample
from disbench.spec import CODES_KEY, Estimator, RunSpec
from disbench.store.ingest import ingest, open_database
from disbench.store.records import EvaluationRecord, ScoresRecord, StudyRecord, TrainingRecord


def sample_fingerprint(sample: Sample, seed: int) -> str:
    """A hash of all that the scores depend on, besides the metrics' settings."""
    options = [sample.factor_names, sample.categorical, sample.train_rows, sample.blocks, int(seed)]
    digest = hashlib.sha256(json.dumps([sample.codes.shape, *options]).encode())
    for array in (sample.codes, sample.factors, sample.logvar, sample.known, sample.groups):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:16]


def store_external(
    db: str | os.PathLike[str],
    outcomes: Sequence[tuple[str, Metric, Evaluation]],
    *,
    model: str,
    dataset: str,
    fingerprint: str,
    factor_names: Sequence[str],
    regime: str = "unknown",
    study: str = "external",
    seed: int = 0,
    versions: Mapping[str, str] | None = None,
) -> str:
    """Store (name, resolved metric, evaluation) triples as one run, and return its id.

    `fingerprint` is a hash of the scored arrays and of the options that shaped the sample. It is
    part of the id, so storing the same codes again adds only the metrics that are new. Runs that
    differ only in `seed` and `fingerprint` are repeats of one setting.
    """
    database = open_database(db, create=True)
    run = RunSpec(dataset, {}, regime, {}, model, {CODES_KEY: fingerprint}, seed, "external")
    versions = versions or {name: str(metric.version) for name, metric, _ in outcomes}
    evaluations = [
        EvaluationRecord.of(
            Estimator(name, metric.model_dump(mode="json"), versions[name]), metric, outcome
        )
        for name, metric, outcome in outcomes
    ]
    folder = database.folder.run(run.id)
    folder.publish(
        TrainingRecord(run=run, status="external", step=0, factor_names=list(factor_names))
    )
    folder.publish(ScoresRecord(run=run, step=0, split="test", evaluations=evaluations))
    database.folder.publish_study(StudyRecord(name=study, runs=[run]))
    ingest(database, [run.id])
    return run.id
