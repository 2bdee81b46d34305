"""Writing a stack's checkpoints while its GPU goes on training."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import torch

_THREADS = 4  # each holds one run's checkpoint in the host's memory, twice


class Writer:
    """Works through one stack's runs at a time."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pending: list[Future[None]] = []

    def start(self, write: Callable[[int], None], runs: Iterable[int]) -> None:
        """Call `write(run)` in the background. It must read only tensors that no longer change."""
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)  # the threads' streams do not wait for this one
        threads = ThreadPoolExecutor(_THREADS, initializer=self._leave_training_stream)
        self._pending += [threads.submit(write, run) for run in runs]
        threads.shutdown(wait=False)

    def _leave_training_stream(self) -> None:
        """There, each copy to the host would wait for all the steps in the queue."""
        if self._device.type == "cuda":
            torch.cuda.set_device(self._device)
            torch.cuda.set_stream(torch.cuda.Stream(self._device))

    def wait(self) -> None:
        """Until all is written. Then raise the first error, if there was one."""
        pending, self._pending = self._pending, []
        errors = [error for future in pending if (error := future.exception())]
        if errors:
            raise errors[0]
