"""The results as one wide table."""

import os
from collections.abc import Sequence

import pandas as pd

from disbench.reports.reading import Filters, read_results
from disbench.reports.results import IDENTITY, Results
from disbench.spec import to_json
from disbench.store.ingest import open_database

Names = str | Sequence[str] | None


def load_results(
    db: str | os.PathLike[str] = "results.db",
    *,
    study: Names = None,
    dataset: Names = None,
    regime: Names = None,
    model: Names = None,
) -> pd.DataFrame:
    """One row for each scored checkpoint and split, with settings and scores as columns.

    The columns are study, run_id, dataset, regime, model, seed, step and split; the model's
    settings (`beta`); the others' (`dataset.resolution`, `regime.sigma`); and the scores (`mig`,
    `dci.completeness`). Where one name has several estimators, each has a column of its own, as
    in `irs[quantile=0.9]`. A run of two studies appears once, and `study` names both.
    """

    def many(names: Names) -> Sequence[str]:
        return [names] if isinstance(names, str) else list(names or ())

    filters = Filters(many(study), many(dataset), many(regime), many(model), step="all", split=None)
    return wide_frame(read_results(open_database(db), filters))


def wide_frame(results: Results) -> pd.DataFrame:
    columns = {name: results.rows[name].infer_objects() for name in IDENTITY}
    columns |= {name: _plain(results.setting(name)) for name in results.setting_columns}
    columns |= {score.name: results[score] for score in results.scores}
    return pd.DataFrame(columns).reset_index(drop=True)


def _plain(values: pd.Series) -> pd.Series:
    """One type for the column. Lists and mixed types become JSON, which can be grouped by."""
    kinds = {type(value) for value in values.dropna()}
    if kinds <= {int, float}:
        return pd.to_numeric(values)
    if kinds in ({str}, {bool}):
        return values.infer_objects()
    return values.map(lambda v: v if v is None or isinstance(v, str) else to_json(v))
