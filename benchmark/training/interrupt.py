"""Ending a long call that offers no way to stop it, as torch.compile does not."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    """No `Exception`, so that the interrupted code does not take it for a failure of its own."""


@contextmanager
def interruptible(stop: Callable[[], bool]) -> Iterator[None]:
    """Raise `Interrupted` in this thread, wherever it is, soon after `stop()` turns true."""
    thread, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            if stop():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Interrupted))
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()  # so that the exception cannot arrive after the block
