"""The cache of an encoder's features."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from disbench.store.features import FeatureCache


def features(rows):
    return np.stack([rows, -rows], 1).astype(np.float32)


def counting(seen, fails_at=None):
    def compute(rows):
        for batch in np.split(rows, range(10, len(rows), 10)):
            if len(seen) == fails_at:
                raise KeyboardInterrupt
            seen.extend(batch)
            yield features(batch)

    return compute


def test_a_row_is_computed_once_even_across_an_interruption(tmp_path):
    seen, rows = [], np.random.default_rng(0).integers(3000, size=2500)
    with pytest.raises(KeyboardInterrupt):
        FeatureCache(tmp_path, 3000, 2).fill(rows[:2000], counting(seen, fails_at=50))
    (cache := FeatureCache(tmp_path, 3000, 2)).fill(rows, counting(seen))
    assert sorted(seen) == sorted(set(rows))
    np.testing.assert_array_equal(cache.read(rows), features(rows))


def test_two_workers_share_the_rows_between_them(tmp_path):
    rows, both_at_work = np.arange(2048), Barrier(2, timeout=60)

    def work(seen):
        def compute(some):
            both_at_work.wait()
            return counting(seen)(some)

        (cache := FeatureCache(tmp_path, 2048, 2)).fill(rows, compute)
        np.testing.assert_array_equal(cache.read(rows), features(rows))
        return len(seen)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [[], []])) == [1024, 1024]


def test_a_file_that_was_cut_short_is_made_again(tmp_path):
    rows = np.arange(40)
    FeatureCache(tmp_path, 40, 2).fill(rows, counting([]))
    (path,) = tmp_path.glob("*.npy")
    path.write_bytes(path.read_bytes()[:-9])
    (cache := FeatureCache(tmp_path, 40, 2)).fill(rows, counting([]))
    np.testing.assert_array_equal(cache.read(rows), features(rows))
