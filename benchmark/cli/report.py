"""`bench report`, and the options that choose runs, which `show` and `export` share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from disbench.cli.common import DEFAULT_DB, Db

if TYPE_CHECKING:
    from disbench.reports.reading import Filters


def _filter(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Which runs", **limits)


def _analysis(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Analyses")


Studies = Annotated[list[str] | None, _filter("--study", "NAME", "Repeat it for several.")]
Datasets = Annotated[list[str] | None, _filter("--dataset", "NAME", "Repeat it for several.")]
Regimes = Annotated[list[str] | None, _filter("--regime", "NAME", "Repeat it for several.")]
Models = Annotated[list[str] | None, _filter("--model", "NAME", "Repeat it for several.")]
Where = Annotated[
    list[str] | None, _filter("--where", "KEY=VALUE", "A setting or the seed, as in beta=2,4.")
]
Current = Annotated[bool, _filter("--current", "", "Only those of a study's latest `bench run`.")]
Step = Annotated[
    int | None, _filter("--step", "N", "A scored step. Default: each run's last.", min=0, max=10**9)
]
Split = Annotated[str, _filter("--split", "NAME", "test, train or held_out.")]
Pair = tuple[str, str] | None


def make_filters(*names: list[str] | None, **others: Any) -> "Filters":
    """`names` are the studies, data sets, regimes, models and conditions."""
    from disbench.reports.reading import Filters

    study, dataset, regime, model, where = (found or () for found in names)
    return Filters(study, dataset, regime, model, where, **others)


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
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    step: Step = None,
    split: Split = "test",
    db: Db = DEFAULT_DB,
) -> None:
    """Analyse the scores. With no analysis named, print each model's mean in each regime."""
    from disbench.reports.compose import Request, compose
    from disbench.reports.names import split_list
    from disbench.reports.output import SUFFIXES, Destination, write_report
    from disbench.store.ingest import open_database

    to = Destination.of(format, out, SUFFIXES)
    at = "last" if step is None else step
    filters = make_filters(
        study, dataset, regime, model, where, current=current, step=at, split=split
    )
    names = split_list(",".join(metrics or ()))
    request = Request(
        names, spearman, disagree, tradeoff, sweep, selection, variance, curves, everything
    )
    write_report(compose(open_database(db), filters, request, to.format), to)
