"""A data set's official files: recognising them, and downloading them."""

import gzip
import hashlib
import io
import os
import shutil
import zlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from disbench.datasets.cache import Progress
from disbench.datasets.errors import DataError

_TIMEOUT = 60
_CHUNK = 1 << 20


@dataclass(frozen=True)
class OfficialFile:
    """One file as its makers publish it.

    `location` is the address to which `name` is appended; None means a manual download. Any of
    the `hashes` ("md5:…" or "sha256:…") will do. With `any_packing` they are also compared with
    the unpacked bytes, which accepts a copy that was gzipped again or not at all.
    `replaced` says that the makers have since published another file, whose hash is not known.
    """

    name: str
    location: str | None
    hashes: tuple[str, ...]
    other_names: tuple[str, ...] = ()
    any_packing: bool = False
    replaced: bool = False

    def find(self, *folders: Path) -> Path | None:
        paths = (folder / name for folder in folders for name in (self.name, *self.other_names))
        return next((path for path in paths if path.is_file()), None)

    def url(self, data_set: str) -> str | None:
        """Where to download it. A mirror takes the place of the official address altogether."""
        if mirror := os.environ.get("DISBENCH_MIRROR"):
            return f"{mirror.rstrip('/')}/{data_set}/{self.name}"
        return None if self.location is None else self.location + self.name

    def may_be_replacement(self, path: Path) -> bool:
        """Only its name tells such a file from its siblings, which have the same layout."""
        return self.replaced and path.name == self.name and not _not_data(path)

    def fault(self, path: Path, progress: Progress) -> str | None:
        """Why `path` is not this file, or None if it is."""
        if (fault := _not_data(path)) or not self.hashes:
            return fault
        algorithms = sorted({known.partition(":")[0] for known in self.hashes})
        found = digests(path, algorithms, progress)
        if self.any_packing and not set(found) & set(self.hashes):
            try:
                found += digests(path, algorithms, progress, unpack=True)
            except (gzip.BadGzipFile, EOFError, zlib.error):
                return "it is cut off or damaged, so its hash is wrong"
        if set(found) & set(self.hashes):
            return None
        expected = self.hashes[0]
        actual = found[algorithms.index(expected.partition(":")[0])]
        return f"its hash is {actual}, and the official file's is {expected}"


def _not_data(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(1024)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is an HTML page (an error, login or quota page) and not the data"
    return None if start else "it is empty"


def open_unpacked(path: Path) -> io.BufferedIOBase:
    """Open a file that may or may not be gzipped."""
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path, "rb") if gzipped else path.open("rb")


def digests(
    path: Path, algorithms: list[str], progress: Progress, *, unpack: bool = False
) -> list[str]:
    """The file's hashes, each as "algorithm:hex", from one reading."""
    hashers = [hashlib.new(name, usedforsecurity=False) for name in algorithms]
    size = path.stat().st_size
    description = f"Checking {path.name}"
    with open_unpacked(path) if unpack else path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            for hasher in hashers:
                hasher.update(chunk)
            progress(description, min(file.tell(), size), size)
    return [f"{hasher.name}:{hasher.hexdigest()}" for hasher in hashers]


def offline() -> bool:
    return os.environ.get("DISBENCH_OFFLINE", "").lower() not in ("", "0", "false", "no")


def download(file: OfficialFile, url: str, folder: Path, progress: Progress) -> Path:
    """Fetch one file, with retries. It is kept whatever its hash, since ours may be stale."""
    import pooch
    from requests import RequestException

    # Wikimedia refuses the name that requests gives itself.
    headers = {"User-Agent": f"disbench/{version('disbench')} (disentanglement benchmark)"}
    pooch.get_logger().setLevel("WARNING")
    scratch = folder / f"{file.name}.download"
    shutil.rmtree(scratch, ignore_errors=True)  # left by a crash

    def attempt(url: str, target: str, _: object) -> None:
        bar = _Bar(f"Downloading {file.name}", progress)
        pooch.HTTPDownloader(bar, _CHUNK, timeout=_TIMEOUT, headers=headers)(url, target, None)

    source = pooch.Pooch(scratch, "", {file.name: None}, {file.name: url}, retry_if_failed=2)
    try:
        path = Path(source.fetch(file.name, downloader=attempt))
        if (fault := _not_data(path)) is None:
            return path.replace(folder / file.name)
    except RequestException as error:
        if (answer := error.response) is not None:
            fault = f"the server answered {answer.status_code} {answer.reason}"
        else:
            fault = f"no connection, or it was cut off ({type(error).__name__})"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    raise DataError(f"Could not download {url}: {fault}.")


class _Bar:
    """Passes pooch's calls to a tqdm-like bar on to a progress callback."""

    def __init__(self, description: str, progress: Progress) -> None:
        self._description, self._progress = description, progress
        self._done = 0
        self.total = 0  # Set by pooch once the server answers, if it gave a length.

    def update(self, count: int) -> None:
        self._done += count
        done = min(self._done, self.total) if self.total else self._done
        self._progress(self._description, done, self.total or 0)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        """Nothing to release."""
