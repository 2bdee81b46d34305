"""`bench runs` and `bench browse`"""

import signal
from typing import Annotated

import typer

import disbench
from disbench.base.errors import plural
from disbench.base.text import aligned
from disbench.cli.common import DEFAULT_DB, Db
from disbench.cli.results import (
    AtStep,
    Current,
    Datasets,
    Models,
    Regimes,
    SplitName,
    Studies,
    Where,
    terminal_width,
)


def runs(
    sort: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A score (best first), a setting, finished, seconds or bytes (lowest first).",
        ),
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Sort the other way.")] = False,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N.")] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Scores to show, or all. Default: each metric's first."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every column.")] = False,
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
    """List runs with their scores, dates, time taken and size on disk."""
    from disbench.api.runs import list_runs
    from disbench.reports.conditions import parse
    from disbench.reports.formats.csv import as_csv
    from disbench.reports.formats.text import paragraphs, printable
    from disbench.reports.names import split_list
    from disbench.reports.reading import Filters

    filters = Filters(study, dataset, regime, model, where, current, step, split)
    keys, names = split_list(",".join(sort or ())), split_list(",".join(metrics or ()))
    every, found = list_runs(db, keys, reverse, filters)
    if not len(every.results):
        typer.echo(" ".join([f"{db} holds no such run yet.", *every.left_out()]), err=csv)
        return
    every.results.require(names)
    index = found.results.rows.index[:top]
    keys += [condition.key for condition in parse(*filters.conditions)]
    columns = list(found.frame) if csv else found.columns(names, keys)
    if csv:
        typer.echo(as_csv(every.frame.loc[index]).encode(), nl=False)
    elif len(index):
        cells = [map(printable, [found.heading(c), *found.texts(c, index)]) for c in columns]
        right = [k for k, name in enumerate(columns) if found.frame[name].dtype.kind in "if"]
        typer.echo("\n".join(aligned(list(zip(*cells, strict=True)), right=right)) + "\n")
    count = plural(len(every.results), "run")
    count = f"{len(index):,} of {count}" if len(index) < len(every.results) else count
    when = "the last step" if step is None else f"step {step}"
    summary = f"{', '.join([count, *found.shared()])}. Scores are on the {split} split at {when}."
    notes = [summary, *found.notes(columns), *every.left_out()]
    typer.echo(paragraphs(notes, terminal_width()), err=csv)


def browse(
    port: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the first free one from 8642.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Serve a local page for sorting, plotting and opening runs. It only reads."""
    from disbench.launch.workers import HANGUPS

    for number in signal.SIGTERM, *HANGUPS:  # so that its temporary files are removed
        signal.signal(number, signal.default_int_handler)
    disbench.browse(db, port)
