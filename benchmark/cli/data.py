"""`bench data`: list, fetch, import and preview data sets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from disbench.base.errors import UsageError
from disbench.base.text import aligned
from disbench.cli.common import argument, option
from disbench.cli.help import Command, Group

app = typer.Typer(
    cls=Group,
    help="""List, download, import and preview data sets.

    `bench run` prepares the data of a study by itself. Use these commands to do so beforehand, or
    on a machine without internet access. The variable `DISBENCH_DATA` names the data folder.
    """,
    no_args_is_help=True,
)

Name = Annotated[str, argument("The name of a built-in data set.", "NAME")]
NameOrPath = Annotated[
    str, argument("The name of a built-in data set, or the path of your own data.", "NAME")
]
Settings = Annotated[
    list[str] | None,
    option(
        "Change a setting of the data set, as in `resolution=32`. You can repeat this option.",
        "KEY=VALUE",
        flag="--set",
    ),
]


@app.command("list", cls=Command)
def list_sets() -> None:
    """Show the built-in data sets, and which of them are ready to use.

        bench data list

    It also prints the data folder, which the variable `DISBENCH_DATA` can change.
    """
    from disbench.datasets import DATASETS
    from disbench.datasets.cache import data_home

    specs = {name: kind() for name, kind in DATASETS.items()}
    rows = [[n, "×".join(map(str, s.info().image_shape)), s.status()] for n, s in specs.items()]
    for line, spec in zip(aligned(rows), specs.values(), strict=True):
        typer.echo(f"{line}\n    {spec.summary()}")
    typer.echo(f"\nData folder: {data_home()} (set DISBENCH_DATA to change it)")


@app.command(cls=Command)
def fetch(name: NameOrPath, settings: Settings = None) -> None:
    """Download a data set, check its hashes and convert it, unless it is ready.

        bench data fetch shapes3d
        bench data fetch mpi3d --set variant=toy

    A download that is cut off or meets a server error is tried three times. `DISBENCH_MIRROR` names
    a mirror to use instead of the official address, and `DISBENCH_OFFLINE=1` forbids all downloads.
    """
    from disbench.api.data import fetch_dataset

    with _progress_bars() as progress:
        spec = fetch_dataset(name, _settings(settings), progress)
    typer.echo(f"{name} is ready: {spec.summary()}.")


@app.command("import", cls=Command)
def import_files(
    name: Name,
    path: Annotated[
        Path,
        argument(
            "The official file, or the folder with the files. They are left as they are.", "PATH"
        ),
    ],
    settings: Settings = None,
    skip_hash: Annotated[
        bool,
        option(
            "Accept files that have the official layout but another hash. Runs on such files "
            "are never mixed with runs on the official ones.",
            flag="--skip-hash",
        ),
    ] = False,
) -> None:
    """Check and convert a data set's official files that you downloaded yourself.

        bench data import shapes3d ~/Downloads/3dshapes.h5

    Use it where `bench data fetch` cannot download the files, as on a cluster without internet.
    """
    from disbench.api.data import import_dataset

    with _progress_bars() as progress:
        spec = import_dataset(name, path, _settings(settings), progress, check_hashes=not skip_hash)
    given = spec.model_dump(mode="json", exclude_unset=True)
    entry = ", ".join(
        f"{key}: {value}" for key, value in {"name": spec.info().name, **given}.items()
    )
    typer.echo(f"{name} is ready in {spec.cache()}.\nUse it in a study as `dataset: {{{entry}}}`.")


@app.command(cls=Command)
def preview(
    name: NameOrPath,
    regime: Annotated[
        str,
        option(
            "The regime that draws the training rows. Give a name, or an entry such as `'{name: "
            "correlated, sigma: 0.1}'`.",
            "NAME",
        ),
    ] = "independent",
    settings: Settings = None,
    out: Annotated[Path, option("The .png, .pdf or .svg file to write.", "FILE")] = Path(
        "preview.png"
    ),
) -> None:
    """Draw sample images beside the factors' joint distribution under a regime.

        bench data preview dsprites --regime correlated

    It also prints the number of rows in each split, and the correlations of the factors.
    """
    from disbench.api.data import preview_dataset
    from disbench.datasets import UserData
    from disbench.study.yamlfile import parse_yaml

    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UsageError(f"--out must end in .png, .pdf or .svg, but is {out}.")
    entry = parse_yaml(regime, lambda line: "--regime").plain()
    with _progress_bars() as progress:
        found = preview_dataset(name, entry, _settings(settings), progress)
    spec = found.spec
    typer.echo(found.title)
    typer.echo(f"{spec.summary()}; shape {spec.info().image_shape}")
    if isinstance(spec, UserData):
        spec.tell()
        for factor, values in spec.factor_values().items():
            shown = ", ".join(f"{index}={value}" for index, value in enumerate(values[:20]))
            typer.echo(f"  {factor}: {shown}{', …' if len(values) > 20 else ''}")
    _echo_summary(found.rows.summary)
    found.save(out)
    typer.echo(f"Wrote {out}")


def _echo_summary(summary: dict[str, Any]) -> None:
    typer.echo(
        "Rows: {train_rows:,} training ({distinct_train_rows:,} distinct), {test_rows:,} test, "
        "{held_out_rows:,} held out".format(**summary)
    )
    for joint in summary["joints"]:
        if (correlation := joint["correlation"]) is not None:
            typer.echo(
                f"Training correlation of {' and '.join(joint['factors'])}: {correlation:.3f}"
            )
    if (largest := summary["largest_test_correlation"]) is not None:
        typer.echo(f"Largest correlation of two factors in the test rows: {largest:.3f}")


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from disbench.study.overrides import parse_set

    parsed = (parse_set(assignment, "resolution=32") for assignment in assignments or ())
    return {".".join(keys): value.plain() for keys, value in parsed}


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A progress callback that draws one bar for each description, on standard error."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    bars = Progress(console=Console(stderr=True))
    tasks: dict[str, TaskID] = {}

    def report(description: str, done: int, total: int) -> None:
        if description not in tasks:
            bars.start()
            tasks[description] = bars.add_task(escape(description), total=None)
        bars.update(tasks[description], completed=done, total=total or None)

    try:
        yield report
    finally:
        if tasks:
            bars.stop()
