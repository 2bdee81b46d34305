"""What is still missing, of all that a study asks for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import func, select

from disbench.base.errors import listed
from disbench.spec import Estimator, RunSpec, Wanted
from disbench.store import schema
from disbench.store.codes import metrics_to_encode_for
from disbench.store.database import Database
from disbench.store.folders import RunFolder
from disbench.store.records import ScoresRecord, TrainingRecord
from disbench.store.upgrades import is_outdated, outdated_skips

Scored = set[tuple[int, str, str]]
"""(step, split, estimator key) of the evaluations that a run has."""


@dataclass(frozen=True)
class Target:
    """Estimators to run on one checkpoint and split: on cached codes, or beside the model."""

    step: int
    split: str
    on_codes: list[Estimator]
    on_model: list[Estimator]

    def less(self, scored: Scored) -> "Target":
        def left(estimators: list[Estimator]) -> list[Estimator]:
            return [e for e in estimators if (self.step, self.split, e.key) not in scored]

        return replace(self, on_codes=left(self.on_codes), on_model=left(self.on_model))

    def beside_model(self, names: set[str]) -> "Target":
        moved = [e for e in self.on_codes if e.name in names]
        on_codes = [e for e in self.on_codes if e.name not in names]
        return replace(self, on_codes=on_codes, on_model=self.on_model + moved)

    def __len__(self) -> int:
        return len(self.on_codes) + len(self.on_model)

    def needs_model(self, folder: RunFolder) -> bool:
        return bool(self.on_model or self.uncached(folder))

    @property
    def fits_on_train(self) -> bool:
        """Whether a metric also needs the codes of the training rows."""
        wanted = any(e.fits_on_train for e in self.on_codes + self.on_model)
        return wanted and self.split != "train"

    def on_cached_codes(self, folder: RunFolder) -> "Target":
        """The part that can be scored without the model."""
        alone = (Target(self.step, self.split, [e], []) for e in self.on_codes)
        served = [target.on_codes[0] for target in alone if not target.uncached(folder)]
        return Target(self.step, self.split, served, [])

    def uncached(self, folder: RunFolder) -> list[str]:
        """The splits whose codes are needed, and are not there."""
        splits = [self.split, *["train"] * self.fits_on_train]
        return [split for split in splits if not folder.codes(self.step, split).exists()]


@dataclass(frozen=True)
class Work:
    """What one run lacks."""

    run: RunSpec
    train: bool
    targets: list[Target]
    other_lengths: tuple[RunSpec, ...] = ()  # stored runs that differ from it in `steps` alone

    def needs_model(self, folder: RunFolder) -> bool:
        return self.train or any(target.needs_model(folder) for target in self.targets)

    def refreshed(self, folder: RunFolder) -> "Work":
        """Less what others have published since it was planned. Call it under the run's lock."""
        train, scored = self.train, Scored()
        for record in folder.records():
            if isinstance(record, TrainingRecord):
                train = False
                if record.status == "diverged":
                    return Work(self.run, False, [])
            elif isinstance(record, ScoresRecord):
                done = [e for e in record.evaluations if not is_outdated(e.missing)]
                scored |= {(record.step, record.split, e.estimator.key) for e in done}
        targets = [left for target in self.targets if (left := target.less(scored))]
        return replace(self, train=train, targets=targets)


@dataclass
class Backlog:
    work: dict[str, Work] = field(default_factory=dict)  # by run id
    diverged: dict[str, int] = field(default_factory=dict)  # run id -> step
    unscorable: dict[str, str] = field(default_factory=dict)
    """Run id -> the file that it lacks for a score, and what to do about that."""


def _lacking(folder: RunFolder, step: int, target: Target) -> str:
    """A run that has scores is never trained again in place: the two trainings would be mixed."""
    served = target.on_cached_codes(folder).on_codes
    names = listed([e.name for e in target.on_model + target.on_codes if e not in served])
    if folder.result_names() or folder.checkpoint_steps():
        cause = f"{folder.checkpoint(step)} was never saved, or is deleted or damaged"
    else:
        cause = f"its files are not in {folder.path}"
    return (
        f"{names} cannot be scored at step {step}: {cause}. If you have the files elsewhere, as "
        "after renaming the database, `bench rebuild --merge OLD.db.runs` takes them in. Else "
        "train afresh with another --db"
    )


def _stored(database: Database) -> tuple[dict[str, tuple[str, int]], dict[str, Scored]]:
    """By run id: how its training ended and at which step, and what it has been scored with."""
    t, e = schema.trainings.c, schema.evaluations.c
    scored: dict[str, Scored] = defaultdict(set)
    with database.reading() as connection:
        trainings = connection.execute(select(t.run_id, t.status, t.step)).all()
        evaluations = connection.execute(select(e.run_id, e.step, e.split, e.estimator_id)).all()
        again = outdated_skips(connection)
    for run_id, step, split, key in evaluations:
        if not (
            (run_id, step, split, key) in again and database.folder.run(run_id).has_model(step)
        ):
            scored[run_id].add((step, split, key))
    return {run_id: (status, step) for run_id, status, step in trainings}, scored


def _other_lengths(database: Database | None) -> Callable[[RunSpec], tuple[RunSpec, ...]]:
    if database is None:
        return lambda run: ()
    with database.reading() as connection:
        length = func.json_extract(schema.runs.c.params, "$.steps")
        lengths = set(connection.scalars(select(length).where(length > 0).distinct()))
    stored = set(database.folder.run_ids())

    def of(run: RunSpec) -> tuple[RunSpec, ...]:
        others = (replace(run, params=run.params | {"steps": n}) for n in lengths - {run.steps})
        return tuple(other for other in others if other.id in stored)

    return of


def find_backlog(database: Database | None, runs: Sequence[RunSpec], wanted: Wanted) -> Backlog:
    """Without a database, everything is missing."""
    ended, scored = _stored(database) if database else ({}, {})
    backlog, other_lengths = Backlog(), _other_lengths(database)
    for run in runs:
        status, last_step = ended.get(run.id, (None, 0))
        if status == "diverged":
            backlog.diverged[run.id] = last_step
            continue
        estimators = wanted.estimators[run.data_key]
        on_model = [e for e in estimators if e.name in wanted.need_decoder]
        on_codes = [e for e in estimators if e.name not in wanted.need_decoder]
        targets = []
        for step, split in wanted.targets(run):
            target = Target(step, split, on_codes, on_model).less(scored.get(run.id, set()))
            if database and target and status:
                folder = database.folder.run(run.id)
                target = target.beside_model(metrics_to_encode_for(folder.codes(step, split)))
                if target.needs_model(folder) and not folder.has_model(step):
                    backlog.unscorable[run.id] = _lacking(folder, step, target)
                    target = target.on_cached_codes(folder)
            if target:
                targets.append(target)
        if targets or status is None:
            backlog.work[run.id] = Work(
                run, not status, targets, other_lengths(run) if run.trains and not status else ()
            )
    return backlog
