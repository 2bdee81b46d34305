"""`bench show`"""

from pathlib import Path
from typing import Annotated

import typer

from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db


def show(
    run: Annotated[str, typer.Argument(help="The start of a run's id, best, or representative.")],
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What best and representative go by. Default: mig."),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="How best picks: oracle (default), translation or udr."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", file_okay=False, help="Default: run-ID.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write each figure as a PDF too.")] = False,
    study: choose.Studies = None,
    dataset: choose.Datasets = None,
    regime: choose.Regimes = None,
    model: choose.Models = None,
    where: choose.Where = None,
    current: choose.Current = False,
    step: choose.Step = None,
    split: choose.Split = "test",
    db: Db = DEFAULT_DB,
) -> None:
    """Draw one run: reconstructions, samples, traversals, and what its latents hold."""
    from disbench.reports.reading import read_results
    from disbench.reports.show.page import show_run
    from disbench.reports.show.picking import pick
    from disbench.store.ingest import open_database

    at = "last" if step is None else step
    filters = choose.make_filters(
        study, dataset, regime, model, where, current=current, step=at, split=split
    )
    results = read_results(open_database(db), filters)
    show_run(results, *pick(results, run, metric, rule), out, pdf)
