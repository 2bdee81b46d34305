"""Local worker processes."""

import os
import time

from disbench.launch.workers import Worker


def test_a_worker_that_grows_after_its_first_job_stays(tmp_path):
    def grow():
        os.held = b"x" * 400_000_000
        time.sleep(1.1)  # loky looks at its memory once a second at most

    worker = Worker(None, 1, tmp_path / "stop")
    try:
        first = worker.call(os.getpid).result()
        worker.call(grow).result()
        assert worker.call(os.getpid).result() == first
    finally:
        worker.close()
