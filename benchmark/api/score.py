"""Score codes that were made elsewhere, and store the scores beside those of studies."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from disbench.base.errors import UsageError
from disbench.base.groups import leak_warning
from disbench.base.paths import user_path
from disbench.base.text import known_name
from disbench.datasets import DATASETS
from disbench.inputs.columns import Columns
from disbench.inputs.reading import read_inputs
from disbench.metrics import (
    InputError,
    MetricWarning,
    Sample,
    Scored,
    make_sample,
    output,
    score_sample,
)
from disbench.metrics.arrays import flatten_blocks
from disbench.metrics.numerics import forests_on_all_cores
from disbench.metrics.scoring import DEFAULT_METRICS, MetricSpec, flatten, notes
from disbench.runs.components import Catalog
from disbench.runs.kinds import METRIC

Metrics = MetricSpec | Iterable[MetricSpec]


@dataclass(frozen=True, eq=False)
class ScoredCodes:
    """What `score_codes` returns. It prints as a table of the scores."""

    sample: Sample
    metrics: list[Scored]
    """Each metric's settings, matrix, per-factor scores, reasons and warnings."""
    dataset: str | None
    seed: int
    summary: str
    """One line on what was read."""
    notes: list[str]
    """How the input was read, and what was left out."""
    catalog: Catalog

    @property
    def values(self) -> dict[str, float]:
        """The scores by name, as `score` returns them."""
        return flatten(self.metrics)

    @property
    def warnings(self) -> list[str]:
        return notes(self.metrics)

    def __str__(self) -> str:
        return output.table(self.metrics)

    def save(
        self,
        model: str,
        db: str | os.PathLike[str] = "results.db",
        *,
        regime: str = "unknown",
        study: str = "external",
        run_seed: int = 0,
    ) -> str:
        """Store the scores as one run of `model`, and return its id."""
        from disbench.store.external import sample_fingerprint, store_external
        from disbench.store.folders import ResultsFolder

        if not model.strip():
            raise InputError("saving needs a name for the model")
        if not (isinstance(run_seed, Integral) and 0 <= run_seed < 2**32):
            raise InputError(f"run_seed must be from 0 to {2**32 - 1}, not {run_seed!r}")
        results = self.catalog.versions.results = ResultsFolder.beside(user_path(db))
        versions = {item.name: self._version(item) for item in self.metrics}
        run_id = store_external(
            db,
            [(item.name, item.metric, item.evaluation) for item in self.metrics],
            model=model,
            dataset=self.dataset or "unknown",
            fingerprint=sample_fingerprint(self.sample, self.seed),
            factor_names=self.sample.factor_names,
            regime=regime,
            study=study,
            seed=int(run_seed),
            versions=versions,
        )
        self.catalog.keep(results.code)
        return run_id

    def _version(self, item: Scored) -> str:
        if item.name not in self.catalog.plugins:  # a class in memory is hashed only when saved
            self.catalog.find(METRIC, type(item.metric))
        return self.catalog.version_of(item.name, item.metric, self.sample.factor_names)


def score_codes(
    codes: Any,
    factors: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    columns: Columns | None = None,
    logvar: Any = None,
    categorical: Iterable[int | str] = (),
    train_rows: int | None = None,
    seed: int = 0,
    factor_names: Sequence[str] | None = None,
    blocks: Iterable[Iterable[int]] | None = None,
    block_size: int = 1,
    dataset: str | None = None,
    intervals: bool = False,
    shuffled: bool = False,
    group_by: Any = None,
) -> ScoredCodes:
    """Score codes as `score` does, and return all that the metrics found.

    The result has each metric's matrix and warnings, and can be saved in a database. No Python
    warnings are issued. With `block_size`, that many consecutive latents form a block.
    """
    dataset = dataset and known_name(dataset, DATASETS)
    unordered = [categorical] if isinstance(categorical, str | Integral) else list(categorical)
    try:
        inputs = read_inputs(
            codes, factors, logvar, columns, unordered, factor_names, dataset, group_by
        )
        sample = make_sample(
            inputs.codes,
            inputs.factors,
            logvar=inputs.logvar,
            train_rows=train_rows,
            blocks=blocks if block_size == 1 else _blocks(inputs.codes, block_size),
            seed=seed,
            groups=inputs.groups,
        )
        for name, groups in inputs.likely_groups.items():
            if train_rows is None or np.isin(*sample.split(groups)).any():
                inputs.notes.append(leak_warning(name, f"give --group-by {name}"))
        catalog = Catalog(Path())
        with forests_on_all_cores():
            scored = score_sample(
                sample,
                metrics,
                dataset=dataset,
                intervals=intervals,
                shuffled=shuffled,
                seed=seed,
                find=partial(catalog.find, METRIC),
            )
    except UsageError as error:
        raise InputError(str(error)) from None
    summary = output.summary(sample, inputs.latent_names)
    return ScoredCodes(sample, scored, dataset, seed, summary, inputs.notes, catalog)


