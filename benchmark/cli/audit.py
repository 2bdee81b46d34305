"""`bench audit`: metrics on codes whose truth is known."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from disbench.base.errors import UsageError
from disbench.cli.common import (
    Categorical,
    Decimal,
    Ignore,
    MetricSettings,
    Missing,
    names_in,
    names_option,
    option,
)
from disbench.cli.results import Dpi, Size, terminal_width, wrote


def audit(
    context: typer.Context,
    metrics: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[METRIC]...",
            help="Names, parts or FILE.py:Class. Default: the study's, or those of bench score.",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        option(
            "A name, a path, or as in a study. Repeat it for several. Default: dsprites.",
            "Input",
            metavar="NAME",
        ),
    ] = None,
    regime: Annotated[
        list[str] | None,
        option(
            "A name, or '{name: correlated, sigma: 0.1}'. Repeat it for several. Default: "
            "independent.",
            "Input",
            metavar="NAME",
        ),
    ] = None,
    split: Annotated[
        str, option("train, test or held_out. No regime biases test.", "Input", metavar="NAME")
    ] = "train",
    study: Annotated[
        str | None,
        option("Take the data and regimes of a study's file or name.", "Input", "--study"),
    ] = None,
    profile: Annotated[str | None, option("The study's profile.", "Input", metavar="NAME")] = None,
    file: Annotated[
        Path | None, option("Factors of your own, as bench score reads them.", "Input")
    ] = None,
    factors: Annotated[
        list[str] | None, names_option("The factors, or their columns or array. Default: all.")
    ] = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    missing: Missing = None,
    decimal: Decimal = None,
    settings: MetricSettings = None,
    decoder: Annotated[
        list[str] | None,
        names_option(
            "For metrics that need one: axes, diagonals, wall_floor, object_background (default: "
            "all four) or FILE.py:FUNCTION.",
            "Scoring",
        ),
    ] = None,
    rows: Annotated[
        int | None, option("Score at most this many. Default: 5,000.", "Scoring", metavar="N")
    ] = None,
    seed: Annotated[int, option("Seeds the rows, the noise and the metrics.", "Scoring")] = 0,
    format: Annotated[
        str | None,
        option("As for bench report. Default: by --out.", "Output", "--format", metavar="FORMAT"),
    ] = None,
    out: Annotated[
        str | None,
        option(
            "A file, a FOLDER/, or - for the table alone. Default: audit.png.",
            "Output",
            metavar="PATH",
        ),
    ] = None,
    size: Size = None,
    dpi: Dpi = None,
) -> None:
    """Show what metrics make of perfect, flawed and useless codes of some factors."""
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
