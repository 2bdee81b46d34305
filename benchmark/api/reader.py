"""What `runs`, `status`, `show` and `compare` give, for a caller that asks many times."""

import threading
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from sqlalchemy import select

from disbench.api.maintain import status_of
from disbench.api.runs import as_they_stand
from disbench.reports.choosing import by_id
from disbench.reports.document import Document
from disbench.reports.listing import RunList, trial_ids
from disbench.reports.output import AnyPath
from disbench.reports.reading import Filters, read_results
from disbench.store import schema
from disbench.store.plugins import UntrustedCode
from disbench.store.snapshot import Snapshot

if TYPE_CHECKING:
    from disbench.reports.show.sliders import Sliders

UNTRUSTED = (
    "The run needs code that you have not run before, and this page never runs such code. If you "
    "trust its source, use `bench show` or `bench compare` with --trust."
)
REST = 4  # after finding the status, for this many times as long as that took
_LOG_BYTES = 50_000


class Reader:
    """It writes no result, runs no untrusted code, and keeps its answers until `refresh`."""

    def __init__(self, db: AnyPath) -> None:
        self.database = Snapshot(db)
        self.version = self.database.version()
        self._lock = threading.Lock()
        self._runs: dict[str, RunList] = {}  # by split
        self._status: pd.DataFrame | None = None
        self._status_until = 0.0
        self.splits = cache(self._splits)
        self.pictures = lru_cache(4)(self._pictures)
        self.sliders = lru_cache(4)(self._sliders)

    def refresh(self) -> None:
        """Meanwhile, other threads get the earlier answers."""
        with self._lock:
            self.database, before = self.database.refreshed(), self.version
            changed = (version := self.database.version()) != before
            self._runs = {
                split: as_they_stand(self._read(split) if changed else runs)
                for split, runs in self._runs.items()
            }
            self.version = version
            if changed:
                self.splits.cache_clear()
                self.pictures.cache_clear()

    def runs(self, split: str = "test") -> RunList:
        if split not in self._runs:
            with self._lock:
                self._runs[split] = as_they_stand(self._read(split))
        return self._runs[split]

    def _read(self, split: str) -> RunList:
        return RunList.of(read_results(self.database, Filters(split=split)))

    def _splits(self) -> list[str]:
        with self.database.reading() as connection:
            found = connection.scalars(select(schema.evaluations.c.split).distinct()).all()
        return list(dict.fromkeys(["test", *found, *(["validation"] if self.trials() else [])]))

    def trials(self) -> set[str]:
        """Their ids. They are on the split `validation`, and no other run is."""
        return trial_ids(self.database)

    def these(self, run_ids: Sequence[str], split: str) -> RunList:
        runs = self.runs(split)
        return runs.take(pd.Index([by_id(runs.results, i) for i in run_ids]).unique())

    def status(self) -> pd.DataFrame:
        """Up to date, but it takes at most a fifth of a core, however often it is asked for."""
        if self._status is None or time.monotonic() > self._status_until:
            began, before = time.process_time(), self.version
            self.refresh()
            ended = self._status is not None and self._status.state.isin(["done", "diverged"]).all()
            if not ended or self.version != before:
                self._status = status_of(self.database)
            self._status_until = time.monotonic() + REST * (time.process_time() - began)
        return self._status

    def log(self, run_id: str, named: str | None) -> str:
        """The end of a run's log. A file outside the results folder is never read."""
        folder = self.database.folder
        for path in Path(named or ""), folder.run(run_id).log_path:
            if path.is_file() and path.resolve().is_relative_to(folder.path.resolve()):
                with path.open("rb") as file:
                    file.seek(max(0, path.stat().st_size - _LOG_BYTES))
                    return file.read().decode(errors="replace")
        return ""

    def _pictures(self, run_ids: tuple[str, ...], split: str, along: str) -> Document:
        """Those of `bench show` for one run, and of `bench compare` for several."""
        from disbench.reports.show.comparison import compare_runs
        from disbench.reports.show.page import describe_run

        results = self.these(run_ids, split).results
        if len(results) > 1:
            moved = [along] if along else []
            return compare_runs(results, run_ids, moved, None, split, False, None)
        try:
            return describe_run(results, results.rows.index[0], [], False, None)
        except UntrustedCode:
            found = describe_run(results, results.rows.index[0], [], False, None, load=False)
            found.analyses[-1].notes.append(f"Images are left out. {UNTRUSTED}")
            return found

    def _sliders(self, run_id: str, split: str) -> "Sliders":
        from disbench.reports.show.sliders import Sliders

        return Sliders.of(self.these([run_id], split).results)
