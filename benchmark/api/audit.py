"""Score codes whose truth is known, to see what each metric misses on given factors."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from disbench.api import truths
from disbench.api.data import find_regime
from disbench.base.errors import UsageError, unknown
from disbench.base.text import known_name
from disbench.inputs.columns import Columns
from disbench.metrics import MetricWarning
from disbench.metrics.audit import DEFAULT_ROWS, Audit
from disbench.metrics.known_codes import DECODERS, Picture
from disbench.metrics.numerics import forests_on_all_cores
from disbench.metrics.scoring import DEFAULT_METRICS, Chosen, Finder, MetricSpec, choose, each
from disbench.metrics.supervised import MIN_ROWS
from disbench.reports.analyses.audit import Findings, audit_document
from disbench.reports.output import Report
from disbench.reports.presentation import Presentation, Size
from disbench.runs.components import Catalog
from disbench.runs.kinds import METRIC
from disbench.study.overrides import swept_metrics

Metrics = MetricSpec | Iterable[MetricSpec] | None
_LONGEST = 110.0  # expected seconds on one core, which is dci on six factors at the default rows


class AuditReport(Report):
    """`input_notes` say how the factors were read, and what was left out."""

    def __init__(self, found: list[Findings], look: Presentation) -> None:
        super().__init__(lambda format: look.sized(audit_document(found)))
        self.input_notes = list(dict.fromkeys(note for part in found for note in part.notes))


def audit(metrics: Metrics = None, factors: Any = None, **options: Any) -> pd.DataFrame:
    """Score perfect, flawed and useless codes of some factors, to show what each metric misses.

    It takes the options of `audit_report`.

    Returns:
        A table with a row for each score and code. Its columns are `dataset`, `regime`, `metric`,
        `decoder`, `code`, `value` and `better`, and three more. `blind` is true where a flawed code
        scores as well as the perfect one. `notes` has the metric's warnings, or the reason for a
        missing value. `variant` says what in the score differs from its source.
    """
    report = audit_report(metrics, factors, **options)
    for note in report.input_notes:
        warnings.warn(note, MetricWarning, stacklevel=2)
    return report.tables["audit"]


def audit_report(
    metrics: Metrics = None,
    factors: Any = None,
    *,
    dataset: Any = None,
    regime: Any = None,
    study: Any = None,
    profile: str | None = None,
    split: str = "train",
    columns: Columns | None = None,
    categorical: Iterable[int | str] | int | str = (),
    factor_names: Sequence[str] | None = None,
    overrides: Sequence[str] = (),
    decoders: Any = None,
    rows: int = DEFAULT_ROWS,
    seed: int = 0,
    size: Size = None,
    dpi: int | None = None,
) -> AuditReport:
    """Audit metrics as `bench audit` does, with a table and a picture for each data set and regime.

    Args:
        metrics: Metrics as for `score`, or single scores such as `"dci.completeness"`. By default,
            those of the study, or else those of `score`.
        factors: Your own [N, K] factors, as an array, a tensor, a DataFrame or a file. `columns`,
            `categorical`, `factor_names` and `dataset` then mean what they do for `score`.
        dataset, regime: One or a list, each written as in a study. The defaults are `dsprites` and
            `independent`.
        study: Audit this study's data sets and regimes. `dataset` and `regime` then choose among
            them by name.
        split: The rows whose factors are taken. A regime biases only those of `"train"`.
        overrides: Settings of the metrics, as for `--set`, such as `"dci.trees=10"`.
        decoders: For metrics that need a decoder: built-in names, `file.py:function` or functions.
            A decoder maps factors [n, K] between −1 and 1 to images [n, H, W, C] between 0 and 1.
        rows: The most rows that are scored.
    """
    for word, number, least in ("rows", rows, MIN_ROWS), ("seed", seed, 0):
        if not isinstance(number, Integral) or number < least:
            raise UsageError(f"{word} must be a whole number, {least} or more, not {number!r}")
    look, catalog = Presentation(size=size, dpi=dpi), Catalog(Path())
    columns, data, regimes = columns or Columns(), _several(dataset), _several(regime)
    specs, parts = _asked(metrics, overrides, study, catalog)
    find: Finder = partial(catalog.find, METRIC)
    pictures = dict(_decoder(given, catalog) for given in _several(decoders)) or DECODERS
    if profile and not study:
        raise UsageError("--profile needs --study")
    if factors is not None:
        if regimes or study or split != "train" or data[1:]:
            raise UsageError(
                "your own factors are audited as they are, so leave out --regime, --split and "
                "--study, and give at most one --dataset"
            )
        name = str(data[0]) if data else None
        sources = [truths.of_labels(factors, columns, _several(categorical), factor_names, name)]
    else:
        reading = columns.ignore, columns.decimal, columns.missing is not None, factor_names
        if any(reading) or _several(categorical):
            raise UsageError(
                "--categorical, --ignore, --missing and --decimal apply only to the factors in "
                "--file. For a data set, use its own settings, as in --dataset '{path: mine.npz, "
                "missing: -1}'"
            )
        if study:
            from disbench.study.load import load_outline  # which imports torch

            outline = load_outline(study, profile, (), models_needed=False)
            data = truths.in_study(outline, "data set", data)
            regimes = truths.in_study(outline, "regime", regimes)
            if not specs:
                kinds = {name: grid.kind for name, grid in outline.metrics}
                specs = [
                    metric.model_dump(mode="json", exclude_unset=True) | {"name": name}
                    for name, grid in outline.metrics
                    for metric in grid
                ]
                find = lambda name: (name, kinds[name])  # noqa: E731
        else:
            data = list(truths.named_data(data or ["dsprites"]))
            regimes = list(map(find_regime, regimes or ["independent"]))
        sources = [s for one in data for s in truths.of_data(one, regimes, split, columns.factors)]

    planned = []  # so that every mistake shows before any slow metric runs
    for source in sources:
        drawn = Audit.of(source.truth, int(rows), int(seed))
        chosen = choose(specs, source.name, drawn.truth.names, find, drawn.truth.continuous)
        if decoders and not any(item.metric.needs_decoder for item in chosen):
            raise UsageError("none of these metrics needs a decoder, so drop --decoder")
        _check_parts(chosen, parts)
        if not metrics and specs == list(DEFAULT_METRICS):
            chosen = [item for item in chosen if _is_quick(item, drawn)]
        planned.append((source, drawn, chosen))
    with forests_on_all_cores():
        found = [
            Findings(
                dataset=source.dataset,
                regime=source.regime,
                split=truths.SPLITS[split] if source.regime else "",
                audit=drawn,
                metrics=[audited for item in chosen for audited in drawn.score(item, pictures)],
                parts=parts,
                notes=source.notes + drawn.notes,
            )
            for source, drawn, chosen in planned
        ]
    return AuditReport(found, look)


def _several(given: Any) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def _asked(
    metrics: Metrics, overrides: Sequence[str], study: Any, catalog: Catalog
) -> tuple[list[Any], dict[str, list[str]]]:
    """The metrics, unless they are the study's, and for some the only scores that are wanted."""
    specs: list[Any] = [] if metrics is None else each(metrics)
    if not specs and not study:
        specs = list(DEFAULT_METRICS)
    parts: dict[str, list[str]] = {}
    whole = set()
    for n, spec in enumerate(specs):
        if isinstance(spec, str) and not spec.endswith(".py"):
            file, colon, last = spec.rpartition(":")
            head, _, part = last.partition(".")
            specs[n] = file + colon + head
            name = catalog.find(METRIC, specs[n])[0]
            if part:
                parts.setdefault(name, []).append(f"{name}.{part}")
            else:
                whole.add(name)
    if overrides:
        if not specs or not all(isinstance(spec, str) for spec in specs):
            raise UsageError(
                "--set needs the metrics by name, as in `bench audit dci --set dci.trees=10`"
            )
        specs = swept_metrics(specs, _several(overrides))
    return specs, {name: names for name, names in parts.items() if name not in whole}


