"""Published scores. Each model's are stored as a run that nothing can take for one of ours."""

import json
from collections import Counter
from collections.abc import Mapping

from sqlalchemy import select

from disbench.base.errors import UsageError
from disbench.metrics import METRICS
from disbench.spec import Estimator, RunSpec
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.ingest import ingest
from disbench.store.records import EvaluationRecord, ScoresRecord, StudyRecord, TrainingRecord

QUOTED = "quoted"
"""The kind of such a run, and the version of its metrics."""
MARK = " (quoted)"
"""Ends its model's stored name, so that not even a query by hand pools it with ours."""
SOURCE_KEY = "quoted_from"

Directions = dict[str, dict[str, str]]
"""By metric and then by score, with the headline first: higher or lower."""


def known_scores(database: Database | None) -> Directions:
    """The built-in metrics, and any others that the database has."""
    found: Directions = {
        name: {f"{name}.{part}" if part else name: way for part, way in metric.outputs.items()}
        for name, metric in METRICS.items()
    }
    if database:
        c = schema.estimators.c
        with database.reading() as connection:
            for name, text in connection.execute(
                select(c.name, c.directions).where(c.version != QUOTED)
            ):
                found[name] = (own := found.get(name, {})) | json.loads(text) | own
    return found


def store_quotes(
    database: Database,
    study: str,
    quotes: Mapping[tuple[str, str, str, str], dict[str, float]],
    known: Directions,
) -> Counter[str]:
    """`quotes` are by source, data set, regime and model. Counts scores by what befell them."""
    runs = [
        RunSpec(dataset, {}, regime, {}, model + MARK, {SOURCE_KEY: source}, 0, "quoted")
        for source, dataset, regime, model in quotes
    ]
    query = "SELECT run_id, metric, value FROM results WHERE metric_version = ?"
    with database.reading() as connection:
        held = {(i, name): v for i, name, v in connection.exec_driver_sql(query, (QUOTED,))}
    offered = [
        (run, *item) for run, own in zip(runs, quotes.values(), strict=True) for item in own.items()
    ]
    for run, name, value in offered:
        if (before := held.get((run.id, name), value)) != value:
            raise UsageError(
                f"{run.model} on {run.dataset} already has the {name} {before:g} from that source, "
                f"and not {value:g}. To correct it, use `bench delete {run.id}` and merge again."
            )
    ways = {score: way for scores in known.values() for score, way in scores.items()}
    for run, values in zip(runs, quotes.values(), strict=True):
        # An estimator for each score, since a later table may add another part of its metric.
        evaluations = [
            EvaluationRecord(
                estimator=Estimator(name, {}, QUOTED),
                directions={name: ways[name]},
                values={name: value},
                missing={},
                matrix=None,
                per_factor={},
                warnings=[],
                seconds=None,
            )
            for name, value in values.items()
        ]
        folder = database.folder.run(run.id)
        if not folder.training.exists():
            folder.publish(TrainingRecord(run=run, status="external", step=0, factor_names=[]))
        folder.publish(ScoresRecord(run=run, step=0, split="test", evaluations=evaluations))
    database.folder.publish_study(StudyRecord(name=study, runs=runs))
    ingest(database)
    return Counter("already here" if (run.id, name) in held else QUOTED for run, name, _ in offered)
