"""`bench score`: metrics on a file of codes."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from disbench.base.errors import UsageError
from disbench.cli.common import (
    DEFAULT_DB,
    Categorical,
    Db,
    Decimal,
    Ignore,
    MetricSettings,
    Missing,
    names_in,
    names_option,
    option,
)


def score(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A .npz, HDF5 or .h5ad file, a .npy, CSV or Parquet.")
    ],
    factors_file: Annotated[
        Path | None, typer.Argument(help="The factors' file, if FILE holds only the codes.")
    ] = None,
    factors: Annotated[
        list[str] | None,
        names_option("The factors' columns ('f_*' works) or array; or names for them."),
    ] = None,
    latents: Annotated[
        list[str] | None,
        names_option("The latents' columns or array. Default: those that look it."),
    ] = None,
    logvar: Annotated[
        list[str] | None, names_option("The log-variances' columns, array or .npy file.")
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    missing: Missing = None,
    decimal: Decimal = None,
    block_size: Annotated[int, option("Latents come in blocks of this many.", "Input")] = 1,
    metrics: Annotated[
        list[str] | None, names_option("Default: mig,kim_mnih,higgins,dci,sap,irs.", "Scoring")
    ] = None,
    settings: MetricSettings = None,
    dataset: Annotated[
        str | None, option("The data set. A built-in one is scored as in a study.", "Scoring")
    ] = None,
    train_rows: Annotated[
        int | None, option("Fit on this many first rows. Default: a random 2/3.", "Scoring")
    ] = None,
    group_by: Annotated[
        str | None,
        option("Keep rows with one value on one side of the split.", "Scoring", metavar="COLUMN"),
    ] = None,
    seed: Annotated[int, option("Seeds the split and the metrics.", "Scoring")] = 0,
    intervals: Annotated[
        bool, option("Add a 95% sampling interval.", "Scoring", "--intervals")
    ] = False,
    shuffled: Annotated[
        bool, option("Add the score of the same codes shuffled.", "Scoring", "--shuffled")
    ] = False,
    as_json: Annotated[bool, option("Print the scores as JSON.", "Output", "--json")] = False,
    details: Annotated[
        Path | None,
        option("Write settings, matrices and per-factor scores to a JSON file.", "Output"),
    ] = None,
    save: Annotated[
        str | None, option("Store the scores under this model name.", "Storing", metavar="MODEL")
    ] = None,
    regime: Annotated[str, option("The regime it was trained in.", "Storing")] = "unknown",
    run_seed: Annotated[
        int, option("The seed it was trained with.", "Storing", min=0, max=2**32 - 1)
    ] = 0,
    study: Annotated[str, option("The study to add it to.", "Storing")] = "external",
    db: Db = DEFAULT_DB,
) -> None:
    """Score a model's codes from a file."""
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
