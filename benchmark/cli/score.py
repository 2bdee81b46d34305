"""`bench score`: metrics on a file of codes."""

import json
import math
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from disbench.metrics import Sample, Scored


def _names(help: str, panel: str = "Input") -> Any:
    """An option that takes a comma-separated list, and may be repeated."""
    return typer.Option(help=help, metavar="A,B", show_default=False, rich_help_panel=panel)


def _option(help: str, panel: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel)


def score(
    file: Annotated[
        Path, typer.Argument(help="A .npz (codes, factors, logvar), a .npy, CSV or Parquet.")
    ],
    factors_file: Annotated[
        Path | None, typer.Argument(help="The factors' .npy, if FILE is a .npy of codes.")
    ] = None,
    factors: Annotated[
        list[str] | None, _names("A table's factor columns ('f_*' works); for arrays, their names.")
    ] = None,
    latents: Annotated[
        list[str] | None, _names("A table's latent columns. Default: all the others.")
    ] = None,
    logvar: Annotated[
        list[str] | None, _names("The log-variances' columns, or their .npy file.")
    ] = None,
    ignore: Annotated[list[str] | None, _names("Columns to leave out.")] = None,
    categorical: Annotated[
        list[str] | None, _names("Factors that have no order, by name or position from 0.")
    ] = None,
    decimal: Annotated[
        str | None, _option("The decimal mark, where it is ambiguous.", "Input", metavar="MARK")
    ] = None,
    block_size: Annotated[int, _option("Latents come in blocks of this many.", "Input")] = 1,
    metrics: Annotated[
        list[str] | None, _names("Default: mig,kim_mnih,higgins,dci,sap,irs.", "Scoring")
    ] = None,
    settings: Annotated[
        list[str] | None,
        _option(
            "A metric's setting, such as dci.trees=10. A list sweeps it.",
            "Scoring",
            "--set",
            metavar="METRIC.KEY=VALUE",
        ),
    ] = None,
    dataset: Annotated[
        str | None, _option("The data set; dsprites gives dci its published depths.", "Scoring")
    ] = None,
    train_rows: Annotated[
        int | None, _option("Fit on this many first rows. Default: a random 2/3.", "Scoring")
    ] = None,
    seed: Annotated[int, _option("Seeds the split and the metrics.", "Scoring")] = 0,
    intervals: Annotated[
        bool, _option("Add a 95% sampling interval.", "Scoring", "--intervals")
    ] = False,
    shuffled: Annotated[
        bool, _option("Add the score of the same codes shuffled.", "Scoring", "--shuffled")
    ] = False,
    as_json: Annotated[bool, _option("Print the scores as JSON.", "Output", "--json")] = False,
    details: Annotated[
        Path | None,
        _option("Write settings, matrices and per-factor scores to a JSON file.", "Output"),
    ] = None,
) -> None:
    """Score a model's codes from a file."""
    from disbench.metrics import InputError, make_sample, score_sample
    from disbench.metrics.columns import Layout
    from disbench.metrics.errors import listed
    from disbench.metrics.files import categorical_factors, load
    from disbench.metrics.scoring import DEFAULT_METRICS, flatten, notes

    specs = _with_settings(_split(metrics) or list(DEFAULT_METRICS), settings or [])
    inputs = [path.resolve() for path in (file, factors_file) if path]
    if details and (details.is_dir() or not details.parent.is_dir() or details.resolve() in inputs):
        raise InputError(f"--details needs a file of its own, in a folder that exists: {details}")
    layout = Layout(
        factors=_split(factors),
        latents=_split(latents),
        logvar=_split(logvar),
        ignore=_split(ignore),
        categorical=_split(categorical),
        decimal=decimal,
    )
    loaded = load(file, factors_file, layout)
    width = loaded.codes.shape[1] if loaded.codes.ndim == 2 else 1
    if block_size < 1 or width % block_size:
        raise InputError(f"--block-size {block_size} does not divide the {width} latents")
    sample = make_sample(
        loaded.codes,
        loaded.factors,
        factor_names=loaded.factor_names,
        categorical=categorical_factors(layout, loaded.factor_names),
        train_rows=train_rows,
        logvar=loaded.logvar,
        blocks=[range(start, start + block_size) for start in range(0, width, block_size)],
        seed=seed,
    )
    shown = [
        name + " (categorical)" * (k in sample.categorical)
        for k, name in enumerate(sample.factor_names)
    ]
    named = f" ({listed(loaded.latent_names)})" if loaded.latent_names else ""
    typer.echo(
        f"{len(sample.codes):,} rows; {width} latents{named}; factors: {listed(shown)}", err=True
    )
    for note in loaded.notes:
        typer.echo(f"note: {note}", err=True)

    scored = score_sample(
        sample, specs, dataset=dataset, intervals=intervals, shuffled=shuffled, seed=seed
    )
    typer.echo(json.dumps(_json_safe(flatten(scored)), indent=2) if as_json else _table(scored))
    for note in notes(scored):
        typer.echo(f"warning: {note}", err=True)
    if details:
        details.write_text(json.dumps(_details(sample, scored)) + "\n", encoding="utf-8")


