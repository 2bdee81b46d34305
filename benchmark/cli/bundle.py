"""`bench bundle`, and what `bench run` prints for one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import disbench
from disbench.base.errors import listed, plural
from disbench.cli.common import DEFAULT_DB, Db, argument, option

if TYPE_CHECKING:
    from disbench.api.bundle import Repetition


def bundle(
    study: Annotated[str, argument("The name of a study in the database.", "STUDY")],
    out: Annotated[
        Path | None, option("The file to write. By default, `STUDY.zip`.", "FILE.zip")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Pack a study into one file, so that someone else can repeat it.

        bench bundle paper --out paper.zip

    The file holds the settings and scores of the finished runs, the library versions, the names of
    the hosts that trained them, and the source of your plugins. It holds no data or weights, and
    the command lists any files that you must send with it. On another machine, `bench run
    paper.zip` trains the runs again and compares the scores.
    """
    path = disbench.bundle(study, db, out=out)
    typer.echo(
        f"Wrote {path} ({path.stat().st_size / 1e6:,.2f} MB). Elsewhere, `bench run {path.name}` "
        "trains it again and compares the scores."
    )


def print_contents(file: str, starts: list[str]) -> None:
    from disbench.api.bundle import contents
    from disbench.base.paths import user_path
    from disbench.cli.columns import print_columns, run_columns
    from disbench.store.bundles import open_bundle

    with open_bundle(user_path(file)) as opened:
        found = contents(opened, starts)
    print_columns(run_columns(found.runs, found.labels))
    version = opened.manifest.versions.get("disbench", "of an unknown version")
    typer.echo(
        f"Study {opened.manifest.study}: {plural(len(found.runs), 'run')}, bundled by disbench "
        f"{version}."
    )
    if code := [plugin.main for plugin in opened.plugins.values()]:
        typer.echo(f"Its code runs only with --trust: {listed(code)}.")


def print_repetition(found: "Repetition") -> None:
    from disbench.cli.columns import print_columns

    if len(scores := found.scores):
        numbers = {"stored": ".6g", "retrained": ".6g", "difference": "+.2g"}
        same = [key for key in ("dataset", "regime", "step", "split") if scores[key].nunique() == 1]
        print_columns(
            {
                key.removesuffix("_id"): [
                    format(value, numbers.get(key, "")) if value == value else "none"
                    for value in column
                ]
                for key, column in scores.drop(columns=same).items()
            }
        )
        typer.echo()
        groups = scores.difference.abs().groupby(scores.metric, sort=False)
        print_columns(
            {
                "metric": list(groups.size().index),
                "compared": [f"{own.count():,} of {len(own):,}" for _, own in groups],
                "mean distance": [f"{value:.2g}" for value in groups.mean()],
                "largest": [f"{value:.2g}" for value in groups.max()],
            }
        )
    for change in found.changes:
        typer.echo(change)
