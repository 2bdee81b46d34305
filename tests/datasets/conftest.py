import dataclasses
import io
import tarfile

import numpy as np
import pytest


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A data folder of the test's own, from which nothing can be downloaded."""
    home = tmp_path / "home"
    monkeypatch.setenv("DISBENCH_DATA", str(home))
    monkeypatch.setenv("DISBENCH_OFFLINE", "1")
    monkeypatch.delenv("DISBENCH_MIRROR", raising=False)
    return home


@pytest.fixture
def shrink(monkeypatch, empty_home):
    """Make a loader expect fewer rows, so that a small file can have the official layout."""

    def shrink(loader, sizes=None, **changes):
        official = loader.contents

        def contents(self):
            full = official(self)
            factors = dict(zip(full.factors, sizes or full.factor_sizes, strict=True))
            return dataclasses.replace(full, **{"factors": factors, "test_size": 2, **changes})

        monkeypatch.setattr(loader, "contents", contents)

    return shrink


@pytest.fixture
def write_tar():
    """Members are (name, bytes), or a TarInfo for a link."""

    def write(path, members):
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            for member in members:
                if isinstance(member, tarfile.TarInfo):
                    archive.addfile(member)
                    continue
                info = tarfile.TarInfo(member[0])
                info.size = len(member[1])
                archive.addfile(info, io.BytesIO(member[1]))

    return write


@pytest.fixture
def grid():
    """(images [60, 8, 6, 3] of 0 and 255, factors [60, 3]): a full grid in order."""
    factors = np.array(list(np.ndindex(3, 4, 5)))
    images = np.random.default_rng(0).integers(2, size=(60, 8, 6, 3), dtype=np.uint8) * 255
    return images, factors
