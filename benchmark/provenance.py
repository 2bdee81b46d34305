"""Which code and machine made a result."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = ("disbench", "torch", "triton", "numpy", "scipy", "scikit-learn")


def git_commit(folder: Path) -> str | None:
    """The commit of the repository that holds `folder`, with `-dirty` after uncommitted edits."""
    command = [
        "git",
        "-C",
        str(folder),
        "describe",
        "--always",
        "--dirty",
        "--abbrev=40",
        "--exclude=*",
    ]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None


def _own_commit() -> str | None:
    """Known for an install from a git URL, and for an editable one."""
    origin = json.loads(metadata.distribution("disbench").read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        return git_commit(Path(__file__).resolve().parent)
    return origin.get("vcs_info", {}).get("commit_id")


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    with suppress(metadata.PackageNotFoundError):
        if commit := _own_commit():
            found["disbench_commit"] = commit
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
