"""A finished run's model and data, by run id."""

import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from sqlalchemy import select

from disbench.base.errors import UsageError
from disbench.datasets import DatasetSpec, Split, UserData
from disbench.models import Method
from disbench.runs.features import Features, OnFeatures
from disbench.runs.kinds import DATA, load, stored_class
from disbench.runs.restore import Splits, model_at, require_same_method
from disbench.spec import WITNESS_KEY, RunSpec, with_inputs
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import open_database
from disbench.store.plugins import code_of
from disbench.store.records import DamagedRecord, TrainingRecord, read_record
from disbench.store.upgrades import ran_it_here
from disbench.training.checkpoint import DamagedCheckpoint


@dataclass(frozen=True)
class TrainedRun:
    spec: RunSpec
    data: DatasetSpec
    results: ResultsFolder

    def model(self, step: int | None = None, device: str = "cpu") -> Method:
        step = self.spec.steps if step is None else step
        try:
            model = model_at(self.spec, step, self.data, self.results, torch.device(device))
            return self._behind_its_encoder(model, device) if self.spec.input else model
        except DamagedCheckpoint as error:
            raise UsageError(str(error)) from error

    def _behind_its_encoder(self, head: Method, device: str) -> Method:
        splits = Splits(self.data, self.results)
        features = Features(self.spec, self.data, splits, self.results, torch.device(device))
        features.prepare(train := splits.of(self.spec).train)
        scaling = features.dataset(train).scaling
        assert scaling is not None
        return OnFeatures(head, features.encoder, scaling).eval().requires_grad_(False)

    def split(self) -> Split:
        return Splits(self.data, self.results).of(self.spec)


def open_run(
    database: Database, run_id: str, trust: bool = False, data: str | os.PathLike[str] | None = None
) -> TrainedRun:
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
    run, code = record.run, database.folder.code
    parts = list(code_of([run]))
    for params, witness in parts:
        for copy in code.copies_of(params, witness).values():
            if not (trust or ran_it_here(code, copy, folder.training)):
                code.require_trust(copy)
    warn = logging.getLogger("disbench").warning
    beside_weights = [model.params for model in with_inputs([run]) if model.kind == "own_encoder"]
    for params, witness in (part for part in parts if part[0] not in beside_weights):
        for plugin in code.plugins_of(params, witness).values():
            load(plugin, witness, warn)
    opened = TrainedRun(run, _data_of(record, database.folder, data), database.folder)
    try:
        require_same_method(run, opened.data, opened.results)
    except UsageError:
        warn(
            f"{run.model} now computes different numbers, so it may not be the model that was "
            "scored."
        )
    return opened


def _data_of(
    record: TrainingRecord, results: ResultsFolder, moved_to: str | os.PathLike[str] | None
) -> DatasetSpec:
    run, source = record.run, record.data_source
    if run.dataset != "user":
        if moved_to:
            raise UsageError(f"run {run.id} trained on {run.dataset}, and not on a file of yours.")
        params = run.dataset_params | {WITNESS_KEY: run.dataset_params["fingerprint"]}
        kind = stored_class(DATA, run.dataset, params, results.code)
        return kind.model_validate_json(json.dumps(source))
    if moved_to:
        source = source | {"path": os.fspath(moved_to)}
    elif not Path(source["path"]).exists():
        raise UsageError(
            f"the data of run {run.id} is no longer at {source['path']}. Give its new place with "
            "--data (in Python, data=)."
        )
    data = UserData.model_validate_json(json.dumps(source))
    if moved_to and data.fingerprint() != run.dataset_params["fingerprint"]:
        raise UsageError(f"{moved_to} does not hold the data that run {run.id} trained on.")
    return data


def load_model(
    run_id: str,
    db: str | os.PathLike[str] = "results.db",
    *,
    step: int | None = None,
    device: str = "cpu",
    trust: bool = False,
    data: str | os.PathLike[str] | None = None,
) -> Method:
    """Return a trained model in eval mode, at its last step or at a saved `step`.

    The model's `encode(images).mean` gives the codes of images [B, H, W, C], which are floats from
    0 to 1 or uint8. `decode(codes)` gives the logits of the pixels. A model with a `train.input`
    includes that encoder, so it takes the original data too.

    Loading a plugin's model runs the copy of its code that is kept with the results. That needs
    `trust`, unless the code is your own. `data` says where your data file has moved to.
    """
    return open_run(open_database(db), run_id, trust, data).model(step, device)
