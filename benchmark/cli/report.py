"""`bench report`"""

from typing import Annotated

import typer

from disbench.cli.common import DEFAULT_DB, Db


def report(
    spearman: Annotated[bool, typer.Option("--spearman", help="Rank correlations.")] = False,
    format: Annotated[str | None, typer.Option(help="text, csv, markdown, latex or html.")] = None,
    out: Annotated[str | None, typer.Option(metavar="PATH", help="A file, or a FOLDER/.")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Analyse the scores: tables, rank correlations, trade-offs and figures."""
    from disbench.reports.compose import Request, compose
    from disbench.reports.output import SUFFIXES, Destination, write_report
    from disbench.reports.reading import Filters
    from disbench.store.ingest import open_database

    to = Destination.of(format, out, SUFFIXES)
    write_report(compose(open_database(db), Filters(), Request(spearman=spearman), to.format), to)
