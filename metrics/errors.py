"""What can go wrong when scoring."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(ValueError):
    """Arrays, a file or settings that cannot be scored. The message names the cause."""


class NotApplicable(Exception):
    """Raised by a metric that has no score for a sample. The message is the reason."""


class MetricWarning(UserWarning):
    """A score is missing, or should be read with care."""


def listed(names: Sequence[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + rest


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    lowered = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    hint = f"; did you mean {lowered[close[0]]!r}?" if close else "."
    return InputError(f"unknown {kind} {name!r}{hint} Choose from: {listed(choices, 30) or 'none'}")
