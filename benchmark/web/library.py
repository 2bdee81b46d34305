"""Where the page's answers come from. Slow ones come from two processes, which start on demand.

So the table never waits for a picture, and a model that crashes takes only its picture with it.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from joblib.externals.loky.process_executor import ShutdownExecutorError

from disbench.api.reader import Reader
from disbench.base.errors import UsageError
from disbench.launch.workers import Worker, cause_of_death
from disbench.reports.document import Tabular
from disbench.reports.plots.style import render

_OFFLINE = {"DISBENCH_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
_STOPPED = "The server has stopped."
_reader = cache(Reader)

Asked = tuple[tuple[str, ...], str, str]
"""The runs, the split and the factor to move along."""


def _answer(db: Path, question: Callable[..., Any], *arguments: Any) -> Any:
    return question(_reader(db), *arguments)


class Library:
    def __init__(self, db: Path) -> None:
        self.db, self.reader, self._closed = db, Reader(db), False
        self.reader.runs()
        self._scratch, self._lock = TemporaryDirectory(prefix="disbench-"), threading.Lock()
        never, env = Path(self._scratch.name, "stop"), _OFFLINE | {"TMPDIR": self._scratch.name}
        self._watcher, self._painter = (Worker(None, 1, never, env) for _ in range(2))

    def status(self) -> tuple[tuple[int, ...], pd.DataFrame]:
        """The version of the results, and the table of `disbench.status`."""
        return self._ask(self._watcher, _status)

    def draw(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """`question` is one of the functions below, and `arguments` follow its `reader`."""
        return self._ask(self._painter, question, *arguments)

    def _ask(self, worker: Worker, question: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if self._closed:
                raise UsageError(_STOPPED)
            future = worker.call(_answer, self.db, question, *arguments)
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise UsageError(cause_of_death(error)) from error
        except ShutdownExecutorError as error:
            raise UsageError(_STOPPED) from error

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._watcher.close()
        self._painter.close()
        self._scratch.cleanup()


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collects them, in place of printing them."""
    said: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        said.append(record.getMessage())
        return False

    logging.getLogger("disbench").addFilter(keep)
    try:
        yield said
    finally:
        logging.getLogger("disbench").removeFilter(keep)


def _status(reader: Reader) -> tuple[tuple[int, ...], pd.DataFrame]:
    with _warnings():  # it is asked for every few seconds, and the server has said them once
        frame = reader.status()
    return reader.version, frame.drop(columns=["dataset_params", "regime_params", "params"])


def contents(reader: Reader, asked: Asked) -> tuple[list[str], list[Tabular], dict[str, str]]:
    """The notes and tables that go with the pictures, and their captions by file name."""
    reader.refresh()
    with _warnings() as said:
        pictures, captions = (document := reader.pictures(*asked)).analyses[-1], {}
    pictures.notes += said  # such as that a plugin computes other numbers now
    for plot in pictures.plots:
        captions[f"{plot.name}.png"] = plot.caption
        if f"{plot.name}.gif" in document.animations:
            captions[f"{plot.name}.gif"] = "The same, animated."
    captions.pop("curves.png", None)  # the page has its own
    return pictures.notes, pictures.tables, captions


def picture(reader: Reader, asked: Asked, name: str) -> bytes:
    document = reader.pictures(*asked)
    for plot in document.analyses[-1].plots:
        if name == f"{plot.name}.png":
            return render(plot, "png")[0]
    if name not in document.animations:
        raise UsageError(f"there is no picture '{name}'")
    return document.animations[name]


def sliders(reader: Reader, run_id: str, split: str, image: int) -> list[dict[str, Any]]:
    reader.refresh()
    return [slider._asdict() for slider in reader.sliders(run_id, split).describe(image)]


def original(reader: Reader, run_id: str, split: str, image: int) -> bytes:
    return reader.sliders(run_id, split).original(image)


def decoded(reader: Reader, run_id: str, split: str, image: int, moved: dict[int, int]) -> bytes:
    return reader.sliders(run_id, split).decoded(image, moved)
