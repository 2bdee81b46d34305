"""Making the database again from the run folders, and taking in another machine's."""

import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from disbench.base.errors import UsageError
from disbench.store import schema
from disbench.store.database import DamagedDatabase, Database
from disbench.store.files import names_in, publish
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.store.ingest import ingest


def _contents(database: Database) -> set[tuple]:
    e = schema.evaluations.c
    queries = [
        select(e.run_id, e.step, e.split, e.estimator_id),
        select(schema.trainings.c.run_id),
        select(schema.study_runs.c.study, schema.study_runs.c.run_id),
    ]
    with database.reading() as connection:
        return {tuple(row) for query in queries for row in connection.execute(query)}


def stored_contents(path: Path) -> set[tuple] | None:
    """What a database holds, or None if it is damaged. One that is not ours is refused."""
    with suppress(DamagedDatabase):
        return _contents(Database(path)) if path.exists() else set()
    return None


def rebuild(path: Path) -> Path | None:
    """Replace the database. If the old one may hold more, it is kept, and its path returned."""
    before, results = stored_contents(path), ResultsFolder.beside(path)
    if not results.path.is_dir():
        raise UsageError(f"there are no run folders at {results.path} to rebuild {path} from.")
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    backup = None
    try:
        fresh = Database(scratch, create=True)
        fresh.folder = results
        ingest(fresh)
        if before is None or before - _contents(fresh):
            backup = path.replace(path.with_name(f"{path.name}.before-{time.time_ns()}"))
            # Left behind, a journal of the old file would be played into the new one.
            with suppress(FileNotFoundError):
                Path(f"{path}-journal").replace(f"{backup}-journal")
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    return backup


def merge(source: Path, results: ResultsFolder) -> Counter[str]:
    """Copy what another results folder has and this one lacks. Counts runs by what befell them."""
    theirs = ResultsFolder(source) if source.is_dir() else ResultsFolder.beside(source)
    if not (theirs.path / "runs").is_dir():
        raise UsageError(f"{theirs.path} is not a results folder, such as results.db.runs.")
    for part in "studies", "plugins":
        for name in names_in(theirs.path / part):
            _copy(theirs.path / part, results.path / part, name)
    return Counter(_merge_run(theirs.run(i), results.run(i)) for i in theirs.run_ids())


def _copy(source: Path, target: Path, name: str) -> bool:
    wanted = not name.startswith(".") and not (target / name).exists()
    if wanted:
        publish(target / name, (source / name).read_bytes())
    return wanted


def _merge_run(theirs: RunFolder, ours: RunFolder) -> str:
    """Two trainings of one run differ by rounding, so their files are never mixed."""
    if not theirs.path.is_dir():
        return "skipped, being no run"
    lock = ours.try_lock()
    if lock is None:
        return "skipped, being in use here"
    try:
        if ours.training.exists():
            if (
                not theirs.training.exists()
                or theirs.training.read_bytes() != ours.training.read_bytes()
            ):
                return "trained here too, and ours kept"
        elif theirs.training.exists():
            for path in [*ours.path.glob("checkpoint-*"), *ours.path.glob("codes-*")]:
                path.unlink()  # of a training that did not finish here
        elif ours.checkpoint_steps():
            return "unfinished in both, and ours kept"
        names = [n for n in names_in(theirs.path) if n.endswith((".safetensors", ".npz"))]
        # Results last, so that an interrupted merge claims nothing that it has not copied.
        names += reversed(theirs.result_names())
        copied = [_copy(theirs.path, ours.path, name) for name in names]
        return "copied" if any(copied) else "already here"
    finally:
        lock.release()
