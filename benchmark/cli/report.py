"""`bench report`"""

from typing import Annotated, Any

import typer

from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db


def _analysis(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Analyses")


Pair = tuple[str, str] | None


def report(
    spearman: Annotated[bool, _analysis("--spearman", "Rank correlations of the metrics.")] = False,
    disagree: Annotated[
        Pair, _analysis("--disagree", "The runs on which two metrics disagree most.", "X Y")
    ] = None,
    tradeoff: Annotated[
        Pair, _analysis("--tradeoff", "Two scores or settings, with the Pareto front.", "X Y")
    ] = None,
    sweep: Annotated[
        str | None, _analysis("--sweep", "Scores against a setting, or against step.", "SETTING")
    ] = None,
    selection: Annotated[
        bool, _analysis("--selection", "The run that each rule picks, and its regret.")
    ] = False,
    variance: Annotated[
        bool, _analysis("--variance", "Variance due to method, hyperparameters and seed.")
    ] = False,
    curves: Annotated[bool, _analysis("--curves", "Training curves.")] = False,
    everything: Annotated[bool, _analysis("--all", "All that apply, as HTML has.")] = False,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Scores to use, or all. Default: each metric's first."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="text, csv, markdown, latex, html, png or pdf. Default: by --out, else text.",
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A file, or a FOLDER/ for tables and figures."),
    ] = None,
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
    """Analyse the scores. With no analysis named, print each model's mean in each regime."""
    from disbench.reports.compose import Request, compose
    from disbench.reports.names import split_list
    from disbench.reports.output import SUFFIXES, Destination, write_report
    from disbench.store.ingest import open_database

    to = Destination.of(format, out, SUFFIXES)
    at = "last" if step is None else step
    filters = choose.make_filters(
        study, dataset, regime, model, where, current=current, step=at, split=split
    )
    names = split_list(",".join(metrics or ()))
    request = Request(
        names, spearman, disagree, tradeoff, sweep, selection, variance, curves, everything
    )
    write_report(compose(open_database(db), filters, request, to.format), to)
