"""Locks between processes, which end with their holder however it dies."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)  # 524: Linux's own ENOTSUPP
_warned: set[int] = set()  # by file system


def acquire(path: Path, timeout: float = -1) -> BaseFileLock:
    """The lock, held; `filelock.Timeout` if another process keeps it for longer than `timeout`.

    Where the file system has no locks, this warns, and returns a lock that is not held. A marker
    file would outlive a job that is killed on another node, and block its work for good.
    """
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        if (device := path.parent.stat().st_dev) not in _warned:
            _warned.add(device)
            logging.getLogger("disbench").warning(
                "%s is on a file system without flock, so nothing keeps two processes from doing "
                "the same work there. Use one `bench run` at a time, or another file system.",
                path.parent,
            )
    return lock


@contextmanager
def locked(path: Path, timeout: float = -1) -> Iterator[bool]:
    """Wait for the lock, as `acquire` does. Gives False where the file system has no locks."""
    lock = acquire(path, timeout)
    try:
        yield lock.is_locked
    finally:
        lock.release()
