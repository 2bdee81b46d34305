"""`bench score`: metrics on a file of codes."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from disbench.base.errors import UsageError
from disbench.cli.common import (
    DEFAULT_DB,
    INPUT,
    OUTPUT,
    SCORING,
    Categorical,
    Db,
    Decimal,
    Ignore,
    MetricSettings,
    Missing,
    argument,
    names_in,
    option,
)

_STORING = "Storing the scores"


def score(
    context: typer.Context,
    file: Annotated[
        Path,
        argument(
            "The codes, with one row for each example: a .npz, HDF5, .h5ad, .npy, CSV or "
            "Parquet file. In .npz and HDF5 it looks for the arrays `codes` and `factors`, and "
            "optionally `logvar` and `factor_names`.",
            "FILE",
        ),
    ],
    factors_file: Annotated[
        Path | None,
        argument(
            "The true factors, if FILE holds only the codes. Rows are paired by an id if both "
            "files have one, and otherwise by position.",
            "FACTORS_FILE",
        ),
    ] = None,
    factors: Annotated[
        list[str] | None,
        option(
            "The columns that hold the factors, by name or by a pattern such as `'f_*'`, or by "
            "position from 0 if there is no header. In a file of arrays, give the factors' "
            "array, or names for its columns.",
            "A,B",
            panel=INPUT,
        ),
    ] = None,
    latents: Annotated[
        list[str] | None,
        option(
            "The columns or the array that hold the latents, as in `'mu_*'`, `test/z` or "
            "`obsm/X_pca`. By default, a table's other numeric columns are used, except ids, "
            "variances and columns that are not numbered like the rest.",
            "A,B",
            panel=INPUT,
        ),
    ] = None,
    logvar: Annotated[
        list[str] | None,
        option(
            "The columns, array or .npy file with the log-variances of Gaussian posteriors "
            "whose means are the codes.",
            "A,B",
            panel=INPUT,
        ),
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    missing: Missing = None,
    decimal: Decimal = None,
    block_size: Annotated[
        int,
        option(
            "Treat every N consecutive latents as one block, which is scored as a unit.",
            "N",
            panel=INPUT,
        ),
    ] = 1,
    metrics: Annotated[
        list[str] | None,
        option(
            "The metrics to compute, which `bench list metrics` describes. By default, `mig`, "
            "`kim_mnih`, `higgins`, `dci`, `sap` and `irs`.",
            "A,B",
            panel=SCORING,
        ),
    ] = None,
    settings: MetricSettings = None,
    dataset: Annotated[
        str | None,
        option(
            "The data set that was encoded. A built-in name brings that set's factor names, its "
            "categorical factors and its tree depths for `dci`, as in a study. --save stores "
            "the run under this name.",
            "NAME",
            panel=SCORING,
        ),
    ] = None,
    train_rows: Annotated[
        int | None,
        option(
            "Fit the metrics' predictors on the first N rows, and test them on the rest. By "
            "default they are fitted on a random two thirds.",
            "N",
            panel=SCORING,
        ),
    ] = None,
    group_by: Annotated[
        str | None,
        option(
            "Keep all rows with the same value in this column, such as a speaker, on the same "
            "side of the split between fitting and testing.",
            "COLUMN",
            panel=SCORING,
        ),
    ] = None,
    seed: Annotated[
        int,
        option(
            "The seed of that split and of the metrics' own random draws. It is not the "
            "training seed.",
            "N",
            panel=SCORING,
        ),
    ] = 0,
    intervals: Annotated[
        bool,
        option(
            "Add a 95% interval to each score. It covers the sampling of rows and the metric's "
            "own randomness, but not the training seed. Scoring takes about ten times as long.",
            panel=SCORING,
            flag="--intervals",
        ),
    ] = False,
    shuffled: Annotated[
        bool,
        option(
            "Add the score that the codes get when they are paired with the factors at random, "
            "which is the level of chance.",
            panel=SCORING,
            flag="--shuffled",
        ),
    ] = False,
    as_json: Annotated[
        bool,
        option(
            "Print the scores as JSON, with `null` for a missing score.",
            panel=OUTPUT,
            flag="--json",
        ),
    ] = False,
    details: Annotated[
        Path | None,
        option(
            "Write the settings, matrices, per-factor scores, reasons for missing scores and "
            "warnings to this JSON file.",
            "FILE",
            panel=OUTPUT,
        ),
    ] = None,
    save: Annotated[
        str | None,
        option(
            "Store the scores in the database as an external run of a model with this name, so "
            "that reports include it. Saving the same codes again adds only new metrics. "
            "Intervals and shuffled scores are not stored.",
            "MODEL",
            panel=_STORING,
        ),
    ] = None,
    regime: Annotated[
        str, option("The regime that the model was trained in.", "NAME", panel=_STORING)
    ] = "unknown",
    run_seed: Annotated[
        int,
        option(
            "The seed that the model was trained with. Give each training of a model its own, "
            "so that reports count them as separate runs.",
            "N",
            panel=_STORING,
            min=0,
            max=2**32 - 1,
        ),
    ] = 0,
    study: Annotated[
        str, option("The study to add the run to.", "NAME", panel=_STORING)
    ] = "external",
    db: Db = DEFAULT_DB,
) -> None:
    """Score latent codes from a file, without training anything.

        bench score codes.npz
        bench score codes.npy factors.npy --logvar logvar.npy
        bench score codes.csv --factors shape,scale --metrics mig,sap --intervals
        bench score codes.npz --dataset dsprites --save my_model --run-seed 3

    The scores go to standard output. A line that says how the input was read, and any notes and
    warnings, go to standard error.
    """
    from disbench.api.score import score_codes
    from disbench.inputs.columns import Columns
    from disbench.metrics import output
    from disbench.metrics.progress import Watcher, watched_by
    from disbench.metrics.scoring import DEFAULT_METRICS
    from disbench.study.overrides import swept_metrics

    inputs = [path.resolve() for path in (file, factors_file) if path]
    if details and (details.is_dir() or not details.parent.is_dir() or details.resolve() in inputs):
        raise UsageError(f"--details needs a file of its own, in a folder that exists: {details}")
    if save is not None and not save.strip():
        raise UsageError("--save needs a name for the model")
    if save is None and (db, regime, run_seed, study) != (DEFAULT_DB, "unknown", 0, "external"):
        raise UsageError(
            "--db, --regime, --run-seed and --study need --save MODEL to store the run"
        )
    say = partial(typer.echo, err=True)
    context.with_resource(watched_by(Watcher(say, say)))
    scored = score_codes(
        file,
        factors_file,
        swept_metrics(names_in(metrics) or DEFAULT_METRICS, settings or ()),
        columns=Columns(
            factors=names_in(factors),
            latents=names_in(latents),
            logvar=names_in(logvar),
            ignore=names_in(ignore),
            decimal=decimal,
            missing=missing,
        ),
        categorical=names_in(categorical),
        block_size=block_size,
        dataset=dataset,
        train_rows=train_rows,
        seed=seed,
        intervals=intervals,
        shuffled=shuffled,
        group_by=group_by,
    )
    typer.echo("\nnote: ".join([scored.summary, *scored.notes]), err=True)
    typer.echo(output.as_json(scored.metrics) if as_json else scored)
    for warning in scored.warnings:
        typer.echo(f"warning: {warning}", err=True)
    if details:
        details.write_text(output.details(scored.sample, scored.metrics), encoding="utf-8")
    if save:
        run_id = scored.save(save, db, regime=regime, study=study, run_seed=run_seed)
        typer.echo(f"stored in {db} as run {run_id}", err=True)