def _is_quick(chosen: Chosen, drawn: Audit) -> bool:
    """Whether a default metric fits into a minute. If not, a note says that it was left out."""
    if not (quick := drawn.expected_seconds(chosen) <= _LONGEST):
        drawn.notes.append(
            f"{chosen.name} was left out, since it is slow on {len(drawn.truth.names)} factors. "
            "To include it, name it, or give fewer --rows"
        )
    return quick


def _check_parts(chosen: list[Chosen], parts: Mapping[str, list[str]]) -> None:
    known = [name for item in chosen for name in item.names]
    if strays := [name for names in parts.values() for name in names if name not in known]:
        raise UsageError(unknown("score", strays[0], known))


def _decoder(given: Any, catalog: Catalog) -> tuple[str, Picture]:
    if callable(given):
        return getattr(given, "__name__", type(given).__name__), given
    file, _, name = str(given).rpartition(":")
    if not file.endswith(".py"):
        if (name := known_name(str(given), DECODERS)) not in DECODERS:
            raise UsageError(f"{unknown('decoder', given, DECODERS)} Yours is FILE.py:FUNCTION.")
        return name, DECODERS[name]
    names = catalog.read(catalog.path(file)).load()
    if not callable(names.get(name)):
        raise UsageError(f"{file} has no function called '{name}'")
    return name, names[name]
