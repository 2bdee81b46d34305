"""The local launcher: a worker for each GPU, and a bounded pool of CPU workers."""

import signal
import tempfile
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from pathlib import Path

from disbench.execution.jobs import Job, Outcome
from disbench.launch.progress import Meter
from disbench.launch.workers import HANGUPS, Worker, cause_of_death
from disbench.store.database import Database
from disbench.store.ingest import ingest


@contextmanager
def _on_interrupt(handler: Callable[[int], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    hangups = [n for n in HANGUPS if signal.getsignal(n) != signal.SIG_IGN]  # else under nohup
    numbers = (signal.SIGINT, signal.SIGTERM, *hangups)
    before = [signal.signal(number, lambda number, _: handler(number)) for number in numbers]
    try:
        yield
    finally:
        for number, earlier in zip(numbers, before, strict=True):
            signal.signal(number, earlier)


class LocalLauncher:
    """Scores each run on a CPU worker as soon as its stack has trained."""

    def __init__(
        self, database: Database, meter: Meter, gpus: list[str], cpus: int, threads: int
    ) -> None:
        self._database, self._meter = database, meter
        self._stop_file = Path(tempfile.gettempdir()) / f"disbench-stop-{uuid.uuid4().hex}"
        devices = [*gpus, *(None if gpus else "cpu" for _ in range(cpus))]
        self._workers = [Worker(device, threads, self._stop_file) for device in devices]
        self._queues: dict[bool, deque[Job]] = {True: deque(), False: deque()}  # by "trains"
        self._running: dict[Future[Outcome], tuple[Worker, Job, bool]] = {}
        self._held: list[tuple[Job, bool]] = []  # by another process
        self._interrupts = 0
        self.failed: dict[str, str] = {}

    def run(self, training: list[Job], scoring: list[Job]) -> None:
        """Raises KeyboardInterrupt after Ctrl-C, SIGTERM or SIGHUP, once the workers have saved."""
        self._queues[True] += training
        self._queues[False] += scoring
        with _on_interrupt(self._interrupt):
            try:
                while self._interrupts < 2 and self._turn():
                    pass
            finally:
                self._close()
        if self._interrupts:
            raise KeyboardInterrupt

    def _interrupt(self, number: int) -> None:
        # A closed terminal can send two hangups, and neither means "stop at once".
        self._interrupts = max(self._interrupts, 1) if number in HANGUPS else self._interrupts + 1
        self._stop_file.touch()

    def _close(self) -> None:
        """The workers save first, also after an error here, such as printing to a closed pipe."""
        self._stop_file.touch()
        while self._interrupts < 2 and wait(self._running, timeout=0.5).not_done:
            pass
        for worker in self._workers:
            worker.close()
        self._stop_file.unlink(missing_ok=True)

    def _turn(self) -> bool:
        """Start what can start, and wait a moment for something to end. False when all has."""
        if self._interrupts:
            self._meter.say("Stopping: saving checkpoints. Ctrl-C again stops at once.")
        else:
            self._dispatch()
        if not self._running:
            return False
        done, _ = wait(self._running, timeout=0.5, return_when=FIRST_COMPLETED)
        for future in done:
            self._collect(future)
        if self._held and not any(self._queues.values()):
            self._meter.say("Waiting for runs that another process is working on.")
            time.sleep(1)
            for job, trains in self._held:
                self._queues[trains].append(job)
            self._held.clear()
        self._meter.update(i for _, job, _ in self._running.values() for i in job.run_ids)
        return True

    def _dispatch(self) -> None:
        busy = [worker for worker, _, _ in self._running.values()]
        for worker in self._workers:
            # A CPU worker scores first, so that results come in while the study runs.
            kinds = {None: [False], "cpu": [False, True]}.get(worker.device, [True])
            trains = next((kind for kind in kinds if self._queues[kind]), None)
            if worker not in busy and trains is not None:
                job = self._queues[trains].popleft()
                self._running[worker.submit(job, trains)] = worker, job, trains

    def _collect(self, future: Future[Outcome]) -> None:
        worker, job, trained = self._running.pop(future)
        error = future.exception()
        outcome = Outcome(stopped=True) if error else future.result()
        if outcome.stopped and not self._interrupts:
            cause = cause_of_death(error) if error else "its worker process was told to stop"
            for work in job.work:
                outcome.failed.setdefault(work.run.id, cause)
                job.folder(work.run).log(cause)
                job.folder(work.run).report_failure(cause)
        if outcome.stopped or (outcome.failed and worker.device not in (None, "cpu")):
            worker.close()  # after an error on a GPU, the process cannot use it again
        for note in outcome.notes:
            self._meter.say(f"Note: {note}")
        self.failed = outcome.failed | self.failed
        if outcome.busy:
            self._held.append((job.only(outcome.busy), trained))
        ours = [run_id for run_id in job.run_ids if run_id not in outcome.busy]
        if trained:
            self._queues[False] += [job.only([run_id]) for run_id in ours]
        else:
            self._meter.end(ours)
            ingest(self._database, ours)
