"""The `bench` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

import disbench
from disbench.base.errors import UsageError, not_utf8
from disbench.cli import (
    audit,
    bundle,
    check,
    data,
    init,
    listing,
    maintain,
    results,
    run,
    runs,
    score,
    speed,
    status,
    tidy,
)

app = typer.Typer(
    help="Run disentanglement studies, and analyse their scores.",
    epilog="Exit status: 0 done, 1 some runs failed, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(init.init)
app.command()(run.run)
app.command()(check.check)
app.command()(status.status)
app.command()(status.cancel)
app.command()(runs.runs)
app.command()(runs.browse)
app.command()(results.report)
app.command()(results.show)
app.command()(results.compare)
app.command()(results.export)
app.command()(score.score)
app.command()(audit.audit)
app.command("list")(listing.list_names)
app.command()(maintain.merge)
app.command()(maintain.rebuild)
app.command()(maintain.prune)
app.command()(tidy.delete)
app.command()(tidy.rename)
app.command()(bundle.bundle)
app.command()(speed.speed)
app.command()(init.schema)
app.add_typer(data.app, name="data")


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
