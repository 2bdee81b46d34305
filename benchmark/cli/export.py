"""`bench export`"""

from typing import Annotated

import typer

import disbench
from disbench.cli.common import DEFAULT_DB, OUTPUT, Db, option
from disbench.cli.filters import Current, Datasets, Models, Regimes, Studies, Where
from disbench.cli.output import wrote


def export(
    out: Annotated[
        str | None,
        option(
            "The .csv or .parquet file to write. By default, CSV is printed.", "PATH", panel=OUTPUT
        ),
    ] = None,
    format: Annotated[
        str | None,
        option(
            "`csv` or `parquet`. By default the suffix of --out decides.", "FORMAT", panel=OUTPUT
        ),
    ] = None,
    per_factor: Annotated[
        bool,
        option(
            "Write a line for each factor, with the scores that have a value for each factor.",
            panel=OUTPUT,
            flag="--per-factor",
        ),
    ] = False,
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write all results as one CSV or Parquet table.

        bench export --out results.parquet
        bench export --study my_study --per-factor > factors.csv

    The table has a line for each scored checkpoint and split, and a column for each setting and
    score. It is the table that `disbench.load_results` returns.
    """
    filters = {key: value for key, value in locals().items() if key not in ("out", "format")}
    if out in (None, "-") and format in (None, "csv"):
        from disbench.reports.formats.csv import as_csv

        typer.echo(as_csv(disbench.load_results(**filters)).encode(), nl=False)
    else:
        wrote([disbench.export(out=out if out and out != "-" else ".", format=format, **filters)])
