"""Where programs written against release 1 find the errors that they catch."""

from disbench.base.errors import StorageError, UsageError

__all__ = ["StorageError", "UsageError"]