def _split(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def _with_settings(names: list[str], assignments: list[str]) -> list[dict[str, Any]]:
    """One spec per metric and combination of its swept settings."""
    from ruamel.yaml import YAML, YAMLError

    from disbench.metrics import METRICS, InputError
    from disbench.metrics.errors import unknown

    axes: dict[str, dict[str, list[Any]]] = {name: {} for name in names}
    for name in names:
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
    for assignment in assignments:
        target, equals, text = assignment.partition("=")
        name, _, key = target.strip().partition(".")
        if not (equals and key):
            raise InputError(
                f"--set takes METRIC.KEY=VALUE, as in dci.trees=10; got {assignment!r}"
            )
        if name not in axes:
            raise InputError(f"--set {assignment}: {name} is not among the --metrics")
        if key not in METRICS[name].model_fields:
            raise unknown(f"{name} setting", key, METRICS[name].model_fields)
        try:
            value = YAML(typ="safe").load(text)
        except YAMLError:
            raise InputError(f"--set {assignment}: the value is not valid YAML") from None
        # A setting that is itself a list is swept by a list of lists.
        listlike = "tuple" in str(METRICS[name].model_fields[key].annotation)
        swept = isinstance(value, list) and value and (not listlike or isinstance(value[0], list))
        axes[name][key] = value if swept else [value]
    return [
        {"name": name, **dict(zip(grid, values, strict=True))}
        for name, grid in axes.items()
        for values in product(*grid.values())
    ]


def _table(scored: "list[Scored]") -> str:
    rows = [["metric", "score", "95% interval", "shuffled", "better"]]
    for item in scored:
        values = item.evaluation.values
        for key, better in zip(item.names, item.metric.outputs.values(), strict=True):
            rows.append(
                [
                    key + item.variant,
                    f"{values[key]:.4f}" if key in values else "missing",
                    "{:.4f} to {:.4f}".format(*item.intervals[key])
                    if key in item.intervals
                    else "",
                    f"{item.shuffled[key]:.4f}" if key in item.shuffled else "",
                    better,
                ]
            )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _json_safe(value: Any) -> Any:
    """`value` with arrays as lists, and null for NaN, which JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_safe(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _details(sample: "Sample", scored: "list[Scored]") -> dict[str, Any]:
    metrics = [
        {
            "name": item.name,
            "version": item.metric.version,
            "settings": item.metric.model_dump(mode="json"),
            **vars(item.evaluation),
            "intervals": item.intervals,
            "shuffled": item.shuffled,
        }
        for item in scored
    ]
    return {
        "rows": len(sample.codes),
        "factors": sample.factor_names,
        "metrics": _json_safe(metrics),
    }
