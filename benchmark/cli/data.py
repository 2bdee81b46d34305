"""`bench data`: list, fetch, import and preview data sets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from disbench.base.errors import UsageError
from disbench.base.text import aligned

app = typer.Typer(help="List, fetch, import and preview data sets.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A built-in data set's name.")]
NameOrPath = Annotated[str, typer.Argument(help="A built-in name, or the path of your own data.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the data set, as in a study."),
]


@app.command("list")
def list_sets() -> None:
    """Show the built-in data sets, and which are ready to use."""
    from disbench.datasets import DATASETS
    from disbench.datasets.cache import data_home

    specs = {name: kind() for name, kind in DATASETS.items()}
    rows = [[n, "×".join(map(str, s.info().image_shape)), s.status()] for n, s in specs.items()]
    for line, spec in zip(aligned(rows), specs.values(), strict=True):
        typer.echo(f"{line}\n    {spec.summary()}")
    typer.echo(f"\nData folder: {data_home()} (set DISBENCH_DATA to change it)")


@app.command()
def fetch(name: NameOrPath, settings: Settings = None) -> None:
    """Download, check and convert a data set, unless it is ready."""
    from disbench.api.data import fetch_dataset

    with _progress_bars() as progress:
        spec = fetch_dataset(name, _settings(settings), progress)
    typer.echo(f"{name} is ready: {spec.summary()}.")


@app.command("import")
def import_files(
    name: Name,
    path: Annotated[Path, typer.Argument(help="The official file, or the folder with the files.")],
    settings: Settings = None,
    skip_hash: Annotated[
        bool,
        typer.Option("--skip-hash", help="Accept files in the official layout whose hash differs."),
    ] = False,
) -> None:
    """Check and convert official files that you downloaded yourself."""
    from disbench.api.data import import_dataset

    with _progress_bars() as progress:
        spec = import_dataset(name, path, _settings(settings), progress, check_hashes=not skip_hash)
    given = spec.model_dump(mode="json", exclude_unset=True)
    entry = ", ".join(
        f"{key}: {value}" for key, value in {"name": spec.info().name, **given}.items()
    )
    typer.echo(f"{name} is ready in {spec.cache()}.\nUse it in a study as `dataset: {{{entry}}}`.")


@app.command()
def preview(
    name: NameOrPath,
    regime: Annotated[
        str,
        typer.Option(help="A name, or as in a study: '{name: correlated, sigma: 0.1}'."),
    ] = "independent",
    settings: Settings = None,
    out: Annotated[Path, typer.Option(help="A .png, .pdf or .svg file.")] = Path("preview.png"),
) -> None:
    """Draw sample images beside the joint distribution that a regime trains on."""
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
