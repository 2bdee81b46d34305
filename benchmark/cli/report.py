"""`bench report`"""

import sys
from typing import Annotated

import typer

import disbench
from disbench.cli.common import DEFAULT_DB, OUTPUT, Db, option
from disbench.cli.filters import (
    AtStep,
    Current,
    Datasets,
    Models,
    Regimes,
    SplitName,
    Studies,
    Where,
)
from disbench.cli.output import Dpi, LabelTexts, Order, Size, terminal_width, wrote

_ANALYSES = "Analyses"

TwoNames = tuple[str, str] | None


def report(
    summary: Annotated[
        bool,
        option(
            "Make a paper's main table for each score: the methods against the data sets and "
            "regimes, with each method's mean rank.",
            panel=_ANALYSES,
            flag="--summary",
        ),
    ] = False,
    per_factor: Annotated[
        bool,
        option(
            "Show the score of each factor, and how far it drops from the regime `independent` "
            "to each other regime.",
            panel=_ANALYSES,
            flag="--per-factor",
        ),
    ] = False,
    spearman: Annotated[
        bool,
        option(
            "Show the rank correlations between the metrics: for each data set and regime, over "
            "all runs, and within each method.",
            panel=_ANALYSES,
            flag="--spearman",
        ),
    ] = False,
    disagree: Annotated[
        TwoNames,
        option(
            "List the five runs that the scores X and Y rank most differently.",
            "X Y",
            panel=_ANALYSES,
        ),
    ] = None,
    tradeoff: Annotated[
        TwoNames,
        option(
            "Compare two quantities, and mark the Pareto front of each regime. Each can be a "
            "score, a numeric setting, the log ratio of two settings (`gamma/alpha`), or "
            "`seconds` of training.",
            "X Y",
            panel=_ANALYSES,
        ),
    ] = None,
    sweep: Annotated[
        str | None,
        option(
            "Show the scores against a setting, such as `beta` or `regime.sigma`, or against "
            "the training `step`.",
            "SETTING",
            panel=_ANALYSES,
        ),
    ] = None,
    selection: Annotated[
        bool,
        option(
            "Show which run and which setting each model selection rule picks, and how much "
            "worse it scores than the best one (its regret).",
            panel=_ANALYSES,
            flag="--selection",
        ),
    ] = False,
    variance: Annotated[
        bool,
        option(
            "Show what share of a score's variance is due to the method, the hyperparameters "
            "and the seed.",
            panel=_ANALYSES,
            flag="--variance",
        ),
    ] = False,
    curves: Annotated[
        bool,
        option(
            "Show each loss term at the end of training, and draw the training curves.",
            panel=_ANALYSES,
            flag="--curves",
        ),
    ] = False,
    learned: Annotated[
        bool,
        option(
            "Show the values that runs learned besides their weights, such as the exponents of "
            "the ISA prior.",
            panel=_ANALYSES,
            flag="--learned",
        ),
    ] = False,
    power: Annotated[
        float | None,
        option(
            "Estimate how many seeds each comparison needs to detect this difference in a "
            "score, with 80% power at p < 0.05. Each model is compared with the best one, or "
            "with the one that --against names.",
            "DIFFERENCE",
            panel=_ANALYSES,
        ),
    ] = None,
    tuning: Annotated[
        bool,
        option(
            "Show the trials of a study with `tune`, and the best score to expect from each "
            "number of trials.",
            panel=_ANALYSES,
            flag="--tuning",
        ),
    ] = False,
    against: Annotated[
        str | None,
        option(
            "Show each model's difference from this model, with a 95% interval and a p-value "
            "that is corrected for multiple comparisons.",
            "MODEL",
            panel=_ANALYSES,
        ),
    ] = None,
    protocol: Annotated[
        bool,
        option(
            "Describe the data, splits, settings, metrics, versions and departures from the "
            "source papers, for a paper's appendix.",
            panel=_ANALYSES,
            flag="--protocol",
        ),
    ] = False,
    all: Annotated[
        bool,
        option(
            "Make every analysis that applies, except --summary, --against, --power, --learned "
            "and --protocol. This includes the source papers' trade-offs, and a sweep of each "
            "numeric setting that varies.",
            panel=_ANALYSES,
            flag="--all",
        ),
    ] = False,
    metrics: Annotated[
        list[str] | None,
        option(
            "The scores to use. `dci` means all parts of that metric, `dci.completeness` one "
            "part, and `all` every score. By default, the first part of each metric, or every "
            "part in CSV. For --selection, and for the sweeps and factors of --all, the default "
            "is `mig`.",
            "A,B",
            panel=OUTPUT,
        ),
    ] = None,
    format: Annotated[
        str | None,
        option(
            "`text`, `csv`, `markdown`, `latex` or `html` for tables, and `pdf`, `png` or `svg` "
            "for figures. HTML includes the figures, and implies --all if you name no analysis. "
            "By default the suffix of --out decides, and otherwise it is text.",
            "FORMAT",
            panel=OUTPUT,
        ),
    ] = None,
    out: Annotated[
        str | None,
        option(
            "The file to write. A folder, written as `FOLDER/`, gets the tables and every "
            "figure as PDF and PNG, or one CSV file for each analysis. By default, tables are "
            "printed, figures go to `figures/`, and HTML goes to `report.html` unless it is "
            "piped.",
            "PATH",
            panel=OUTPUT,
        ),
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
    """Analyse the scores, and print or write tables and figures.

        bench report
        bench report --summary --metrics mig --out main.tex
        bench report --tradeoff reconstruction mig --out tradeoff.pdf
        bench report --out report.html

    If you name no analysis, it shows each model's mean score in each regime with a 95% interval,
    and the drop from the regime `independent` to each other regime. You can name several analyses
    at once.
    """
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
