"""`bench report`, `bench show`, `bench compare` and `bench export`"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import disbench
from disbench.cli.common import DEFAULT_DB, Db
from disbench.departures import AXIS_BIAS


def _filter(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Which runs", **limits)


Studies = Annotated[list[str] | None, _filter("--study", "NAME", "Repeat it for several.")]
Datasets = Annotated[list[str] | None, _filter("--dataset", "NAME", "Repeat it for several.")]
Regimes = Annotated[list[str] | None, _filter("--regime", "NAME", "Repeat it for several.")]
Models = Annotated[list[str] | None, _filter("--model", "NAME", "Repeat it for several.")]
Where = Annotated[
    list[str] | None, _filter("--where", "KEY=VALUE", "Values or a range: beta=2,4 or '1<beta<=8'.")
]
Current = Annotated[bool, _filter("--current", "", "Only those of a study's latest `bench run`.")]
AtStep = Annotated[
    int | None, _filter("--step", "N", "A scored step. Default: each run's last.", min=0, max=10**9)
]
SplitName = Annotated[
    str, _filter("--split", "NAME", "test, train, held_out, or validation for trials.")
]


def _analysis(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Analyses")


def _look(name: str, text: str, metavar: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Look")


TwoNames = tuple[str, str] | None
LabelTexts = Annotated[
    list[str] | None, _look("--label", "Rename a model, regime, data set or score.", "NAME=TEXT")
]
Order = Annotated[list[str] | None, _look("--order", "These models first.", "A,B")]
Size = Annotated[str | None, _look("--size", "Of each figure, in inches.", "WxH")]
Dpi = Annotated[int | None, _look("--dpi", "Of PNG files. Default: 150.", "N")]


def report(
    summary: Annotated[
        bool, _analysis("--summary", "A paper's main table, with a mean rank.")
    ] = False,
    per_factor: Annotated[
        bool, _analysis("--per-factor", "Each factor's score, and which ones a regime harmed.")
    ] = False,
    spearman: Annotated[bool, _analysis("--spearman", "Rank correlations of the metrics.")] = False,
    disagree: Annotated[
        TwoNames, _analysis("--disagree", "The runs on which two metrics disagree most.", "X Y")
    ] = None,
    tradeoff: Annotated[
        TwoNames, _analysis("--tradeoff", "Two scores or settings, with the Pareto front.", "X Y")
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
    learned: Annotated[
        bool, _analysis("--learned", "Histograms of learned values, such as ISA's exponents.")
    ] = False,
    power: Annotated[
        float | None, _analysis("--power", "The seeds needed to see this difference.", "DIFFERENCE")
    ] = None,
    tuning: Annotated[
        bool, _analysis("--tuning", "The trials of `tune`, and the best score by budget.")
    ] = False,
    against: Annotated[
        str | None, _analysis("--against", "Each model's difference from this one.", "MODEL")
    ] = None,
    protocol: Annotated[
        bool, _analysis("--protocol", "Data, splits, settings and versions, for an appendix.")
    ] = False,
    all: Annotated[bool, _analysis("--all", "All that apply, as HTML has.")] = False,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Scores to use, or all. Default: each metric's first."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="text, csv, markdown, latex, html, png, svg or pdf. Default: by --out, or text.",
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A file, or a FOLDER/ for tables and figures."),
    ] = None,
    labels: LabelTexts = None,
    order: Order = None,
    size: Size = None,
    dpi: Dpi = None,
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    step: AtStep = None,
    split: SplitName = "test",
    db: Db = DEFAULT_DB,
) -> None:
    """Analyse the scores. With no analysis named, print each model's mean in each regime."""
    options = {key: value for key, value in locals().items() if key not in ("out", "format")}
    from disbench.reports.formats.text import paragraphs
    from disbench.reports.output import FIGURES, format_of

    out = None if out == "-" else out
    format = format_of(out, format)
    if out is None and format in FIGURES:
        out = "figures/"
    elif out is None and format == "html" and sys.stdout.isatty():
        out = "report.html"
    found = disbench.report(format=format, **options)
    if format in ("csv", *FIGURES):  # these have no place for notes
        typer.echo(paragraphs(found.notes(format), terminal_width()), err=True)
    if out is None:
        text = found.text(format, terminal_width())
        typer.echo(text if format == "text" else text.encode(), nl=False)  # files are UTF-8
    else:
        wrote(found.save(out, format))


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size((100, 24)).columns)


def wrote(paths: Iterable[Path]) -> None:
    for path in paths:
        typer.echo(f"wrote {path}", err=True)


Trust = Annotated[
    bool, typer.Option("--trust", help="Run the stored code of someone else's plugin.")
]
Data = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Where your data file has moved to.")
]


def show(
    run: Annotated[str, typer.Argument(help="An id's start, best, worst or representative.")],
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="What best, worst and representative go by. Default: mig."
        ),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="How best picks: oracle (default), udr, few_labels, translation, or our "
            f"axis_translation, which {AXIS_BIAS}.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", file_okay=False, help="Default: run-ID.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write each figure as a PDF too.")] = False,
    trust: Trust = False,
    data: Data = None,
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    step: AtStep = None,
    split: SplitName = "test",
    db: Db = DEFAULT_DB,
) -> None:
    """Draw one run: reconstructions, samples, traversals, and what its latents hold."""
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.show(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(f"{out or f'run-{found.run_id}'}/", pdf=pdf))


def compare(
    runs: Annotated[
        list[str] | None,
        typer.Argument(help="The starts of runs' ids. Default: each setting's lowest seed."),
    ] = None,
    along: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:FROM:TO]", help="Move this latent, or the one that follows this factor."
        ),
    ] = None,
    each: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Show an image of each of its values.")
    ] = None,
    out: Annotated[
        str, typer.Option(metavar="PATH", help="A folder, or a PDF, PNG or SVG file.")
    ] = "comparison/",
    labels: LabelTexts = None,
    order: Order = None,
    size: Size = None,
    dpi: Dpi = None,
    trust: Trust = False,
    data: Data = None,
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    step: AtStep = None,
    split: SplitName = "test",
    db: Db = DEFAULT_DB,
) -> None:
    """Draw several runs on the same images: reconstructions, and traversals along a factor."""
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.compare(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(out))


def export(
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A .csv or .parquet file. Default: standard output."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="csv or parquet. Default: by --out."),
    ] = None,
    per_factor: Annotated[
        bool, typer.Option("--per-factor", help="A row for each factor, with its own scores.")
    ] = False,
    study: Studies = None,
    dataset: Datasets = None,
    regime: Regimes = None,
    model: Models = None,
    where: Where = None,
    current: Current = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the results as one table: a row for each scored checkpoint and split."""
    filters = {key: value for key, value in locals().items() if key not in ("out", "format")}
    if out in (None, "-") and format in (None, "csv"):
        from disbench.reports.formats.csv import as_csv

        typer.echo(as_csv(disbench.load_results(**filters)).encode(), nl=False)
    else:
        wrote([disbench.export(out=out if out and out != "-" else ".", format=format, **filters)])
