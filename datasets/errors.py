"""The one error for bad data and bad data settings."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """Bad input. `setting` names the field at fault, where there is one."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest name, then all of them."""
    names = list(known)
    if not names:
        return "There are none."
    lowered = {name.lower(): name for name in names}
    close = difflib.get_close_matches(word.lower(), lowered, n=1)
    guess = f"Did you mean '{lowered[close[0]]}'? " if close else ""
    return f"{guess}Choose from: {', '.join(names)}."


@contextmanager
def reading(what: object, fix: str) -> Iterator[None]:
    """Turn whatever a file format's library raises on a bad file into a DataError."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # The fault of the cache that is being written, and not of this file.
        raise DataError(f"Cannot read {what} ({type(error).__name__}: {error}). {fix}") from error
