"""Local worker processes. Each has a pool of its own, so that its death takes no other with it."""

import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from disbench.execution.jobs import KEEP_FREED_MEMORY, THREAD_LIMITS, Job, Outcome

HANGUPS = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []  # a closed terminal; not on Windows

_stop = threading.Event()
# Threads that spin while they wait are dozens of times slower once other programs want the cores.
_PATIENT = {"OMP_WAIT_POLICY": "PASSIVE"}


def _no_terminal(*_: object, **__: object) -> None:
    raise RuntimeError("breakpoint() was called in a worker. To stop there, use bench run --debug")


def _start(parent: int, stop_file: Path) -> None:
    """Stop when asked, and die with the parent, whose next run would wait for our locks."""
    for number in signal.SIGINT, *HANGUPS:  # the parent decides what these mean
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: _stop.set())
    sys.breakpointhook = _no_terminal
    # loky replaces a worker that grows by 300 MB after its first job. One that scores first does,
    # as soon as it loads torch and the images.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def watch() -> None:
        # On Windows, os.getppid() goes on naming a parent that has died.
        while (living := psutil.Process().parent()) and living.pid == parent:
            if stop_file.exists():
                _stop.set()
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _work(job: Job, device: str | None) -> Outcome:
    if device is None:
        from disbench.execution.scoring import score_job

        return score_job(job, _stop.is_set)
    from disbench.execution.training import train_job

    return train_job(job, device, _stop.is_set)


class Worker:
    """One process, started when it is first needed. Without a `device` it only scores."""

    def __init__(
        self, device: str | None, threads: int, stop_file: Path, env: dict[str, str] | None = None
    ) -> None:
        self.device, self._stop_file = device, stop_file
        self._env = dict.fromkeys(THREAD_LIMITS, str(threads)) | (env or {})
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, job: Job, train: bool) -> Future[Outcome]:
        return self.call(_work, job, self.device if train else None)

    def call(self, *arguments: Any) -> Future:
        """A function, and its arguments."""
        if self._pool is not None:
            with suppress(BrokenProcessPool):  # it was killed while idle, and is replaced
                return self._pool.submit(*arguments)
            self.close()
        self._pool = ProcessPoolExecutor(
            max_workers=1,
            initializer=_start,
            initargs=(os.getpid(), self._stop_file),
            env=self._env | _PATIENT | KEEP_FREED_MEMORY,
        )
        return self._pool.submit(*arguments)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def cause_of_death(error: BaseException) -> str:
    found = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
    how = found[1] if found else type(error).__name__
    hint = ", which is how the system ends a process when memory runs out" if "KILL" in how else ""
    return f"its worker process died: {how}{hint}"
