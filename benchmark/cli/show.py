"""`bench show`"""

from pathlib import Path
from typing import Annotated

import typer

import disbench
from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db
from disbench.cli.report import terminal_width, wrote

Trust = Annotated[
    bool, typer.Option("--trust", help="Run the stored code of someone else's plugin.")
]
Data = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Where your data file has moved to.")
]


def show(
    run: Annotated[str, typer.Argument(help="The start of a run's id, best, or representative.")],
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What best and representative go by. Default: mig."),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="How best picks: oracle (default), translation, udr or few_labels."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", file_okay=False, help="Default: run-ID.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write each figure as a PDF too.")] = False,
    trust: Trust = False,
    data: Data = None,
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
    """Draw one run: reconstructions, samples, traversals, and what its latents hold."""
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.show(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(f"{out or f'run-{found.run_id}'}/", pdf=pdf))
