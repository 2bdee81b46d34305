"""Making the database again from the run folders, and taking in another machine's."""

import hashlib
import os
import shutil
import time
import uuid
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

from disbench.base.errors import UsageError
from disbench.store import edits
from disbench.store.copying import copy_rows
from disbench.store.database import DamagedDatabase, Database
from disbench.store.files import names_in, publish
from disbench.store.folders import ResultsFolder, RunFolder
from disbench.store.ingest import ingest, open_database

_TRAINED_TWICE = "trained here too, and ours kept"
_CONTENTS = """
SELECT 'training', run_id, finished_at, host, seconds FROM trainings
UNION ALL SELECT 'scores', run_id, step, split, estimator_id
    FROM evaluations JOIN scores USING (evaluation_id) WHERE value NOT NULL
UNION ALL SELECT 'study', NULL, name, file, NULL FROM studies
"""


def rebuild(path: Path) -> Path | None:
    """Make a new database of the old one's rows and the result files. Returns the old one."""
    existed = path.exists()
    with suppress(DamagedDatabase):
        edits.finish(Database(path))  # which refuses a file that is not ours
    results, target = ResultsFolder.beside(path), path.resolve()
    if not results.path.is_dir():
        raise UsageError(f"there are no run folders at {results.path} to rebuild {path} from.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    backup = path.with_name(f"{path.name}.before-{time.time_ns()}")
    try:
        fresh = Database(scratch, create=True)
        with suppress(DamagedDatabase):
            copy_rows(fresh, path)
        fresh.folder = results
        ingest(fresh)
        if existed:
            shutil.copy2(path, backup)
            shutil.copymode(path, scratch)
            with suppress(OSError, AttributeError):  # not one of its group, or Windows
                os.chown(scratch, -1, path.stat().st_gid)
        # Left behind, a journal of the old file would be played into the new one.
        with suppress(FileNotFoundError):
            Path(f"{target}-journal").replace(f"{backup}-journal")
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
    return backup if existed else None


def merge(source: Path, path: Path) -> Counter[str]:
    """Take in a results folder, a database or both. Counts runs by what befell them."""
    ours = ResultsFolder.beside(path)
    theirs = ResultsFolder(source) if source.is_dir() else ResultsFolder.beside(source)
    has_folder = any((theirs.path / part).is_dir() for part in ("runs", "merged"))
    if not (has_folder or source.is_file()):
        raise UsageError(f"{source} is neither a database nor a folder such as results.db.runs.")
    _contents(path)  # refuses a foreign file before anything is copied beside it
    offered = _contents(source, ours=False) if source.is_file() else set()
    for name in names_in(theirs.code.path):
        _copy(theirs.code.path, ours.code.path, name)
    for name in names_in(theirs.path / "choices"):
        _copy(theirs.path / "choices", ours.path / "choices", name)
    for name in theirs.study_files() + theirs.merged_files():
        _keep(ours.path / name, (theirs.path / name).read_bytes())
    fates = {i: _merge_run(theirs.run(i), ours.run(i)) for i in theirs.run_ids()}
    held = _contents(path)
    trained, lacking = {row[1] for row in held if row[0] == "training"}, offered - held
    unlike = trained & {row[1] for row in lacking if row[0] == "training"}
    alone = {row[1]: "already here" for row in offered if row[1]}
    alone |= {row[1]: "copied without files" for row in lacking if row[1]}
    if lacking:  # the copy lets a rebuild find these results again
        with Database(source).reading() as connection:
            content = connection.connection.serialize()
        _keep(ours.path / "merged" / f"{hashlib.sha256(content).hexdigest()[:16]}.db", content)
        _contents(path)
    return Counter((alone | dict.fromkeys(unlike, _TRAINED_TWICE) | fates).values())


def _contents(path: Path, *, ours: bool = True) -> set[tuple]:
    """What a database holds. Ours takes in new files first, and may be damaged: a rebuild helps."""
    with suppress(DamagedDatabase) if ours else nullcontext():
        database = open_database(path, create=True) if ours else Database(path)
        with database.reading() as connection:
            return set(map(tuple, connection.exec_driver_sql(_CONTENTS)))
    return set()


def _keep(path: Path, content: bytes) -> None:
    """Where one side has edited its copy of a file, both stay. Ours sorts later, and so counts."""
    while path.exists():
        if path.read_bytes() == content:
            return
        path = path.with_stem(f"{path.stem}-")
    publish(path, content)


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
                return _TRAINED_TWICE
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
