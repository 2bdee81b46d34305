"""The job that scores cached codes on a CPU. It needs neither torch nor the images."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from disbench.base.errors import UsageError
from disbench.datasets import DatasetSpec, GeneratedData, UserData
from disbench.datasets.factors import values_digest
from disbench.execution.backlog import Target, Work
from disbench.execution.jobs import Activity, Job, Outcome, Stop, claimed
from disbench.metrics import Metric, Sample, evaluate
from disbench.metrics.progress import Watcher, watched_by
from disbench.runs.kinds import METRIC, stored_settings
from disbench.runs.versions import require_same
from disbench.runs.witnesses import of_metric
from disbench.spec import WITNESS_KEY, Estimator, RunSpec
from disbench.store.codes import CachedCodes
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.store.plugins import metric_code
from disbench.store.records import EvaluationRecord, ScoresRecord


def metric_of(estimator: Estimator, results: ResultsFolder) -> Metric:
    name, version = estimator.name, estimator.version.partition("+")[0]
    params = estimator.params | (code := metric_code(estimator))
    witness = code.get(WITNESS_KEY, "")
    metric = stored_settings(METRIC, name, params, results.code)
    plugins = results.code.plugins_of(params)
    require_same(
        results.code, witness, partial(of_metric, name, estimator.params, (), plugins), name
    )
    if str(metric.version) != version:
        raise RuntimeError(f"{estimator.name} has changed version since this job was planned")
    return metric


def sample_of(
    codes: CachedCodes, run: RunSpec, data: DatasetSpec, estimator: Estimator, **parts: Any
) -> Sample:
    """Cached codes, with what the data knows of their rows."""
    sample, rows = codes.sample(**parts), codes.arrays["rows"]
    if isinstance(data, UserData | GeneratedData):  # a built-in set's numbering is its makers'
        unordered = tuple(sample.factor_names[k] for k in sample.categorical)
        sample = replace(sample, text_factors=unordered)
    if digest := estimator.params.get("factor_values"):
        if values_digest(values := data.continuous_values()) != digest:
            raise UsageError(
                f"the factors of {run.dataset} have changed since this job was planned"
            )
        sample = sample.with_values({name: column[rows] for name, column in values.items()})
    if "group_by" in run.dataset_params and isinstance(data, UserData):
        return sample.split_by(data.groups_of(rows))
    return sample


@contextmanager
def watching(folder: RunFolder, run: RunSpec) -> Iterator[None]:
    """Pass on to the launcher what slow metrics say."""
    with Activity(folder, run.steps) as say:

        def forecast(text: str) -> None:
            folder.log(text)
            say(text, forecast=True)

        with watched_by(Watcher(forecast, say, seconds=3)):
            yield


def score_job(job: Job, stop: Stop, outcome: Outcome | None = None) -> Outcome:
    outcome = outcome or Outcome()
    with claimed(job, outcome) as mine:
        for work in mine:
            if not work.train:  # else its training failed, and has said why
                with outcome.catching(job.folder(work.run)):
                    _score_run(job, work, outcome, stop)
    return outcome


def _score_run(job: Job, work: Work, outcome: Outcome, stop: Stop) -> None:
    folder = job.folder(work.run)
    if not any(target.needs_model(folder) for target in work.targets):
        folder.sweep()  # an earlier failure can only have been this job's
    for target in work.targets:
        if served := target.on_cached_codes(folder):
            with watching(folder, work.run):
                _score_target(job, work, served, outcome, stop)
    if not work.refreshed(folder).targets:
        for path in folder.prunable(job.checkpoints.keep, work.run.steps):
            path.unlink()


def _score_target(job: Job, work: Work, target: Target, outcome: Outcome, stop: Stop) -> None:
    run, folder = work.run, job.folder(work.run)
    codes = CachedCodes.read(folder.codes(target.step, target.split))
    seen = CachedCodes.read(folder.codes(target.step, "train")) if target.fits_on_train else None
    samples: dict[str | None, Sample] = {}
    evaluations = []
    for estimator in target.on_codes:
        if stop():
            outcome.stopped = True
            break
        with outcome.catching(folder):  # one broken metric loses no other's score
            if (key := estimator.params.get("factor_values")) not in samples:
                training = seen and sample_of(seen, run, job.data, estimator)
                samples[key] = sample_of(codes, run, job.data, estimator, training=training)
            metric, began = metric_of(estimator, job.results), time.perf_counter()
            found = evaluate(estimator.name, metric, samples[key], run.seed)
            seconds = time.perf_counter() - began
            evaluations.append(EvaluationRecord.of(estimator, metric, found, seconds))
    if evaluations:
        folder.publish(
            ScoresRecord(run=run, step=target.step, split=target.split, evaluations=evaluations)
        )
