"""`bench data`: list, fetch, import and preview data sets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from disbench.datasets import DatasetSpec, Regime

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

    for name, kind in DATASETS.items():
        spec = kind()
        shape = "×".join(map(str, spec.info().image_shape))
        typer.echo(f"{name:<14} {len(spec.contents()):>9,} images  {shape}  {spec.status()}")
        typer.echo(f"{'':<14} {_factors(spec, most=7)}")
    typer.echo(f"\nData folder: {data_home()} (set DISBENCH_DATA to change it)")


@app.command()
def fetch(name: NameOrPath, settings: Settings = None) -> None:
    """Download, check and convert a data set, unless it is ready."""
    from disbench.datasets.catalog import find_dataset

    spec = find_dataset(name, _parse_settings(settings))
    with _progress_bars() as progress:
        spec.prepare(progress)
    typer.echo(f"{name} is ready: {len(spec.contents()):,} images; {_factors(spec)}.")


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
    from disbench.base.errors import suggest
    from disbench.datasets import DATASETS, DataError
    from disbench.datasets.catalog import validated

    if name not in DATASETS:
        raise DataError(
            f"Unknown data set '{name}'. {suggest(name, DATASETS)} Your own data needs no import: "
            f"give a study `dataset: {{path: {path}}}`."
        )
    # Only dSprites' official source has a file to import.
    given = ({"source": "official"} if name == "dsprites" else {}) | _parse_settings(settings)
    spec = validated(DATASETS[name], given)
    with _progress_bars() as progress:
        spec.import_files(path, progress, check_hashes=not skip_hash)
    entry = ", ".join(f"{key}: {value}" for key, value in {"name": name, **given}.items())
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
    from disbench.datasets import DataError, UserData, split
    from disbench.datasets.catalog import find_dataset
    from disbench.datasets.preview import draw_preview

    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise DataError(f"--out must end in .png, .pdf or .svg, but is {out}.")
    spec = find_dataset(name, _parse_settings(settings))
    regime_name, chosen = _parse_regime(regime)
    with _progress_bars() as progress:
        if not isinstance(spec, UserData):  # Refuse bad settings before a long download.
            chosen.resolve(spec.info())
        spec.prepare(progress)
    chosen = chosen.resolve(spec.info())
    rows = split(spec, chosen)

    details = chosen.model_dump(mode="json", exclude_none=True)
    described = ", ".join([regime_name, *(f"{key}: {value}" for key, value in details.items())])
    title = f"{name}: {described}".replace("'", "")
    typer.echo(
        f"{title}\n{len(spec.contents()):,} images of {spec.info().image_shape}; {_factors(spec)}"
    )
    if isinstance(spec, UserData):
        for factor, values in spec.factor_values().items():
            shown = ", ".join(f"{index}={value}" for index, value in enumerate(values[:20]))
            typer.echo(f"  {factor}: {shown}{', …' if len(values) > 20 else ''}")
    _echo_summary(rows.summary)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        draw_preview(spec.load(), rows, title).savefig(out, dpi=120, bbox_inches="tight")
    except OSError as error:
        raise DataError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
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


def _factors(spec: "DatasetSpec", most: int | None = None) -> str:
    factors = [f"{name} ({size})" for name, size in spec.contents().factors.items()]
    if most and len(factors) > most:
        factors = [*factors[:3], f"and {len(factors) - 3} more"]
    return ", ".join(factors) or "no factors"


def _parse_value(text: str, option: str) -> Any:
    from ruamel.yaml import YAML, YAMLError

    from disbench.datasets import DataError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        raise DataError(f"{option} takes YAML, as in a study, and cannot read: {text}") from None


def _parse_settings(settings: list[str] | None) -> dict[str, Any]:
    from disbench.datasets import DataError

    parsed = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise DataError(f"--set takes KEY=VALUE, such as resolution=32, but got '{setting}'.")
        parsed[key.strip()] = _parse_value(value, "--set")
    return parsed


def _parse_regime(text: str) -> tuple[str, "Regime"]:
    from disbench.base.errors import suggest
    from disbench.datasets import REGIMES, DataError
    from disbench.datasets.catalog import validated

    given = _parse_value(text, "--regime")
    settings = given if isinstance(given, dict) else {"name": given}
    name = str(settings.pop("name", ""))
    if name not in REGIMES:
        raise DataError(f"Unknown regime '{name}'. {suggest(name, REGIMES)}")
    return name, validated(REGIMES[name], settings)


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
