"""`bench export`"""

from typing import Annotated

import typer

from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db


def export(
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A .csv or .parquet file. Default: standard output."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="csv or parquet. Default: by --out."),
    ] = None,
    study: choose.Studies = None,
    dataset: choose.Datasets = None,
    regime: choose.Regimes = None,
    model: choose.Models = None,
    where: choose.Where = None,
    current: choose.Current = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the results as one table: a row for each scored checkpoint and split."""
    from disbench.reports.frames import wide_frame
    from disbench.reports.output import TABLE_SUFFIXES, Destination, write_frame
    from disbench.reports.reading import read_results
    from disbench.store.ingest import open_database

    to = Destination.of(format, out, TABLE_SUFFIXES)
    filters = choose.make_filters(
        study, dataset, regime, model, where, current=current, step="all", split=None
    )
    write_frame(wide_frame(read_results(open_database(db), filters)), to)