def _blocks(codes: Any, size: int) -> list[range]:
    if flatten_blocks(codes)[1]:
        raise UsageError(
            "codes of shape [rows, blocks, width] already have their blocks, so leave out "
            "--block-size"
        )
    if size < 1 or codes.shape[1] % size:
        raise UsageError(f"--block-size {size} does not divide the {codes.shape[1]} latents")
    return [range(start, start + size) for start in range(0, codes.shape[1], size)]


def score(
    codes: Any,
    factors: Any,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    columns: Columns | None = None,
    logvar: Any = None,
    categorical: Iterable[int | str] = (),
    train_rows: int | None = None,
    seed: int = 0,
    factor_names: Sequence[str] | None = None,
    blocks: Iterable[Iterable[int]] | None = None,
    dataset: str | None = None,
    intervals: bool = False,
    shuffled: bool = False,
    group_by: Any = None,
) -> dict[str, float]:
    """Score N codes of D latents against their K factors.

    Args:
        codes: An array, a tensor, a DataFrame or a file, with the shape [N, D] or [N, blocks,
            width].
        factors: The same, with the shape [N, K]. Give None if `codes` holds the factors too, or if
            there are none.
        metrics: Metrics as a study names them: built-in names, `file.py:Class`, classes, or dicts
            such as `{"name": "irs", "quantile": 1.0}`. Instances of `Metric` also work.
        columns: Says which of a table's columns, or of a file's arrays, are latents and factors.
        logvar: The [N, D] log-variances of Gaussian posteriors whose means are the codes.
        categorical: The factors that have no order, by name or position. Factors in words are
            always categorical.
        train_rows: Predictors are fitted on this many first rows, and tested on the rest. By
            default, the rows are shuffled and two thirds are used for fitting.
        seed: Seeds that shuffle and the metrics.
        factor_names: A name for each factor.
        blocks: Lists of latents that are each scored as one.
        dataset: The name of a built-in data set. The codes are then scored as in a study, with that
            set's factor names, its categorical factors and its tree depths for `dci`.
        intervals: Add a 95% sampling interval to each score, as `NAME:low` and `NAME:high`.
        shuffled: Add the score of the same codes in a random order, as `NAME:shuffled`.
        group_by: A column's name, or a value for each row. Rows with the same value, such as one
            patient's, stay on one side of the split.

    Returns:
        The scores by their full names, such as `dci.disentanglement`. A score that cannot be
        computed is NaN, and a `MetricWarning` gives the reason.

    Raises:
        `InputError`, a `ValueError` that names what is wrong with the input.
    """
    return _warned(score_codes(**locals())).values


def save_codes(
    codes: Any,
    factors: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    model: str,
    db: str | os.PathLike[str] = "results.db",
    regime: str = "unknown",
    study: str = "external",
    run_seed: int = 0,
    **options: Any,
) -> str:
    """Score codes, store the scores as one run of `model`, and return the run's id.

    `regime` and `run_seed` say how the model was trained, and `options` are those of
    `score_codes`. Saving the same codes again adds only the metrics that are new.
    """
    scored = _warned(score_codes(codes, factors, metrics, **options))
    return scored.save(model, db, regime=regime, study=study, run_seed=run_seed)


def _warned(scored: ScoredCodes) -> ScoredCodes:
    for text in scored.notes + scored.warnings:
        warnings.warn(text, MetricWarning, stacklevel=3)
    return scored
