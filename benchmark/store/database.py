"""Opening the results database: refusing files that are not ours, and upgrading old ones."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from disbench.base.errors import StorageError, UsageError
from disbench.base.paths import Scratch, user_path
from disbench.store.folders import ResultsFolder
from disbench.store.schema import APPLICATION_ID, REVISION


class Database:
    """A results database and the folder beside it. `open_database` also ingests new results.

    It keeps SQLite's rollback journal, because WAL does not work on a network file system. One of
    an older schema is upgraded by the first write. Until then, readers get an upgraded copy.
    """

    private = False  # whether writes go to a copy, so that the run folders must stay as they are

    def __init__(self, path: str | os.PathLike[str], *, create: bool = False) -> None:
        self.path = self.readable = user_path(path)
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder. Name a database file, such as results.db.")
        self.folder = ResultsFolder.beside(self.path)
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
        if self.path.exists() and self.path.stat().st_size:
            self._refuse_foreign()
        elif not create and not self.folder.path.is_dir():
            raise UsageError(
                f"there is no results database at {self.path}. "
                "Run a study first (bench run STUDY), or name another with --db."
            )
        else:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch()  # SQLite would keep the group from writing, whatever the umask
            except OSError as error:
                raise UsageError(f"cannot create {self.path}: {error.strerror}") from None
        self.revision = self._revision()
        if self.revision is None:
            self.upgrade()
        elif self.revision != REVISION:
            self._work_on_copy()

    def _work_on_copy(self) -> None:
        self._scratch = Scratch(prefix="disbench-")
        copy = Path(self._scratch.name, "upgraded.db")
        with closing(self._connect()) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        self.readable = copy
        if self.revision != REVISION:
            self._migrate()

    def _connect(self) -> sqlite3.Connection:
        # The driver's own transactions start too late to protect a read that precedes a write.
        connection = sqlite3.connect(self.readable, timeout=60, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
        except DBAPIError as error:
            if type(error.orig) is sqlite3.DatabaseError:
                raise DamagedDatabase(
                    f"{self.path} is damaged ({error.orig}). `bench rebuild` makes it again from "
                    "the run folders."
                ) from error
            if isinstance(error.orig, sqlite3.OperationalError):
                raise StorageError(f"cannot use {self.path}: {error.orig}") from error
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view. Writers wait for it to end, so keep it short."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self.revision != REVISION:
            self.upgrade()
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def _refuse_foreign(self) -> None:
        """Judge by the header, since SQLite may write to a file that it opens."""
        try:
            with self.path.open("rb") as file:
                header = file.read(72)
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None
        if (header[:16], header[68:]) != (b"SQLite format 3\0", APPLICATION_ID.to_bytes(4)):
            raise UsageError(
                f"{self.path} is not a disbench database, and was left as it is. "
                "Name another file with --db."
            )

    def _revision(self) -> str | None:
        with self.reading() as connection:
            query = "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"
            if not connection.exec_driver_sql(query).first():
                return None
            revision = connection.exec_driver_sql(
                "SELECT version_num FROM alembic_version"
            ).scalar()
        if not (str(revision).isdigit() and int(str(revision)) <= int(REVISION)):
            raise UsageError(
                f"{self.path} comes from a newer disbench (schema {revision}; this one knows "
                f"{REVISION}), and was left as it is. Upgrade disbench to open it."
            )
        return revision

    def upgrade(self) -> None:
        """Bring the file to the current schema, or create it."""
        before, self.readable = self.readable, self.path
        try:
            self._migrate()
        except StorageError:
            self.readable = before  # one that cannot be written can still be read
            raise
        self.revision = REVISION

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        scripts = Path(__file__).parent / "migrations"
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        with self._transaction("BEGIN IMMEDIATE") as connection:
            connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


class DamagedDatabase(UsageError):
    """The file is one of ours, but SQLite cannot read it."""
