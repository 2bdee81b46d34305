"""`bench export`"""

from typing import Annotated

import typer

import disbench
from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db
from disbench.cli.report import wrote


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
    filters = {key: value for key, value in locals().items() if key not in ("out", "format")}
    if out in (None, "-") and format in (None, "csv"):
        from disbench.reports.formats.csv import as_csv

        typer.echo(as_csv(disbench.load_results(**filters)).encode(), nl=False)
    else:
        wrote([disbench.export(out=out if out and out != "-" else ".", format=format, **filters)])
