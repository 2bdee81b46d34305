"""The part of scoring that needs a run's model: caching codes, and metrics that use the decoder."""

import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from disbench.datasets import Dataset
from disbench.execution.backlog import Target, Work
from disbench.execution.encoding import SCORED_ROWS, RowEncoder
from disbench.execution.jobs import Activity, Job, Outcome, Stop, Stopped
from disbench.execution.scoring import metric_of, sample_of, watching
from disbench.metrics import Sample, evaluate_together
from disbench.models import Encoder, Method
from disbench.models.kernels import cpu
from disbench.models.kernels.cpu import library
from disbench.runs.features import Inputs
from disbench.runs.restore import Splits, model_at
from disbench.spec import INPUT_KEY, Estimator, RunSpec, to_json
from disbench.store.codes import CachedCodes, metrics_to_encode_for
from disbench.store.files import set_aside
from disbench.store.records import EvaluationRecord, ScoresRecord
from disbench.training.checkpoint import DamagedCheckpoint


class ModelScorer:
    def __init__(
        self, job: Job, splits: Splits, device: torch.device, outcome: Outcome, stop: Stop
    ) -> None:
        self._job, self._splits, self._device, self._outcome = job, splits, device, outcome
        self._encoder, self._stop = RowEncoder(device), stop
        self._shared: dict[str, Method] = {}  # the last encoder, if it suits every regime
        self._inputs = Inputs(job.data, splits, job.results, device)

    def fed(self, run: RunSpec, rows: np.ndarray, step: int = 0) -> Dataset:
        """The data as the run's model takes it. Any features of these rows are computed now."""
        with Activity(self._job.folder(run), step) as say:

            def progress(done: int, total: int) -> None:
                if self._stop():
                    raise Stopped
                say(f"{run.params[INPUT_KEY]} has given the features of {done:,} of {total:,} rows")

            return self._inputs.of(run, rows, progress)

    def model(self, run: RunSpec, step: int, weights: dict[str, Tensor] | None = None) -> Method:
        if (key := to_json([run.model, run.params, run.seed])) in self._shared:
            return self._shared[key]
        try:
            model = model_at(run, step, self._job.data, self._job.results, self._device, weights)
        except DamagedCheckpoint:
            set_aside(self._job.folder(run).checkpoint(step))
            raise
        self._shared = {key: model} if isinstance(model, Encoder) and not model.fits else {}
        return model

    def encode(self, run: RunSpec, model: Method, step: int, split: str) -> bool:
        """Cache the codes, unless some of them are not finite."""
        folder, rows = self._job.folder(run), self._splits.of(run)
        dataset = self.fed(run, getattr(rows, split)[:SCORED_ROWS], run.steps)
        with Activity(folder, run.steps) as say:

            def progress(done: int, total: int) -> None:
                if not run.trains and self._stop():
                    raise Stopped
                say(f"{run.model} has encoded {done:,} of {total:,} {split} rows")

            arguments = model, dataset, rows, split, run.seed, progress, not run.input
            try:
                with cpu.turned(not self._job.eager):
                    codes = self._encoder.encode(*arguments)
            except library.KernelError as error:
                note = f"encoding with torch, because {library.target()} kernels failed ({error})"
                self._outcome.note([folder], note)
                codes = self._encoder.encode(*arguments)
        if codes.is_finite():
            codes.publish(folder.codes(step, split))
        return codes.is_finite()

    def score(self, works: list[Work]) -> None:
        places: dict[tuple[int, str], list[tuple[RunSpec, Target]]] = defaultdict(list)
        for work in works:
            folder = self._job.folder(work.run)
            for target in work.targets:
                # A run that resumed past a step that is asked for only now has no model there.
                if target.needs_model(folder) and folder.has_model(target.step):
                    places[target.step, target.split].append((work.run, target))
        for (step, split), targets in places.items():
            wanting: dict[str, tuple[Estimator, list[tuple[RunSpec, Sample]]]] = {}
            for run, target in targets:
                if self._stop():
                    self._outcome.stopped = True
                    return
                with self._outcome.catching(self._job.folder(run)):
                    codes, decoder = self._codes(run, target)
                    for estimator in target.on_model:
                        sample = sample_of(codes, run, self._job.data, estimator, decoder=decoder)
                        wanting.setdefault(estimator.key, (estimator, []))[1].append((run, sample))
            for estimator, pairs in wanting.values():
                with self._outcome.catching(*(self._job.folder(run) for run, _ in pairs)):
                    self._evaluate(estimator, pairs, step, split)

    def _codes(self, run: RunSpec, target: Target) -> tuple[CachedCodes, Callable | None]:
        """Cached if need be, and with the model's decoder if it has one."""
        step, folder = target.step, self._job.folder(run)
        model, path = self.model(run, step), folder.codes(step, target.split)
        stale = [target.split] if metrics_to_encode_for(path) else []
        for split in {*target.uncached(folder), *stale}:
            if not self.encode(run, model, step, split):
                raise ValueError(f"the codes of the {split} rows at step {step} are not finite")
        like = next(model.parameters())

        def decode(codes: Tensor) -> Tensor:
            return model.decode(codes.to(like))

        has_decoder = type(model).decode is not Method.decode and not run.input
        if isinstance(model, Encoder):
            has_decoder = model.decodes
        return CachedCodes.read(path), decode if has_decoder else None

    def _evaluate(
        self, estimator: Estimator, pairs: list[tuple[RunSpec, Sample]], step: int, split: str
    ) -> None:
        metric, began = metric_of(estimator, self._job.results), time.perf_counter()
        samples, seeds = [sample for _, sample in pairs], [run.seed for run, _ in pairs]
        with watching(self._job.folder(pairs[0][0]), pairs[0][0]):
            outcomes = evaluate_together(estimator.name, metric, samples, seeds)
        seconds = (time.perf_counter() - began) / len(pairs)
        for (run, _), found in zip(pairs, outcomes, strict=True):
            evaluations = [EvaluationRecord.of(estimator, metric, found, seconds)]
            self._job.folder(run).publish(
                ScoresRecord(run=run, step=step, split=split, evaluations=evaluations)
            )
