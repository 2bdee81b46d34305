"""From a bundle's stored runs back to a study, so that the very same runs train again."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from disbench.base.errors import UsageError, first_line, listed, plural
from disbench.datasets import DatasetSpec, UserData
from disbench.models.versions import encoder_versions, run_version
from disbench.runs.components import Catalog
from disbench.runs.kinds import DATA, METRIC, MODEL, NETWORK, REGIME, data_class, load, stored_class
from disbench.runs.own_encoders import OwnEncoder
from disbench.spec import Estimator, RunSpec, Wanted, digest, with_inputs
from disbench.store.bundles import Bundle
from disbench.store.labels import Labels
from disbench.store.plugins import CodeFolder, UntrustedCode, code_of, metric_code
from disbench.study.expand import Study
from disbench.study.options import Checkpoints, Scoring, Slurm

logger = logging.getLogger("disbench")


class _BundledCode(Catalog):
    """Weights are looked for beside the bundle."""

    def __init__(self, bundle: Bundle, runs: Sequence[RunSpec], code: CodeFolder) -> None:
        super().__init__(bundle.path.resolve().parent)
        self._bundle = bundle
        for run in {digest([run.regime, run.regime_params]): run for run in runs}.values():
            self.plugins |= code.plugins_of(run.regime_params)
            self.known(REGIME, run.regime)  # which refuses an unknown one
        for run in with_inputs(runs):
            weights = self.folder / Path(str(run.params.get("source"))).name
            if run.kind == "own_encoder":
                self.homes[run.params["revision"]] = self.folder
            elif run.model == "pretrained" and weights.is_dir():
                self.homes[run.params["revision"]] = weights

    def keep(self, code: CodeFolder) -> None:
        self._bundle.keep_code(code)
        for revision, folder in self.homes.items():
            code.note_home(revision, code.home(revision) or folder)


def study_of(
    bundle: Bundle,
    runs: list[RunSpec],
    wanted: Wanted,
    note: str,
    labels: Labels,
    places: Sequence[Path],
    trust: bool,
) -> Study:
    """Without what this version of disbench computes otherwise. `places` may hold the data."""
    _require_plain_names(bundle, runs, wanted)
    used = [e for run in runs for e in wanted.estimators_of(run)]
    if not any(params.get("plugins") for params, _ in code_of(runs, used)):
        plain = bundle.manifest.model_copy(update={"witnesses": []})
        bundle = replace(bundle, plugins={}, manifest=plain)  # what is kept counts as trusted
    elif not trust:
        raise UntrustedCode(
            f"{bundle.path} holds code ({listed([p.main for p in bundle.plugins.values()])}), "
            "which would run with all your permissions. Unzip it and read code/, and if you "
            "trust it, add --trust (in Python, trust=True)."
        )
    code = bundle.database.folder.code
    bundle.keep_code(code)

    older: dict[str, list[RunSpec]] = defaultdict(list)
    for run in runs:
        for part in with_inputs([run]):
            if (then := part.params.get("version")) != (now := _model_version(part, code)):
                older[f"{part.model} has version {now} here, and not {then}"].append(run)
    for why, found in older.items():
        logger.warning(f"{plural(len(found), 'run')} cannot be trained again: {why}.")
    changed = {e.key: e for e in used if not _is_todays(e, code)}
    for e in changed.values():
        logger.warning(f"{e.name} is left out, since this disbench lacks its version {e.version}.")
    left_out = {run.id for found in older.values() for run in found}
    left_out |= {r.id for r in runs if r.validation and wanted.of_trials[r.data_key].key in changed}
    if not (runs := [run for run in runs if run.id not in left_out]):
        raise UsageError(f"none of these runs of {bundle.path} can be trained by this disbench.")

    examples = {run.data_key: run for run in runs}
    data = {key: _data(bundle, run, places, code) for key, run in examples.items()}
    estimators = {key: [e for e in wanted.estimators[key] if e.key not in changed] for key in data}
    scaled = {key for key, spec in data.items() if spec.info().standardised}
    alike = {
        run.id: replace(run, seed=0)
        if run.data_key in scaled or run.input
        else replace(run, seed=0, regime="", regime_params={})
        for run in runs
    }
    return Study(
        name=bundle.manifest.study,
        note=note,
        runs=runs,
        wanted=replace(wanted, estimators=estimators),
        checkpoints=Checkpoints(at=tuple(wanted.steps)),
        slurm=Slurm(),
        data=data,
        stack_keys={run_id: run.id for run_id, run in alike.items()},
        catalog=_BundledCode(bundle, runs, code),
        git_commit=None,
        labels=labels,
    )


def _require_plain_names(bundle: Bundle, runs: list[RunSpec], wanted: Wanted) -> None:
    """These values become parts of files' names."""
    try:
        Scoring.model_validate({"steps": wanted.steps, "splits": wanted.splits})
        TypeAdapter(list[int]).validate_python([run.steps for run in runs], strict=True)
    except ValidationError as error:
        raise UsageError(f"{bundle.path} is damaged ({first_line(error)}).") from None
    encoders = (run for run in with_inputs(runs) if not run.trains)
    for revision in (str(run.params.get("revision", "")) for run in encoders):
        if not re.fullmatch(r"[\w:.-]*", revision):
            raise UsageError(f"{bundle.path} is damaged: {revision!r} is not a valid revision.")


def _model_version(run: RunSpec, code: CodeFolder) -> int:
    if run.kind == "own_encoder":
        return OwnEncoder.version
    method = stored_class(MODEL, run.model, run.params, code)
    if not run.trains:
        stored = run.params.get("version", 1)
        return stored if stored in encoder_versions(method) else method.version
    network = method.stored_settings(run.params).architecture
    return run_version(method, stored_class(NETWORK, network, run.params, code))


def _is_todays(estimator: Estimator, code: CodeFolder) -> bool:
    metric = stored_class(METRIC, estimator.name, metric_code(estimator), code)
    return str(metric.version) == estimator.version.partition("+")[0]


def _data(bundle: Bundle, run: RunSpec, places: Sequence[Path], code: CodeFolder) -> DatasetSpec:
    settings, fingerprint = bundle.manifest.data[run.data_key], run.dataset_params["fingerprint"]

    def is_it(spec: DatasetSpec) -> bool:
        found = spec.params() | {"fingerprint": spec.fingerprint()}
        return digest([run.dataset, found]) == run.data_key

    if plugin := code.plugins_of(run.dataset_params, fingerprint).get(run.dataset):
        # Workers compare what it generates with its witness.
        kind = data_class(run.dataset, plugin, load(plugin))
        return kind.model_validate_json(json.dumps(settings))
    if run.dataset != "user":
        spec = stored_class(DATA, run.dataset, {}, code).model_validate_json(json.dumps(settings))
        if not is_it(spec):
            raise UsageError(f"{run.dataset} here is not the data that {bundle.path} was made on.")
        return spec
    name, problems = Path(settings.get("path", "")).name, []
    nearby = [folder / name for folder in (*places, bundle.path.parent, Path()) if name]
    for path in dict.fromkeys(p.absolute() for p in (*nearby, *places) if p.exists()):
        try:
            spec = UserData.model_validate_json(json.dumps(settings | {"path": str(path)}))
            if is_it(spec):
                return spec
            problems.append(f" {path} holds other data.")
        except ValueError as error:
            problems.append(f" {path}: {error}")
    raise UsageError(
        f"{bundle.path} does not hold its data, {name or 'a file of its author'} ({fingerprint}). "
        f"Put that beside it, or give its place with --data (in Python, data=).{''.join(problems)}"
    )
