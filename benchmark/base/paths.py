"""Paths as users type them."""

import hashlib
import os
import shutil
import tempfile
import weakref
from pathlib import Path


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` expanded. As in a shell, `~data` is a plain name unless there is such a user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for `~data`)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Scratch:
    """A temporary folder that goes when this object does. `TemporaryDirectory` warns of that."""

    def __init__(self, prefix: str) -> None:
        self.name = tempfile.mkdtemp(prefix=prefix)
        self.cleanup = weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)
