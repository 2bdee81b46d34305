"""What can go wrong when scoring."""

from disbench.base.errors import UsageError


class InputError(UsageError):
    """Arrays, a file or settings that cannot be scored. The message names the cause."""


class NotApplicable(Exception):
    """Raised by a metric that has no score for a sample. The message is the reason."""


class MetricWarning(UserWarning):
    """A score is missing, or should be read with care."""
