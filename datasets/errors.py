"""The one error for bad data and bad data settings."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from disbench.base.errors import UsageError


class DataError(UsageError):
    """Bad input. `setting` names the field at fault, where there is one."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


@contextmanager
def reading(what: object, fix: str) -> Iterator[None]:
    """Turn whatever a file format's library raises on a bad file into a DataError."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except UsageError as error:
        raise DataError(str(error), "path") from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # The fault of the cache that is being written, and not of this file.
        if isinstance(error, PermissionError | FileNotFoundError):
            raise DataError(f"Cannot read {error.filename or what}: {error.strerror}.") from error
        raise DataError(f"Cannot read {what} ({type(error).__name__}: {error}). {fix}") from error
