"""Ending a command between any two of its changes to files and databases."""

import os
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from disbench.store.database import Database

CHANGES = [(os, "replace"), (os, "unlink"), (os, "rmdir"), (Database, "writing")]


class Killed(BaseException):
    """No handler of ours catches it, as none would run after SIGKILL."""


@contextmanager
def killed_after(allowed, changes=CHANGES):
    """Once `allowed` changes are made, the next fails, and so does any in a `finally`."""
    made = count()

    def dying(change):
        def call(*arguments, **options):
            if allowed is not None and next(made) >= allowed:
                raise Killed
            return change(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for owner, name in changes:
            patch.setattr(owner, name, dying(getattr(owner, name)))
        yield
