"""Handing a study to someone else: one file, and training it again to compare the scores."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import pandas as pd
from sqlalchemy import select

from disbench.api.run import LaunchOptions, launch_study
from disbench.api.tidy import whole_ids
from disbench.base.errors import UsageError, first_line, listed, plural
from disbench.base.paths import user_path
from disbench.launch.status import stored_studies
from disbench.plugins import FilePlugin, Plugin
from disbench.reports.likeness import run_titles
from disbench.reports.names import Named, differences, slug
from disbench.reports.output import AnyPath
from disbench.spec import WITNESS_KEY, Estimator, Params, RunSpec, Wanted, with_inputs
from disbench.store import schema
from disbench.store.bundles import Bundle, Manifest, is_bundle, open_bundle, write_bundle
from disbench.store.database import Database
from disbench.store.files import read_json
from disbench.store.ingest import open_database, open_if_present
from disbench.store.labels import Labels, read_labels
from disbench.store.plugins import code_of
from disbench.store.portions import Portion
from disbench.store.searches import read_searches
from disbench.study.from_bundle import study_of
from disbench.study.load import site_slurm
from disbench.study.locate import default_site

logger = logging.getLogger("disbench")
_SCORES = """
SELECT run_id, step, split, estimator_id, metric, value FROM evaluations JOIN scores
    USING (evaluation_id)
"""


def bundle(study: str, db: AnyPath = "results.db", *, out: AnyPath | None = None) -> Path:
    """Write a study's finished runs to one zip file, and return its path.

    The file holds their settings, scores, plugins, data fingerprints and versions, but no data or
    weights. Given that file, `run_study` trains the runs again.
    """
    database, path = open_database(db), user_path(out or f"{slug(study) or 'study'}.zip")
    if not is_bundle(path):
        raise UsageError(f"a bundle's name must end in .zip, and {path} does not.")
    (stored,), ended = stored_studies(database, study), _trainings(database)
    ids = [run.id for run in stored.runs + stored.earlier if run.id in ended.index]
    if not ids:
        raise UsageError(f"no run of {study} has finished, so there is nothing to bundle.")
    if left := sum(run.id not in ended.index for run in stored.runs):
        logger.warning(f"the bundle lacks {plural(left, 'unfinished run')}.")
    runs, wanted = _repeatable(database, study)
    code, estimators = database.folder.code, [e for r in runs for e in wanted.estimators_of(r)]
    parts = {json.dumps(part): part for part in code_of(runs, estimators) if part[0].get("plugins")}
    copies = {copy for part in parts.values() for copy in code.copies_of(*part).values()}
    if lost := sorted(copy for copy in copies if not code.file(copy).exists()):
        raise UsageError(
            f"{study} has plugins, whose source is not at {code.file(lost[0])}. Bundle it beside "
            "its run folders, or run the study again, which stores the source."
        )
    plugins = {copy: code.read(copy) for copy in sorted(copies)}
    named = [(params["plugins"], witness) for params, witness in parts.values()]
    witnesses = [version for version in code.versions() if (version.sources, version.name) in named]
    examples = {run.data_key: run for run in runs}
    data = {key: _data_settings(database, run) for key, run in examples.items()}
    manifest = Manifest(study=study, data=data, witnesses=witnesses)
    write_bundle(path, database, Portion(ids, {study: ids}, [study]), manifest, plugins)
    for text in _not_included(database, runs, data, plugins):
        logger.warning(text)
    return path


def _data_settings(database: Database, run: RunSpec) -> Params:
    """As they were given, if the run's folder is there, and else as they were resolved."""
    record = read_json(database.folder.run(run.id).training) or {}
    hashes = ("fingerprint", "plugins", WITNESS_KEY)
    resolved = {key: value for key, value in run.dataset_params.items() if key not in hashes}
    given = record.get("data_source") or resolved
    if run.dataset == "user" and "path" in given:
        given["path"] = Path(given["path"]).name
    return given


def _not_included(
    database: Database, runs: list[RunSpec], data: dict[str, Params], plugins: dict[str, Plugin]
) -> list[str]:
    files = {data[r.data_key].get("path", "your data") for r in runs if r.dataset == "user"}
    homes = {(r.model, r.params.get("revision", "")) for r in with_inputs(runs) if not r.trains}
    files |= {f"any weights of {m}" for m, revision in homes if database.folder.code.home(revision)}
    for plugin in plugins.values():
        files.update(plugin.imports or () if isinstance(plugin, FilePlugin) else ())
    notes = [f"send these too, since they are not in the bundle: {listed(sorted(files))}."]
    return (notes if files else []) + [
        f"{plugin.main} was defined in memory and not in a file, so the bundle has a pickle of "
        f"it, which cannot be read as source and loads only in Python {plugin.python}."
        for plugin in plugins.values()
        if not isinstance(plugin, FilePlugin)
    ]


