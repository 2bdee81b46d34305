"""Files that appear whole or not at all."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from disbench.base.errors import StorageError


def publish(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Write under a unique name, flush to the disk if `durable`, and rename."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


def publish_json(path: Path, value: Any, *, durable: bool = True) -> None:
    publish(path, json.dumps(value, allow_nan=False).encode(), durable=durable)


def read_json(path: Path) -> Any:
    """The value of a file that only says how things stand, or None if it is absent or torn."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def names_in(folder: Path | str) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 - several times faster than iterdir
    except (FileNotFoundError, NotADirectoryError):
        return []


def set_aside(path: Path) -> None:
    """Rename a damaged file, so that it is kept but no longer read."""
    path.replace(path.with_name(f"{path.name}.damaged"))
