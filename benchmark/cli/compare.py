"""`bench compare`"""

from typing import Annotated

import typer

import disbench
from disbench.cli import choose
from disbench.cli.common import DEFAULT_DB, Db
from disbench.cli.report import Dpi, LabelTexts, Order, Size, terminal_width, wrote
from disbench.cli.show import Data, Trust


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
    """Draw several runs on the same images: reconstructions, and traversals along a factor."""
    options = {key: value for key, value in locals().items() if key != "out"}
    found = disbench.compare(**options)
    typer.echo(found.text(width=terminal_width()), nl=False)
    wrote(found.save(out))