def _trainings(database: Database) -> pd.DataFrame:
    with database.reading() as connection:
        return pd.read_sql(select(schema.trainings), connection, index_col="run_id")


def _scores(database: Database) -> pd.DataFrame:
    with database.reading() as connection:
        return pd.read_sql(_SCORES, connection, dtype={"value": float, "step": int})


def _estimators(database: Database) -> dict[str, Estimator]:
    with database.reading() as connection:
        rows = connection.execute(select(schema.estimators)).all()
    return {r.estimator_id: Estimator(r.name, json.loads(r.params), r.version) for r in rows}


def _repeatable(database: Database, name: str) -> tuple[list[RunSpec], Wanted]:
    """The study's runs that were made by `bench run` and have ended, and what to score."""
    (study,), status = stored_studies(database, name), _trainings(database).status
    runs = [r for r in study.runs + study.earlier if status.get(r.id) in ("trained", "diverged")]
    wanted = study.wanted or Wanted({}, [], ["test"], [])
    # For data or trials that the study no longer names, the metrics are those that their runs have.
    scores, known = _scores(database), _estimators(database)
    scored = scores.groupby("run_id").estimator_id.unique()
    estimators: dict[str, list[Estimator]] = {run.data_key: [] for run in runs}
    of_trials: dict[str, Estimator] = {}
    for run in runs:
        for estimator in map(known.__getitem__, scored.get(run.id, ())):
            if run.validation:
                of_trials[run.data_key] = estimator
            elif estimator not in estimators[run.data_key]:
                estimators[run.data_key].append(estimator)
    of_trials |= wanted.of_trials
    runs = [run for run in runs if not run.validation or run.data_key in of_trials]
    return runs, replace(wanted, estimators=estimators | wanted.estimators, of_trials=of_trials)


@dataclass(frozen=True)
class Contents:
    """What a bundle would train."""

    runs: list[RunSpec]
    wanted: Wanted
    note: str
    labels: Labels


def contents(opened: Bundle, starts: Sequence[str]) -> Contents:
    database, name = opened.database, opened.manifest.study
    try:
        runs, wanted = _repeatable(database, name)
        with database.reading() as connection:
            rows = connection.execute(select(schema.runs)).all()
            note, labels = connection.scalar(select(schema.studies.c.note)), read_labels(connection)
        for run in runs:
            opened.manifest.data[run.data_key], run.dataset_params["fingerprint"]
        if odd := [row.run_id for row in rows if RunSpec.from_row(row._mapping).id != row.run_id]:
            raise UsageError(
                f"in {opened.path}, run {odd[0]!r} has an id that does not match its settings."
            )
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise UsageError(f"{opened.path} is damaged ({first_line(error)}).") from None
    if starts:
        chosen = whole_ids(list(starts), [run.id for run in runs], opened.path)
        runs = [run for run in runs if run.id in chosen]
    if not runs:
        raise UsageError(f"{opened.path} has only scores from elsewhere, and nothing to train.")
    return Contents(runs, wanted, note or "", labels)


@dataclass(frozen=True)
class Repetition:
    scores: pd.DataFrame  # a row for each stored score, with the new one and their difference
    changes: list[str]  # how the machines, the libraries and the winners of searches differ
    failed: dict[str, str]


