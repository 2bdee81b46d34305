import subprocess
import sys

import numpy as np
import pytest

from disbench.datasets import DataError
from disbench.datasets.cache import build_once, read_array

BUILDER = """
import os, sys, time
from pathlib import Path
from disbench.datasets.cache import build_once

root = Path(sys.argv[1])

def build(folder):
    (root / f"built-by-{os.getpid()}").touch()
    (folder / "first").touch()
    if sys.argv[2] == "crash":
        os._exit(1)
    time.sleep(0.5)
    (folder / "second").touch()

print("waiting", flush=True)
sys.stdin.read()
build_once(root / "cache", build)
assert (root / "cache" / "second").exists()
"""


def run_builders(root, count, how):
    command = [sys.executable, "-c", BUILDER, root, how]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    builders = [subprocess.Popen(command, **pipes) for _ in range(count)]
    for builder in builders:
        builder.stdout.readline()
    for builder in builders:
        builder.stdin.close()
        builder.stdout.close()
    return [builder.wait() for builder in builders]


def test_concurrent_first_use_builds_once_and_shows_nothing_half_made(tmp_path):
    assert run_builders(tmp_path, 3, "finish") == [0, 0, 0]
    assert len(list(tmp_path.glob("built-by-*"))) == 1


def test_a_killed_build_leaves_no_cache_and_is_cleared_away(tmp_path):
    assert run_builders(tmp_path, 1, "crash") == [1]
    assert not (tmp_path / "cache").exists()
    build_once(tmp_path / "cache", lambda folder: None)
    assert [path.name for path in tmp_path.glob("cache*")] == ["cache"]


def test_a_failed_replacement_keeps_the_old_cache(tmp_path):
    def fill_the_disk(folder):
        raise OSError(28, "No space left on device")

    build_once(tmp_path / "cache", lambda folder: (folder / "old").touch())
    with pytest.raises(DataError, match=r"No space left.*DISBENCH_DATA"):
        build_once(tmp_path / "cache", fill_the_disk, replace=True)
    assert list(tmp_path.glob("cache*/*")) == [tmp_path / "cache" / "old"]


def test_a_cut_off_cache_is_reported(tmp_path):
    np.save(tmp_path / "images.npy", np.zeros(1000))
    (tmp_path / "images.npy").write_bytes((tmp_path / "images.npy").read_bytes()[:500])
    with pytest.raises(DataError, match=r"damaged.*Delete that folder"):
        read_array(tmp_path, "images")
