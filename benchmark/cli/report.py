"""`bench report`"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import disbench
from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db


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
    study: choose.Studies = None,
    dataset: choose.Datasets = None,
    regime: choose.Regimes = None,
    model: choose.Models = None,
    where: choose.Where = None,
    current: choose.Current = False,
    step: choose.AtStep = None,
    split: choose.SplitName = "test",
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
