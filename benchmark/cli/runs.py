"""`bench runs` and `bench browse`"""

import signal
from typing import Annotated

import typer

import disbench
from disbench.base.errors import plural
from disbench.base.text import aligned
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
from disbench.cli.output import terminal_width


def runs(
    sort: Annotated[
        list[str] | None,
        option(
            "Sort by a score, with the best first, or by a setting or another column, with the "
            "lowest first. You can repeat this option.",
            "NAME",
            panel=OUTPUT,
        ),
    ] = None,
    reverse: Annotated[
        bool, option("Sort in the opposite order.", panel=OUTPUT, flag="--reverse")
    ] = False,
    top: Annotated[
        int | None, option("List only the first N runs.", "N", panel=OUTPUT, min=1)
    ] = None,
    metrics: Annotated[
        list[str] | None,
        option(
            "The scores to show, or `all`. By default, the first part of each metric.",
            "A,B",
            panel=OUTPUT,
        ),
    ] = None,
    csv: Annotated[
        bool, option("Print CSV with every column.", panel=OUTPUT, flag="--csv")
    ] = False,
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
    """List the runs with their scores, dates, training time and size on disk.

        bench runs --sort mig --where 'beta>2' --top 10
        bench runs --where status=failed
        bench runs --where 'finished>=2026-03-31' --sort bytes

    Unfinished runs are listed too. Besides settings and scores, --sort and --where accept four
    columns. `status` is trained, diverged, external, running, queued, pending or failed. `finished`
    is when training ended, in UTC. `seconds` is the training time, which runs that trained together
    share equally. `bytes` is the size of the run's files.
    """
    from disbench.api.runs import list_runs
    from disbench.reports.conditions import parse
    from disbench.reports.formats.csv import as_csv
    from disbench.reports.formats.text import paragraphs, printable
    from disbench.reports.names import split_list
    from disbench.reports.reading import Filters

    filters = Filters(study, dataset, regime, model, where, current, step, split)
    keys, names = split_list(",".join(sort or ())), split_list(",".join(metrics or ()))
    every, found = list_runs(db, keys, reverse, filters)
    left_out = every.left_out(study or ())
    if not len(every.results):
        typer.echo(" ".join([f"{db} holds no such run yet.", *left_out]), err=csv)
        return
    every.results.require(names)
    index = found.results.rows.index[:top]
    keys += [condition.key for condition in parse(*filters.conditions)]
    columns = list(found.frame) if csv else found.columns(names, keys)
    if not (csv or names):  # the first few runs of many studies have few of all their scores
        empty = found.frame.loc[index, list(found.scores)].isna().all()
        columns = [column for column in columns if not empty.get(column)]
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
    notes = [summary, *found.notes(columns), *left_out]
    typer.echo(paragraphs(notes, terminal_width()), err=csv)


def browse(
    port: Annotated[
        int | None, option("The port to listen on. By default, the first free one from 8642.", "N")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Sort, plot and open runs in a web browser.

        bench browse --db results.db.example

    Open the address that it prints. The page is served only on this machine, and cannot change any
    result. On a cluster's login node, first run the printed `ssh` command on your own machine. This
    needs `pip install 'disbench[browse]'`.
    """
    from disbench.launch.workers import HANGUPS

    for number in signal.SIGTERM, *HANGUPS:  # so that its temporary files are removed
        signal.signal(number, signal.default_int_handler)
    disbench.browse(db, port)
