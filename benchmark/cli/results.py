"""`bench report`, `bench show`, `bench compare` and `bench export`"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.cli.common import DEFAULT_DB, OUTPUT, Db, argument, option
from disbench.departures import AXIS_BIAS

_ANALYSES = "Analyses"
_LOOK = "Appearance"
_RUNS = "Choosing runs"

TwoNames = tuple[str, str] | None
Studies = Annotated[
    list[str] | None,
    option("Use only this study. Repeat the option for several.", "NAME", panel=_RUNS),
]
Datasets = Annotated[
    list[str] | None,
    option(
        "Use only the data set with this name or label. Repeat the option for several.",
        "NAME",
        panel=_RUNS,
    ),
]
Regimes = Annotated[
    list[str] | None,
    option(
        "Use only the regime with this name or label. Repeat the option for several.",
        "NAME",
        panel=_RUNS,
    ),
]
Models = Annotated[
    list[str] | None,
    option(
        "Use only the model with this name or label. Repeat the option for several.",
        "NAME",
        panel=_RUNS,
    ),
]
Where = Annotated[
    list[str] | None,
    option(
        "Use only the runs whose setting or seed meets a condition, such as `beta=2,4`, "
        "`'beta!=4'` or `'1<beta<=8'`. Runs without that setting are left out. Every "
        "command but `bench report`, whose means would be biased, also accepts a score, as "
        "in `'mig>0.3'`. Repeat the option to require several conditions.",
        "CONDITION",
        panel=_RUNS,
    ),
]
Current = Annotated[
    bool,
    option(
        "Use only the runs that each study's latest `bench run` asked for. Otherwise a "
        "study also includes every run that it finished earlier.",
        panel=_RUNS,
        flag="--current",
    ),
]
AtStep = Annotated[
    int | None,
    option(
        "Use the scores at this training step, where 0 is the untrained model. By default, "
        "each run's last step.",
        "N",
        panel=_RUNS,
        min=0,
        max=10**9,
    ),
]
SplitName = Annotated[
    str,
    option(
        "Use the scores on this split: `test`, `train` or `held_out`. `validation` selects "
        "the tuning trials, which are otherwise left out.",
        "NAME",
        panel=_RUNS,
    ),
]
LabelTexts = Annotated[
    list[str] | None,
    option(
        "Show a model, regime, data set or score under another name, as in "
        "`beta_vae=β-VAE`. If NAME itself has an equals sign, put spaces around the one "
        "before TEXT. Nothing is stored. You can repeat this option.",
        "NAME=TEXT",
        panel=_LOOK,
        flag="--label",
    ),
]
Order = Annotated[
    list[str] | None, option("Show these models first, in this order.", "A,B", panel=_LOOK)
]
Size = Annotated[
    str | None,
    option(
        "The width and height of each figure in inches, legend included, as in `5.5x3`.",
        "WxH",
        panel=_LOOK,
    ),
]
Dpi = Annotated[
    int | None,
    option("The resolution of PNG files in dots per inch. By default, 150.", "N", panel=_LOOK),
]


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


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size((100, 24)).columns)


def wrote(paths: Iterable[Path]) -> None:
    for path in paths:
        typer.echo(f"wrote {path}", err=True)


Trust = Annotated[
    bool,
    option(
        "Allow someone else's plugin to run. Loading its model runs the Python code that is "
        "stored with the run, so read that code first.",
        flag="--trust",
    ),
]
Data = Annotated[
    Path | None,
    option(
        "Where your own data is now, if it has moved since training. It must be the same data.",
        "PATH",
    ),
]


def show(
    run: Annotated[
        str,
        argument(
            "A run's id or its first characters, which `bench runs` lists. You can also give "
            "`best` or `worst`, or `representative` for the run that is nearest to the mean "
            "score and reconstruction of the better half of the runs.",
            "RUN",
        ),
    ],
    metric: Annotated[
        str | None,
        option(
            "The score by which `best`, `worst` and `representative` choose a run. By default, "
            "`mig`.",
            "NAME",
            panel=_RUNS,
        ),
    ] = None,
    rule: Annotated[
        str | None,
        option(
            "The model selection rule by which `best` chooses. The default, `oracle`, takes "
            "the best score. The others are `udr`, `few_labels`, `translation`, and our "
            f"variant `axis_translation`, which {AXIS_BIAS}.",
            "NAME",
            panel=_RUNS,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option(
            "The folder to write. By default, `run-ID` with the run's id.",
            "FOLDER",
            panel=OUTPUT,
            file_okay=False,
        ),
    ] = None,
    pdf: Annotated[
        bool, option("Also write each figure as a PDF.", panel=OUTPUT, flag="--pdf")
    ] = False,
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
    """Draw one run's reconstructions, samples, traversals and latents.

        bench show 08d132
        bench show best --model beta_tcvae --regime correlated

    It prints the run's settings and scores, and writes the pictures to a folder. The file
    `index.html` there shows them all with captions.
    """
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.show(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(f"{out or f'run-{found.run_id}'}/", pdf=pdf))


def compare(
    runs: Annotated[
        list[str] | None,
        argument(
            "The ids of the runs, or their first characters. By default, the lowest seed of "
            "each selected setting.",
            "RUN",
        ),
    ] = None,
    along: Annotated[
        list[str] | None,
        option(
            "Draw a traversal. A factor, such as `scale`, moves each run's latent that has the "
            "largest rank correlation with it, so that the factor rises. `z3` names a latent by "
            "its number. The latent moves from its 1% to its 99% quantile, unless you give a "
            "range, as in `scale:0:6`. You can repeat this option.",
            "NAME[:FROM:TO]",
            panel="What to draw",
        ),
    ] = None,
    each: Annotated[
        str | None,
        option(
            "Show one image for each value of this factor, up to 12.",
            "FACTOR",
            panel="What to draw",
        ),
    ] = None,
    out: Annotated[
        str, option("The folder, or the PDF, PNG or SVG file, to write.", "PATH", panel=OUTPUT)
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
    """Draw several runs' reconstructions and traversals side by side.

        bench compare --along scale
        bench compare 08d132 5f01ac --along thickness:-3:3 --each digit

    All runs are shown on the same images. A model without a decoder shows the real images whose
    codes are nearest instead. With `--split held_out`, the images are those that a run's regime
    withheld, and each --along also draws histograms of its latent on the withheld and the training
    images.
    """
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.compare(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(out))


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
