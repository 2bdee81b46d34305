"""The `bench` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import disbench
from disbench.base.errors import UsageError, not_utf8
from disbench.cli import (
    audit,
    bundle,
    check,
    data,
    export,
    init,
    listing,
    maintain,
    report,
    run,
    runs,
    score,
    show,
    speed,
    status,
    tidy,
)
from disbench.cli.help import Command, Group

app = typer.Typer(
    cls=Group,
    help="""Train and score disentanglement methods, and analyse the results.

        bench init
        bench run study.yaml
        bench report

    A study is a YAML file that lists data sets, regimes (how the training data is drawn), models
    and seeds. Each combination of them is one run. `bench COMMAND --help` explains a command.

    The exit status is 0 on success, 1 if some runs failed, and 2 for bad input.
    """,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _add(heading: str, *commands: Callable[..., None], name: str | None = None) -> None:
    for command in commands:
        app.command(name, cls=Command, rich_help_panel=heading)(command)


_add("Running a study", init.init, run.run, status.status, status.cancel)
_add("Looking at results", report.report, runs.runs, runs.browse)
_add("Looking at results", show.show, show.compare, export.export)
_add("Using metrics on their own", score.score, audit.audit)
_add("Tidying and sharing results", tidy.delete, tidy.rename, maintain.prune)
_add("Tidying and sharing results", maintain.merge, maintain.rebuild, bundle.bundle)
_add("Other tools", listing.list_names, name="list")
_add("Other tools", check.check, speed.speed, init.schema)
app.add_typer(data.app, name="data", rich_help_panel="Other tools")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"disbench {disbench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a second on collecting torch as it exits
    logging.basicConfig(format="warning: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has ± or a label's β
    try:
        app(prog_name="bench")
    except UnicodeEncodeError as error:
        typer.echo(f"error: {not_utf8(error)}", err=True)
        sys.exit(2)
    except (UsageError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
