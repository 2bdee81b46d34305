"""`bench show` and `bench compare`"""

from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.cli.common import DEFAULT_DB, OUTPUT, Db, argument, option
from disbench.cli.filters import (
    RUNS,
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
from disbench.departures import AXIS_BIAS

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
            panel=RUNS,
        ),
    ] = None,
    rule: Annotated[
        str | None,
        option(
            "The model selection rule by which `best` chooses. The default, `oracle`, takes "
            "the best score. The others are `udr`, `few_labels`, `translation`, and our "
            f"variant `axis_translation`, which {AXIS_BIAS}.",
            "NAME",
            panel=RUNS,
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
