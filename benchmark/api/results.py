"""The stored results: as a table, as a report, and one run at a time."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from disbench.base.errors import listed, plural
from disbench.base.paths import user_path
from disbench.departures import AXIS_BIAS
from disbench.reports.analyses.overview import unlike_sharpness
from disbench.reports.choosing import pick
from disbench.reports.compose import Request, compose
from disbench.reports.conditions import refuse_scores
from disbench.reports.factors import by_factor
from disbench.reports.formats.csv import as_csv
from disbench.reports.output import (
    AnyPath,
    Pictures,
    Report,
    RunReport,
    format_of,
    is_folder,
    write,
)
from disbench.reports.presentation import Presentation, Renaming, Size
from disbench.reports.quoted import beside
from disbench.reports.reading import Filters, Names, many, read_results
from disbench.reports.results import Results
from disbench.store.ingest import open_database

TABLE_SUFFIXES = {"csv": ".csv", "parquet": ".parquet"}
logger = logging.getLogger("disbench")


def _read(db: AnyPath, filters: dict[str, Any]) -> Results:
    return read_results(open_database(db), Filters(**filters))


def load_results(
    db: AnyPath = "results.db",
    *,
    study: Names = None,
    dataset: Names = None,
    regime: Names = None,
    model: Names = None,
    per_factor: bool = False,
    **filters: Any,
) -> pd.DataFrame:
    """Return a table with a row for each scored checkpoint and split.

    The first columns are `study`, `run_id`, `dataset`, `regime`, `model`, `seed`, `step` and
    `split`. The model's settings follow (such as `beta`), then those of the data set and the regime
    (`dataset.resolution`, `regime.sigma`), and then the scores (`mig`, `dci.completeness`,
    `irs[quantile=0.9]`). `dataset_label`, `regime_label` and `model_label` are the titles that
    reports use. Different settings never share a title, so these are safe to group by.
    `current_code` is False for a run of an earlier version of some code or weights.

    The keywords that choose runs are those of `report`, but every step and split is included unless
    `step` or `split` names one. Tuning trials come only with `split="validation"`.

    With `per_factor`, there is a row for each `factor` too, with that factor's scores. The column
    `tied` says whether the regime tied the factor to another.
    """
    filters |= {"study": study, "dataset": dataset, "regime": regime, "model": model}
    of_trials = "validation" if filters.get("split") == "validation" else None
    results = _read(db, filters | {"step": "all", "split": of_trials})
    frame = by_factor(results) if per_factor else beside(results).wide()
    if frame.empty:
        lacking = "by factor" if per_factor else "yet"
        logger.warning(f"no run has a score {lacking}, so the table is empty.")
    for key in "step", "split":
        if filters.get(key) not in (None, "all"):
            frame = frame[frame[key] == filters[key]].reset_index(drop=True)
    if old := frame.run_id[~frame.current_code].nunique():
        logger.warning(
            f"{plural(old, 'run')} used an earlier version of some code or weights, and "
            "`current_code` is False there. Group by `model_label` to keep the versions apart."
        )
    if stale := [score.name for score in results.chosen([]) if score.old]:
        logger.warning(f"these scores are of a metric's earlier version: {listed(stale, 6)}.")
    shown = [score for name, score in results.score_columns.items() if name in frame]
    if any(score.stored_as != score.metric for score in shown):
        logger.warning(
            "what version 2 of the metric stored as `translation` is our variant, which "
            f"{AXIS_BIAS}. It is now in the column `axis_translation`, and `translation` holds "
            "the paper's cross-entropy."
        )
    for warning in unlike_sharpness(results, [score for score in shown if score.headline]):
        logger.warning(warning.removeprefix("Warning: "))
    return frame


def export(
    db: AnyPath = "results.db",
    out: AnyPath = "results.csv",
    format: str | None = None,
    **filters: Any,
) -> Path:
    """Write the table of `load_results` as CSV or Parquet, and return the file."""
    format, file = format_of(out, format, TABLE_SUFFIXES), user_path(out)
    frame = load_results(db, **filters)
    file = file / f"results.{format}" if is_folder(out) else file
    return write(file, as_csv(frame) if format == "csv" else frame.to_parquet(index=False))


def report(
    db: AnyPath = "results.db",
    *,
    spearman: bool = False,
    disagree: Sequence[str] | None = None,
    tradeoff: Sequence[str] | None = None,
    sweep: str | None = None,
    selection: bool = False,
    variance: bool = False,
    curves: bool = False,
    all: bool = False,
    against: str | None = None,
    protocol: bool = False,
    learned: bool = False,
    tuning: bool = False,
    power: float | None = None,
    per_factor: bool = False,
    summary: bool = False,
    labels: Renaming = None,
    order: Names = None,
    size: Size = None,
    dpi: int | None = None,
    metrics: Names = None,
    out: AnyPath | None = None,
    format: str | None = None,
    **filters: Any,
) -> Report:
    """Analyse the scores, as `bench report` does.

    The keywords from `spearman` to `summary` each ask for the analysis of that name. Without any of
    them, the report has each model's mean score in each regime.

    Args:
        labels: Other titles for this report, such as `{"beta_vae": "β-VAE"}`.
        order: The models that come first.
        size, dpi: Each figure's size in inches, and the resolution of PNG files.
        metrics: The scores to use. By default, the first score of each metric.
        out, format: Save the report at once, as `Report.save` does.
        filters: These keywords choose the runs. `study`, `dataset`, `regime` and `model` each take
            a name or several. `where` takes `{"beta": [2, 4]}` or `"beta=2,4"`. `current`, `step`
            and `split` are the same as the command's options.
    """
    first = format_of(out, format) if out or format else "csv"
    chosen = spearman, disagree, tradeoff, sweep, selection, variance, curves, all, against
    request = Request(
        metrics, *chosen, protocol, learned, tuning, power, per_factor=per_factor, summary=summary
    )
    look = Presentation(labels, order, size, dpi)
    results = _read(db, filters)
    refuse_scores(results, Filters(**filters).conditions)
    found = Report(partial(compose, results, Filters(**filters), request, look))
    found.document(first)  # so that a wrong name is refused now
    if out:
        found.save(out, format)
    return found


def show(
    run: str,
    db: AnyPath = "results.db",
    *,
    metric: str | None = None,
    rule: str | None = None,
    out: AnyPath | None = None,
    pdf: bool = False,
    trust: bool = False,
    data: AnyPath | None = None,
    **filters: Any,
) -> RunReport:
    """Return the scores and pictures of one run, as `bench show` does.

    `run` is the start of the run's id, or `"best"`, `"worst"` or `"representative"`. Those three
    choose by `metric` and `rule`, among the runs that the keywords of `report` select. `out` saves
    the report at once, and `pdf` adds a PDF of each figure. `trust` and `data` are the same as for
    `load_model`.
    """
    from disbench.reports.show.page import describe_run

    results = _read(db, filters)
    index, notes = pick(results, run, metric, rule)
    found = RunReport(results.rows.run_id[index], describe_run(results, index, notes, trust, data))
    if out:
        found.save(out, pdf=pdf)
    return found


def compare(
    runs: Names = None,
    db: AnyPath = "results.db",
    *,
    along: Names = None,
    each: str | None = None,
    split: str = "test",
    labels: Renaming = None,
    order: Names = None,
    size: Size = None,
    dpi: int | None = None,
    out: AnyPath | None = None,
    trust: bool = False,
    data: AnyPath | None = None,
    **filters: Any,
) -> Report:
    """Draw several runs on the same images, as `bench compare` does.

    `runs` are the starts of ids. Without them, the lowest seed of each selected setting is drawn.
    `along` names the factors or latents to move, such as `"scale"`, `"z3"` or `"scale:0:6"`. `each`
    names a factor, and gives an image for each of its values. The other keywords are those of
    `report` and `show`.
    """
    from disbench.reports.show.comparison import compare_runs

    look = Presentation(labels, order, size, dpi)
    results = look.applied_to(_read(db, filters))
    document = look.sized(compare_runs(results, many(runs), many(along), each, split, trust, data))
    found = Pictures(document)
    if out:
        found.save(out)
    return found
