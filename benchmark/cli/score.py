"""`bench score`: metrics on a file of codes."""

import hashlib
import json
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from disbench.cli.common import DEFAULT_DB, Db

if TYPE_CHECKING:
    from disbench.metrics import Sample
    from disbench.metrics.columns import Layout
    from disbench.metrics.files import Loaded


def _names(help: str, panel: str = "Input") -> Any:
    """An option that takes a comma-separated list, and may be repeated."""
    return typer.Option(help=help, metavar="A,B", show_default=False, rich_help_panel=panel)


def _option(help: str, panel: str, *flags: str, **options: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel=panel, **options)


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
        str | None, _option("The data set. A built-in one is scored as in a study.", "Scoring")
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
    save: Annotated[
        str | None, _option("Store the scores under this model name.", "Storing", metavar="MODEL")
    ] = None,
    regime: Annotated[str, _option("The regime it was trained in.", "Storing")] = "unknown",
    run_seed: Annotated[
        int, _option("The seed it was trained with.", "Storing", min=0, max=2**32 - 1)
    ] = 0,
    study: Annotated[str, _option("The study to add it to.", "Storing")] = "external",
    db: Db = DEFAULT_DB,
) -> None:
    """Score a model's codes from a file."""
    from disbench.metrics import InputError, output, score_sample
    from disbench.metrics.columns import Layout
    from disbench.metrics.files import load
    from disbench.metrics.scoring import DEFAULT_METRICS, notes

    specs = _with_settings(_split(metrics) or list(DEFAULT_METRICS), settings or [])
    inputs = [path.resolve() for path in (file, factors_file) if path]
    if details and (details.is_dir() or not details.parent.is_dir() or details.resolve() in inputs):
        raise InputError(f"--details needs a file of its own, in a folder that exists: {details}")
    if save is not None and not save.strip():
        raise InputError("--save needs a name for the model")
    if save is None and (db, regime, run_seed, study) != (DEFAULT_DB, "unknown", 0, "external"):
        raise InputError(
            "--db, --regime, --run-seed and --study need --save MODEL to store the run"
        )
    layout = Layout(
        factors=_split(factors),
        latents=_split(latents),
        logvar=_split(logvar),
        ignore=_split(ignore),
        categorical=_split(categorical),
        decimal=decimal,
    )
    loaded = load(file, factors_file, layout)
    sample = _sample(loaded, layout, dataset, block_size, train_rows, seed)
    typer.echo(output.summary(sample, loaded.latent_names), err=True)
    for note in loaded.notes:
        typer.echo(f"note: {note}", err=True)

    scored = score_sample(
        sample, specs, dataset=dataset, intervals=intervals, shuffled=shuffled, seed=seed
    )
    typer.echo(output.as_json(scored) if as_json else output.table(scored))
    for note in notes(scored):
        typer.echo(f"warning: {note}", err=True)
    if details:
        details.write_text(output.details(sample, scored), encoding="utf-8")
    if save:
        from disbench.store.external import store_external

        run_id = store_external(
            db,
            [(item.name, item.metric, item.evaluation) for item in scored],
            model=save,
            dataset=dataset or "unknown",
            fingerprint=_fingerprint(sample, seed),
            factor_names=sample.factor_names,
            regime=regime,
            study=study,
            seed=run_seed,
        )
        typer.echo(f"stored in {db} as run {run_id}", err=True)


def _sample(
    loaded: "Loaded",
    layout: "Layout",
    dataset: str | None,
    block_size: int,
    train_rows: int | None,
    seed: int,
) -> "Sample":
    from disbench.datasets import DATASETS
    from disbench.metrics import InputError, make_sample
    from disbench.metrics.columns import matching
    from disbench.metrics.files import categorical_factors

    names, known = loaded.factor_names, []
    if dataset in DATASETS:
        # Its categorical factors must be those of a study, or `sap` would not be comparable.
        info = DATASETS[dataset]().info()
        if names is None and loaded.factors.shape[1:] == (len(info.factor_names),):
            names = list(info.factor_names)
        for name in () if layout.categorical else (info.factor_names[k] for k in info.categorical):
            if not (found := matching(name, names or ())):
                raise InputError(
                    f"{dataset} has the categorical factor {name}, and no factor here has that "
                    "name; say which are categorical with --categorical, or leave out --dataset"
                )
            known += found
    width = loaded.codes.shape[1] if loaded.codes.ndim == 2 else 1
    if block_size < 1 or width % block_size:
        raise InputError(f"--block-size {block_size} does not divide the {width} latents")
    return make_sample(
        loaded.codes,
        loaded.factors,
        factor_names=names,
        categorical=[*known, *categorical_factors(layout, names)],
        train_rows=train_rows,
        logvar=loaded.logvar,
        blocks=[range(start, start + block_size) for start in range(0, width, block_size)],
        seed=seed,
    )


def _fingerprint(sample: "Sample", seed: int) -> str:
    """A hash of all that the scores depend on, besides the metrics' settings."""
    options = [sample.factor_names, sample.categorical, sample.train_rows, sample.blocks, seed]
    digest = hashlib.sha256(json.dumps([sample.codes.shape, *options]).encode())
    for array in (sample.codes, sample.factors, sample.logvar):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:16]


def _split(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def _with_settings(names: list[str], assignments: list[str]) -> list[dict[str, Any]]:
    """One spec per metric and combination of its swept settings."""
    from ruamel.yaml import YAML, YAMLError

    from disbench.base.errors import unknown
    from disbench.metrics import METRICS, InputError

    axes: dict[str, dict[str, list[Any]]] = {name: {} for name in names}
    for name in names:
        if name not in METRICS:
            raise InputError(unknown("metric", name, METRICS))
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
            raise InputError(unknown(f"{name} setting", key, METRICS[name].model_fields))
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
