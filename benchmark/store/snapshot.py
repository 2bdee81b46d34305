"""A private copy of the database, for a reader that must write nothing and stay up to date."""

import os
from pathlib import Path
from typing import Self

from sqlalchemy import func, select

from disbench.base.errors import UsageError
from disbench.base.paths import user_path
from disbench.store import schema
from disbench.store.database import Database
from disbench.store.ingest import ingest
from disbench.store.schema import REVISION


def _stamp(path: Path) -> tuple[int, int]:
    if not path.is_file():
        raise UsageError(
            f"there is no results database at {path}. "
            "Run a study first (bench run STUDY), or name another with --db."
        )
    status = path.stat()
    return status.st_size, status.st_size and status.st_mtime_ns


class Snapshot(Database):
    """Upgrades and new result files go into the copy. It reads the run folders themselves."""

    private = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._stamp = _stamp(user_path(path))
        super().__init__(path)
        self.upgrade()
        ingest(self)

    def upgrade(self) -> None:
        if self.readable == self.path:
            self._work_on_copy()
        self.revision = REVISION

    def refreshed(self) -> Self:
        if _stamp(self.path) != self._stamp:
            return type(self)(self.path)
        ingest(self)
        return self

    def version(self) -> tuple[int, ...]:
        """Changes whenever what it holds does."""
        with self.reading() as connection:
            files = connection.scalar(select(func.count()).select_from(schema.files))
        return *self._stamp, files or 0
