"""Errors that the command prints as a message, without a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable, Sequence


class UsageError(ValueError):
    """The base of all errors for bad input, such as a wrong study, option, file or database.

    The `bench` command prints its message, and exits with status 2.
    """


class StorageError(OSError):
    """Results could not be written or read, as on a full disk. Exit status 1."""


def nearest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    lowered = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower(), lowered, n=1)
    return f"Did you mean '{lowered[close[0]]}'? " if close else ""


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest one, then all of them."""
    names = list(known)
    return (
        f"{nearest(word, names)}Choose from: {listed(names, 40)}." if names else "There are none."
    )


def unknown(kind: str, word: object, known: Iterable[str]) -> str:
    """The whole message about an unknown name."""
    return f"unknown {kind} '{word}'. {suggest(word, known)}"


def listed(items: Sequence[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def first_line(error: BaseException) -> str:
    text = str(error).strip().split("\n")[0][:400]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def not_utf8(error: UnicodeEncodeError) -> str:
    """Python holds a byte of a name that is not UTF-8 as a character that cannot be stored."""
    near = error.object[max(0, error.start - 40) : error.end + 20]
    return f"a name is not valid UTF-8, so it cannot be stored: {near!r}. Rename it."


def need_extra(module: str, extra: str, user: str) -> None:
    """Refuse `user` unless the optional `module` is installed."""
    if importlib.util.find_spec(module) is None:
        raise UsageError(f"{user} needs {module}. Install it with: pip install 'disbench[{extra}]'")
