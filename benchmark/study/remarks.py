"""What a user should know of a study before any training."""

from collections.abc import Iterator

from disbench.base.errors import listed, plural
from disbench.base.factors import UNKNOWN
from disbench.datasets import DatasetSpec, UserData, split
from disbench.metrics import METRICS, ContinuousMetric
from disbench.metrics.supervised import MIN_ROWS, SupervisedMetric
from disbench.models import MODELS
from disbench.runs.kinds import METRIC, REGIME, own_settings
from disbench.spec import to_json
from disbench.study.expand import Study
from disbench.training.recipe import Recipe


def remarks(study: Study) -> list[str]:
    supervised = {name for name, kind in METRICS.items() if issubclass(kind, SupervisedMetric)}
    lines = list(study.catalog.versions.remarks)
    lines += _budgets(study)
    lines += _own_decays(study)
    for key, data in study.data.items():
        if isinstance(data, UserData):
            data.tell()
            lines.append(f"Read {data.path.name}: {data.summary()}.")
            lines += [f"Warning: {warning}." for warning in data.warnings()]
            lines += _unlabelled(study, key, data)
        lines += _binned(study, key, data)
        unscored = sorted(supervised & {e.name for e in study.wanted.estimators[key]})
        if unscored and (rows := data.sizes()[1]) < MIN_ROWS:
            lines.append(
                f"Warning: {rows} test rows are too few for {', '.join(unscored)}. Set the data "
                f"set's test_size to {MIN_ROWS} or more."
            )
    return list(dict.fromkeys(lines))


def _budgets(study: Study) -> Iterator[str]:
    if study.searches:
        search, trials = study.searches[0], [run for run in study.runs if run.validation]
        yield (
            f"Tuning: {len(trials):,} of the runs are for {plural(len(search.trials), 'trial')} of "
            f"each tuned model, judged by {search.score} on {trials[0].validation} validation rows."
        )
        others = (r.model for r in study.runs if not r.validation and r.id not in study.finals)
        if untuned := list(dict.fromkeys(others)):
            yield f"Not tuned, since no setting is a distribution: {listed(untuned)}."
    elif study.tunes:
        yield "Warning: `tune` does nothing, since no setting is a distribution."


def _own_decays(study: Study) -> Iterator[str]:
    for run in study.runs:
        own = run.model in MODELS and run.params.get("weight_decay")
        if own and Recipe.of(run.params).optimizer == "adamw":
            yield (
                f"Warning: {run.model}'s own weight_decay overrides train.weight_decay in its "
                "networks. Change the model's weight_decay instead, or set it to 0 to use "
                "train.weight_decay."
            )


def _binned(study: Study, key: str, data: DatasetSpec) -> Iterator[str]:
    """Plug-ins were first given indices alone, and may count on that."""
    for estimator in study.wanted.estimators[key] if (names := data.continuous_values()) else ():
        kind = study.catalog.known(METRIC, estimator.name)
        if not (estimator.name in METRICS or kind.label_free or issubclass(kind, ContinuousMetric)):
            yield (
                f"{estimator.name} gets {listed([*names])} as indices in order, and not as values. "
                "For the values, derive it from disbench.metrics.ContinuousMetric."
            )


def _unlabelled(study: Study, key: str, data: UserData) -> Iterator[str]:
    dataset = data.load()
    if (dataset.factors != UNKNOWN).all():
        return
    runs = {(r.regime, to_json(r.regime_params)): r for r in study.runs if r.data_key == key}
    for run in runs.values():
        kind = study.catalog.known(REGIME, run.regime)
        settings = own_settings(run.regime_params)
        summary = split(data, kind.model_validate_json(to_json(settings))).summary
        if lost := summary.get("rows_without_the_regimes_labels"):
            yield f"{run.regime} cannot train on {lost:,} rows, which lack a label that it needs."
