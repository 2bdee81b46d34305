"""How many runs of one kind fit on a device, kept so that later jobs need not find it again."""

from contextlib import suppress

import torch

from disbench.base.errors import StorageError
from disbench.execution.jobs import Job
from disbench.spec import digest
from disbench.store.files import publish_json, read_json
from disbench.training.memory import free_bytes


class StackLimit:
    def __init__(self, job: Job, device: torch.device, device_name: str) -> None:
        self._device = device
        self._path = job.results.path / "stacks" / f"{digest([job.stack_key, device_name])}.json"
        self._shared = bool(job.stack_key)  # a job that an earlier version queued has no key
        self.found = 0
        """The most runs to try at once, after a shortage in this job."""

    def known(self) -> int:
        """An earlier job's limit, or 0. It lapses when more memory is free than was then."""
        earlier = read_json(self._path)
        if earlier and free_bytes(self._device) <= 1.1 * earlier["free_bytes"]:
            return earlier["runs"]
        return 0

    def remember(self) -> None:
        """Call this once the failed stack is gone: it also gives that stack's memory back."""
        free = free_bytes(self._device)
        if self.found and self._shared:
            with suppress(StorageError):
                publish_json(self._path, {"runs": self.found, "free_bytes": free}, durable=False)
