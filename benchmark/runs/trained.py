"""A finished run's model and data, by run id."""

import json
import os
from dataclasses import dataclass

import torch
from sqlalchemy import select

from disbench.base.errors import UsageError
from disbench.datasets import DATASETS, DatasetSpec, Split, UserData
from disbench.models import Method
from disbench.runs.restore import Splits, model_at
from disbench.spec import RunSpec
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import open_database
from disbench.store.records import DamagedRecord, TrainingRecord, read_record
from disbench.training.checkpoint import DamagedCheckpoint


@dataclass(frozen=True)
class TrainedRun:
    spec: RunSpec
    data: DatasetSpec
    results: ResultsFolder

    def model(self, step: int | None = None, device: str = "cpu") -> Method:
        step = self.spec.steps if step is None else step
        try:
            return model_at(self.spec, step, self.data, self.results, torch.device(device))
        except DamagedCheckpoint as error:
            raise UsageError(str(error)) from error

    def split(self) -> Split:
        return Splits(self.data).of(self.spec)


def open_run(database: Database, run_id: str) -> TrainedRun:
    """`run_id` may be any beginning of an id that only one run has."""
    ids = schema.runs.c.run_id
    with database.reading() as connection:
        found = connection.scalars(select(ids).where(ids.startswith(run_id, autoescape=True))).all()
    if len(found) != 1:
        many = f"{len(found)} runs have ids that start" if found else "no run has an id that starts"
        raise UsageError(
            f"{many} with '{run_id}' in {database.path}. `bench status --runs` lists them."
        )
    folder = database.folder.run(found[0])
    try:
        record = read_record(folder.training)
    except FileNotFoundError:
        raise UsageError(
            f"run {found[0]} has no model: it has not finished, or {folder.path} is gone"
        ) from None
    except DamagedRecord as error:
        raise UsageError(str(error)) from error
    assert isinstance(record, TrainingRecord)
    if record.status != "trained":
        raise UsageError(f"run {found[0]} has no model: its status is '{record.status}'")
    kind = UserData if "path" in record.data_source else DATASETS[record.run.dataset]
    data = kind.model_validate_json(json.dumps(record.data_source))
    return TrainedRun(record.run, data, database.folder)


def load_model(
    run_id: str,
    db: str | os.PathLike[str] = "results.db",
    *,
    step: int | None = None,
    device: str = "cpu",
) -> Method:
    """A trained model in eval mode, at its last step or at a saved one.

    A plugin's model runs the copy of its source that is kept in the run folders.
    """
    return open_run(open_database(db), run_id).model(step, device)
