"""What the built-in sets share: official files become one cached array, once."""

import logging
import shlex
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from disbench.base.errors import unknown
from disbench.base.paths import user_path
from disbench.base.text import known_name
from disbench.datasets.cache import (
    Progress,
    build_once,
    data_home,
    read_array,
    silent,
    write_images,
)
from disbench.datasets.dataset import Dataset, DatasetInfo, Reader
from disbench.datasets.errors import DataError, reading
from disbench.datasets.factors import grid_factors
from disbench.datasets.files import OfficialFile, digests, download, offline
from disbench.datasets.spec import DatasetSpec

_UNVERIFIED = "unverified.txt"


class BuiltinData(DatasetSpec):
    """A loader states its `contents` and `files`, and how to `_convert` them."""

    factors: tuple[str, ...] | None = Field(
        default=None,
        min_length=1,
        description="The factors to label the images with. By default all of them.",
        exclude_if=lambda factors: factors is None,
    )

    recipe: ClassVar[int] = 1  # Raise it whenever a loader's images, factors or rows change.
    manual_source: ClassVar[str] = ""  # Where to get the files that have no address.

    @abstractmethod
    def files(self) -> tuple[OfficialFile, ...]:
        """The files that `_convert` is given, in that order."""

    @abstractmethod
    def _convert(self, paths: list[Path], folder: Path, progress: Progress) -> None:
        """Write the cache into `folder`."""

    def info(self) -> DatasetInfo:
        info, kept = super().info(), self._kept()
        names = tuple(info.factor_names[k] for k in kept)
        return replace(
            info,
            factor_names=names,
            factor_sizes=tuple(info.factor_sizes[k] for k in kept),
            categorical=tuple(new for new, old in enumerate(kept) if old in info.categorical),
            default_pair=info.default_pair if set(info.default_pair or ()) <= set(names) else None,
        )

    def params(self) -> dict[str, Any]:
        """The spelling and order of `factors` do not count, and naming all is the default."""
        params, names = super().params(), self.info().factor_names
        params.pop("factors", None)
        some = len(names) < len(self.contents().factors)
        return params | {"factors": [*names]} if some else params

    def load(self) -> Dataset:
        info = self.info()
        self.prepare()
        factors, read = self._open()
        return Dataset(info, factors[:, self._kept()] if self.factors else factors, read)

    def factor_indices(self) -> np.ndarray:
        if self.contents().rows is not None:
            return super().factor_indices()
        return self._factors()[:, self._kept()]

    def _kept(self) -> list[int]:
        """The positions of the chosen factors, in the set's own order."""
        known = list(self.contents().factors)
        chosen = [known_name(name, known) for name in self.factors or known]
        if strays := [name for name in chosen if name not in known]:
            raise DataError(unknown("factor", strays[0], known), "factors")
        return [k for k, name in enumerate(known) if name in chosen]

    def cache(self) -> Path:
        """The folder that holds the converted set. The official files go beside it."""
        return data_home() / self.contents().name / f"converted-v{self.recipe}"

    def status(self) -> str:
        """What `prepare` has left to do, in words."""
        if self.cache().exists():
            return "ready"
        missing = [file for file in self.files() if not self._find(file)]
        if not missing:
            return "converts on first use" if self.files() else "renders on first use"
        if all(file.url(self.cache().parent.name) for file in missing):
            return "downloads on first use"
        return f"needs its files: {self._import_command()}"

    def fingerprint(self) -> str:
        unverified = self.cache() / _UNVERIFIED
        suffix = f"+{unverified.read_text()}" if unverified.exists() else ""
        return f"{self.contents().name}/{self.cache().name}{suffix}"

    def prepare(self, progress: Progress | None = None) -> None:
        self.info()  # Settings that cannot work are refused before a long download.
        report = progress or silent
        build_once(
            self.cache(), lambda folder: self._build(self._obtain(report), folder, report, True)
        )

    def import_files(
        self, path: Path, progress: Progress | None = None, *, check_hashes: bool = True
    ) -> None:
        """Convert the official files at `path`, which is one of them or their folder.

        They are neither copied nor changed. Without `check_hashes`, files that differ from the
        official ones are accepted, and their own hashes become part of the fingerprint.
        """
        paths, report = self._locate(user_path(path)), progress or silent
        build_once(
            self.cache(), lambda to: self._build(paths, to, report, check_hashes), replace=True
        )

    def _open(self) -> tuple[np.ndarray, Reader]:
        return self._factors(), read_array(self.cache(), "images").__getitem__

    def _factors(self) -> np.ndarray:
        contents = self.contents()
        if contents.rows is None:
            return grid_factors(contents.factor_sizes)
        return np.array(read_array(self.cache(), "factors"), np.int64)

    def _write(self, folder: Path, blocks: Iterable[np.ndarray], progress: Progress) -> None:
        contents = self.contents()
        shape = (len(contents), *contents.image_shape)
        write_images(folder, blocks, shape, f"Converting {contents.name}", progress)

    def _write_factors(self, folder: Path, factors: np.ndarray) -> None:
        """For the sets that are not a full grid."""
        contents = self.contents()
        fits = factors.shape == (len(contents), len(contents.factors))
        if not fits or factors.min() < 0 or np.any(factors >= contents.factor_sizes):
            raise DataError(f"The labels do not have the number and range of {contents.name}'s.")
        np.save(folder / "factors.npy", factors.astype(np.int16))

    def _build(self, paths: list[Path], folder: Path, progress: Progress, check: bool) -> None:
        unverified = []
        for file, path in zip(self.files(), paths, strict=True):
            with reading(path, "Check its permissions."):
                fault = file.fault(path, progress)
            if fault and check and file.may_be_replacement(path):
                logging.getLogger(__name__).warning(
                    f"{path} cannot be verified: its makers replaced the file whose hash is known. "
                    "Its layout is checked, and its own hash becomes part of its runs' ids."
                )
            elif fault and check:
                raise DataError(
                    f"{path} is not the official {file.name}: {fault}. It was kept. Delete or "
                    f"replace it, or, if you trust it, run: {self._accept_command(path)}\n"
                    f"{self._manual_route()}"
                )
            if fault:
                unverified.append(digests(path, ["sha256"], progress)[0][7:23])
        if unverified:
            (folder / _UNVERIFIED).write_text("-".join(unverified))
        files = ", ".join(map(str, paths))
        fix = f"That is not the official layout of {self.contents().name}, or it is damaged."
        with reading(files, fix):
            self._convert(paths, folder, progress)

    def _obtain(self, progress: Progress) -> list[Path]:
        """The official files: from the data folder, or else downloaded into it."""
        home = self.cache().parent
        paths = []
        for file in self.files():
            path, url = self._find(file), file.url(home.name)
            if not path and url and not offline():
                try:
                    path = download(file, url, home, progress)
                except DataError as error:
                    raise DataError(f"{error}\n{self._manual_route()}") from None
            if not path:
                why = "DISBENCH_OFFLINE is set" if url else "it cannot be downloaded automatically"
                raise DataError(
                    f"{home / file.name} is missing, and {why}.\n{self._manual_route()}"
                )
            paths.append(path)
        return paths

    def _find(self, file: OfficialFile) -> Path | None:
        # Two folders for coloured MNIST, which shares MNIST's cache.
        return file.find(data_home() / self.contents().name, self.cache().parent)

    def _locate(self, path: Path) -> list[Path]:
        files = self.files()
        if not files:
            raise DataError(f"With these settings, {self.contents().name} needs no files.")
        if not path.exists():
            raise DataError(f"{path} does not exist. Give the downloaded file, or its folder.")
        if path.is_file() and len(files) == 1:
            return [path]
        folder = path if path.is_dir() else path.parent
        found = {file.name: file.find(folder) for file in files}
        if missing := [name for name, where in found.items() if where is None]:
            raise DataError(f"{folder} lacks {', '.join(missing)}.\n{self._manual_route()}")
        return [where for where in found.values() if where]

    def _accept_command(self, path: Path) -> str:
        given = self.model_dump(exclude_defaults=True, exclude={*BuiltinData.model_fields})
        words = ["bench", "data", "import", self.contents().name, str(path), "--skip-hash"]
        return shlex.join(words + [f"--set={key}={value}" for key, value in given.items()])

    def _manual_route(self) -> str:
        sources = "".join(
            f"\n  {file.location}{file.name}"
            if file.location
            else f"\n  {file.name}, from {self.manual_source}"
            for file in self.files()
        )
        return (
            f"To get the data by hand, on any machine, download{sources}\n"
            f"Then put the files in {self.cache().parent}, or run: {self._import_command()}"
        )

    def _import_command(self) -> str:
        return f"bench data import {self.contents().name} PATH"
