"""What is still missing, of all that a study asks for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import func, select

from disbench.base.errors import listed
from disbench.datasets.splits import Validation
from disbench.spec import Estimator, RunSpec, Wanted
from disbench.store import schema
from disbench.store.codes import metrics_to_encode_for
from disbench.store.database import Database
from disbench.store.folders import RunFolder
from disbench.store.records import ScoresRecord, TrainingRecord
from disbench.store.upgrades import is_outdated, outdated_skips


@dataclass
class Done:
    """What one run has. A launcher reads it from the database, and a worker from the files."""

    status: str | None = None
    step: int = 0
    scored: set[tuple[int, str, str]] = field(default_factory=set)  # step, split, estimator key

    @classmethod
    def in_folder(cls, folder: RunFolder) -> "Done":
        done = cls()
        for record in folder.records():
            if isinstance(record, TrainingRecord):
                done.status, done.step = record.status, record.step
            elif isinstance(record, ScoresRecord):
                final = [e for e in record.evaluations if not is_outdated(e.missing)]
                done.scored |= {(record.step, record.split, e.estimator.key) for e in final}
        return done

    @classmethod
    def in_database(cls, database: Database | None) -> defaultdict[str, "Done"]:
        done: defaultdict[str, Done] = defaultdict(cls)
        if database is None:
            return done
        t, e = schema.trainings.c, schema.evaluations.c
        with database.reading() as connection:
            for run_id, status, step in connection.execute(select(t.run_id, t.status, t.step)):
                done[run_id] = cls(status, step)
            rows = connection.execute(select(e.run_id, e.step, e.split, e.estimator_id)).all()
            again = outdated_skips(connection)
        for run_id, step, split, key in rows:
            outdated = (run_id, step, split, key) in again
            if not (outdated and database.folder.run(run_id).has_model(step)):
                done[run_id].scored.add((step, split, key))
        return done


@dataclass(frozen=True)
class Target:
    """Estimators to run on one checkpoint and split: on cached codes, or beside the model."""

    step: int
    split: str
    on_codes: list[Estimator]
    on_model: list[Estimator]

    def less(self, done: Done) -> "Target":
        def left(estimators: list[Estimator]) -> list[Estimator]:
            return [e for e in estimators if (self.step, self.split, e.key) not in done.scored]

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
        splits = [self.split, "train"] if self.fits_on_train else [self.split]
        return [split for split in splits if not folder.codes(self.step, split).exists()]


@dataclass(frozen=True)
class Work:
    """What one run lacks."""

    run: RunSpec
    train: bool
    targets: list[Target]
    other_lengths: tuple[RunSpec, ...] = ()  # stored runs that differ in `steps` or `validation`

    def needs_model(self, folder: RunFolder) -> bool:
        return self.train or any(target.needs_model(folder) for target in self.targets)

    def less(self, done: Done) -> "Work":
        """A run that diverged lacks nothing."""
        targets = [] if done.status == "diverged" else [t.less(done) for t in self.targets]
        return replace(
            self, train=self.train and not done.status, targets=[t for t in targets if t]
        )

    def refreshed(self, folder: RunFolder) -> "Work":
        """Less what others have published since it was planned. Call it under the run's lock."""
        return self.less(Done.in_folder(folder))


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
        f"{names} cannot be scored at step {step}: {cause}. If the files are elsewhere, for "
        "example because you renamed the database, `bench rebuild --merge OLD.db.runs` takes "
        "them in. Otherwise, train again with another --db"
    )


def _other_lengths(database: Database | None) -> Callable[[RunSpec], tuple[RunSpec, ...]]:
    if database is None:
        return lambda run: ()
    with database.reading() as connection:
        length = func.json_extract(schema.runs.c.params, "$.steps")
        lengths = set(connection.scalars(select(length).where(length > 0).distinct()))
    stored = set(database.folder.run_ids())

    def of(run: RunSpec) -> tuple[RunSpec, ...]:
        others = [replace(run, params=run.params | {"steps": n}) for n in lengths - {run.steps}]
        if run.validation:  # the other kind trains on the same rows
            other: Validation = "biased" if run.validation == "balanced" else "balanced"
            others.append(replace(run, validation=other))
        return tuple(other for other in others if other.id in stored)

    return of


def find_backlog(database: Database | None, runs: Sequence[RunSpec], wanted: Wanted) -> Backlog:
    """Without a database, everything is missing."""
    done, backlog, other_lengths = Done.in_database(database), Backlog(), _other_lengths(database)
    for run in runs:
        estimators = wanted.estimators_of(run)
        on_model = [e for e in estimators if e.name in wanted.need_decoder]
        on_codes = [e for e in estimators if e.name not in wanted.need_decoder]
        targets = [Target(*place, on_codes, on_model) for place in wanted.targets(run)]
        work = Work(run, True, targets).less(done[run.id])
        if done[run.id].status == "diverged":
            backlog.diverged[run.id] = done[run.id].step
        elif work.train:
            backlog.work[run.id] = replace(
                work, other_lengths=other_lengths(run) if run.trains else ()
            )
        elif database and work.targets:
            folder = database.folder.run(run.id)
            targets = [_within_reach(target, folder, backlog) for target in work.targets]
            if targets := [target for target in targets if target]:
                backlog.work[run.id] = replace(work, targets=targets)
    return backlog


def _within_reach(target: Target, folder: RunFolder, backlog: Backlog) -> Target:
    """The part of the target that a trained run's files allow. The rest is noted as unscorable."""
    target = target.beside_model(metrics_to_encode_for(folder.codes(target.step, target.split)))
    if target.needs_model(folder) and not folder.has_model(target.step):
        backlog.unscorable[folder.path.name] = _lacking(folder, target.step, target)
        return target.on_cached_codes(folder)
    return target