def repeat(
    file: AnyPath,
    db: AnyPath,
    options: LaunchOptions,
    starts: Sequence[str] = (),
    places: Sequence[AnyPath] = (),
    trust: bool = False,
    quiet: bool = False,
) -> Repetition:
    """Train a bundle's runs into `db`. Its own scores are only compared, and never stored."""
    if missing := [str(place) for place in places if not user_path(place).exists()]:
        raise UsageError(f"--data: there is nothing at {listed(missing)}.")
    with open_bundle(user_path(file)) as opened:
        found, theirs = contents(opened, starts), _trainings(opened.database)
        if not options.debug:  # which trains afresh, and stores nothing
            _require_fresh(found.runs, theirs, open_if_present(user_path(db)))
        paths = list(map(user_path, places))
        study = study_of(opened, found.runs, found.wanted, found.note, found.labels, paths, trust)
        if options.on_slurm:
            from disbench.launch.slurm.launcher import for_cluster

            site = Path(options.site) if options.site else default_site()
            study = for_cluster(replace(study, slurm=site_slurm(site)), options.device)
        failed = launch_study(study, db, options, quiet)
        if options.debug or options.detach:
            return Repetition(pd.DataFrame(), [], failed)
        database = open_database(db)
        scores = _compared(study.runs, study.wanted, study.labels, opened.database, database)
        ours = _trainings(database)
        both = ours.index.intersection([run.id for run in study.runs])
        changes = _changes(theirs.loc[both], ours.loc[both])
        return Repetition(scores, changes + _other_winners(opened.database, database), failed)


def _require_fresh(runs: list[RunSpec], theirs: pd.DataFrame, database: Database | None) -> None:
    """A training compared with itself would pass for a perfect reproduction."""
    if database:
        facts = ["finished_at", "host", "seconds"]
        named = theirs.loc[[run.id for run in runs], facts].reset_index()
        if len(same := named.merge(_trainings(database)[facts].reset_index())):
            raise UsageError(
                f"{database.path} has the bundle's own results for {plural(len(same), 'run')}, so "
                "nothing would be trained again. Name another file with --db."
            )


def _compared(
    runs: list[RunSpec], wanted: Wanted, labels: Labels, theirs: Database, ours: Database
) -> pd.DataFrame:
    about = pd.DataFrame(
        {"run_id": [run.id for run in runs], **run_titles(runs, labels)}
        | {"seed": [run.seed for run in runs]}
    )
    asked = [
        (run.id, *place, estimator.key)
        for run in runs
        for place in wanted.targets(run)
        for estimator in wanted.estimators_of(run)
    ]
    keys = ["run_id", "step", "split", "estimator_id"]
    stored = about.merge(_scores(theirs).rename(columns={"value": "stored"}))
    both = stored.merge(pd.DataFrame(asked, columns=keys))
    if left := stored.stored.count() - both.stored.count():
        logger.warning(f"{plural(left, 'stored score')} of these runs cannot be compared.")
    both = both.merge(_scores(ours).rename(columns={"value": "retrained"}), how="left")
    used = {key: e for key, e in _estimators(theirs).items() if key in set(both.estimator_id)}
    apart = differences([Named(e.name, e.params | {"version": e.version}) for e in used.values()])
    suffixes = {key: f"[{','.join(a)}]" if a else "" for key, a in zip(used, apart, strict=True)}
    both["metric"] += both.pop("estimator_id").map(suffixes)
    both = both.dropna(how="all", subset=["stored", "retrained"], ignore_index=True)
    return both.assign(difference=both.retrained - both.stored)


def _changes(theirs: pd.DataFrame, ours: pd.DataFrame) -> list[str]:
    def facts(trainings: pd.DataFrame) -> pd.DataFrame:
        versions = pd.DataFrame(list(map(json.loads, trainings.versions)), trainings.index)
        return trainings[["status", "device", "precision"]].join(versions).fillna("none")

    then, now = facts(theirs).align(facts(ours), fill_value="none")
    return [
        f"Differs: {key} is {listed(sorted(set(then[key][differ])))} in the bundle, and "
        f"{listed(sorted(set(now[key][differ])))} here, for {plural(int(differ.sum()), 'run')}."
        for key in then
        if (differ := then[key] != now[key]).any()
    ]


def _other_winners(theirs: Database, ours: Database) -> list[str]:
    """The final runs keep the bundle's settings, whichever trial wins here."""
    with theirs.reading() as connection:
        searches = [stored for stored in read_searches(connection) if stored.winner]
    scores, found = _scores(ours).dropna(), []
    for stored in searches:
        search, winner = stored.search, cast(RunSpec, stored.winner)
        own = scores[
            (scores.estimator_id == search.estimator.key) & (scores.metric == search.score)
        ]
        values = dict(zip(own.run_id, own.value, strict=True))
        best = search.winner(values) if values.keys() >= set(search.run_ids) else None
        if best is not None and winner.id not in search.trials[best]:
            found.append(
                f"Of the trials of {winner.model}, {search.trials[best][0]} wins here, and "
                f"{winner.id} in the bundle. The final runs have the bundle's settings."
            )
    return found
