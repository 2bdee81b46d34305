"""The one error for bad data and bad data settings."""

import difflib
from collections.abc import Iterable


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
