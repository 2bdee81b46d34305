"""`bench audit`: metrics on codes whose truth is known."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from disbench.base.errors import UsageError
from disbench.cli.common import (
    OUTPUT,
    SCORING,
    Categorical,
    Decimal,
    Ignore,
    MetricSettings,
    Missing,
    argument,
    names_in,
    option,
)
from disbench.cli.output import Dpi, Size, terminal_width, wrote

_FACTORS = "Choosing the factors"


def audit(
    context: typer.Context,
    metrics: Annotated[
        list[str] | None,
        argument(
            "A metric, one part of it such as `dci.completeness`, or your own as "
            "`FILE.py:CLASS`. By default, the metrics of --study, or else those of `bench "
            "score`.",
            "METRIC",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        option(
            "Use the factors of this data set. Give a name, a path, or an entry in braces as in "
            "a study. A data set whose factors form a full grid needs no download. Repeat the "
            "option for several. By default, `dsprites`.",
            "NAME",
            panel=_FACTORS,
        ),
    ] = None,
    regime: Annotated[
        list[str] | None,
        option(
            "Draw the rows by this regime. Give a name, or an entry such as `'{name: "
            "correlated, sigma: 0.1}'`. Repeat the option for several. By default, "
            "`independent`.",
            "NAME",
            panel=_FACTORS,
        ),
    ] = None,
    split: Annotated[
        str,
        option(
            "Use the rows of this split: `train`, `test` or `held_out`. A regime biases the "
            "training rows, but never the test rows, on which a study is scored.",
            "NAME",
            panel=_FACTORS,
        ),
    ] = "train",
    study: Annotated[
        str | None,
        option(
            "Use the data sets, regimes and metrics of this study file or bundled study.",
            "STUDY",
            panel=_FACTORS,
        ),
    ] = None,
    profile: Annotated[
        str | None, option("Apply one of the profiles of --study.", "NAME", panel=_FACTORS)
    ] = None,
    file: Annotated[
        Path | None,
        option(
            "Use your own factors from this file, which is read as in `bench score`. Rows with "
            "a missing label are left out.",
            "FILE",
            panel=_FACTORS,
        ),
    ] = None,
    factors: Annotated[
        list[str] | None,
        option(
            "Use only these factors. With --file, name their columns or their array. By "
            "default, all factors.",
            "A,B",
            panel=_FACTORS,
        ),
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    missing: Missing = None,
    decimal: Decimal = None,
    settings: MetricSettings = None,
    decoder: Annotated[
        list[str] | None,
        option(
            "The decoders to try for a metric that needs one. By default, all of `axes`, "
            "`diagonals`, `wall_floor` and `object_background`. `FILE.py:FUNCTION` names your "
            "own function, which maps factors `[n, K]` between -1 and 1 to images `[n, H, W, "
            "C]` between 0 and 1.",
            "A,B",
            panel=SCORING,
        ),
    ] = None,
    rows: Annotated[
        int | None,
        option(
            "Score at most this many rows, of which two thirds are used for fitting. By "
            "default, 5,000.",
            "N",
            panel=SCORING,
        ),
    ] = None,
    seed: Annotated[
        int,
        option(
            "The seed for drawing the rows and the noise, and for the metrics.", "N", panel=SCORING
        ),
    ] = 0,
    format: Annotated[
        str | None,
        option(
            "One of the formats of `bench report`. By default the suffix of --out decides.",
            "FORMAT",
            panel=OUTPUT,
        ),
    ] = None,
    out: Annotated[
        str | None,
        option(
            "The file or `FOLDER/` to write, or `-` to only print the table. By default, the "
            "table is printed and drawn in `audit.png`.",
            "PATH",
            panel=OUTPUT,
        ),
    ] = None,
    size: Size = None,
    dpi: Dpi = None,
) -> None:
    """Show how metrics score perfect, flawed and useless codes.

        bench audit
        bench audit mig sap --dataset shapes3d --regime correlated
        bench audit my_file.py:ActiveUnits --file labels.csv --out audit.html

    It builds codes directly from the true factors, such as a perfect code, a rotated one and pure
    noise, and scores them. This shows what a score means on your factors. Nothing is trained.
    """
    from disbench.api.audit import audit_report
    from disbench.inputs.columns import Columns
    from disbench.metrics.audit import DEFAULT_ROWS
    from disbench.metrics.progress import Watcher, watched_by
    from disbench.reports.formats.text import paragraphs
    from disbench.reports.output import FIGURES, format_of

    if out is None and format in (None, *FIGURES):
        out = f"audit.{format or 'png'}"
    out = None if out == "-" else out
    format = format_of(out, format)
    if out is None and format in FIGURES:
        raise UsageError(f"a {format} needs a file: give --out PATH")
    if file and out and Path(out).resolve() == file.resolve():
        raise UsageError(f"--out would overwrite the factors in {file}. Give another.")
    if not file and (paths := [name for name in names_in(factors) if Path(name).is_file()]):
        raise UsageError(f"--factors chooses among factors. For a file, give --file {paths[0]}")
    say = partial(typer.echo, err=True)
    context.with_resource(watched_by(Watcher(say, say)))
    found = audit_report(
        names_in(metrics),
        file,
        dataset=_entries(dataset, "--dataset"),
        regime=_entries(regime, "--regime"),
        study=study,
        profile=profile,
        split=split,
        columns=Columns(
            factors=names_in(factors), ignore=names_in(ignore), decimal=decimal, missing=missing
        ),
        categorical=names_in(categorical),
        overrides=settings or (),
        decoders=names_in(decoder),
        rows=DEFAULT_ROWS if rows is None else rows,
        seed=seed,
        size=size,
        dpi=dpi,
    )
    if format == "csv":  # which has no place for notes
        say(paragraphs(found.notes(), terminal_width()))
    if out is None or format in FIGURES:
        shown = "text" if out else format
        text = found.text(shown, terminal_width())
        typer.echo(text if shown == "text" else text.encode(), nl=False)
    if out:
        wrote(found.save(out, format))


def _entries(texts: list[str] | None, flag: str) -> list[Any]:
    """Names as they are, and what stands in braces as in a study."""
    from disbench.study.yamlfile import parse_yaml

    return [
        parse_yaml(text, lambda line: flag).plain() if text.lstrip().startswith("{") else text
        for text in texts or ()
    ]
