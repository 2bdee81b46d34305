"""Showing how far a study has come, and how long it still needs."""

import time
from collections.abc import Iterable
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from disbench.base.text import duration
from disbench.execution.backlog import Work
from disbench.execution.tuning import final_id
from disbench.store.folders import ResultsFolder

_LINE_SECONDS = 15  # between lines, where there is no terminal to redraw


def plain_console(quiet: bool = False) -> Console:
    """Prints users' names and paths as they are: no markup, no colours, no wrapping."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)


class Meter:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, console: Console, results: ResultsFolder, work: Iterable[Work]) -> None:
        self._console, self._results = console, results
        self._goal = {w.run.id: w.run.steps if w.train else 0 for w in work}
        self._reached = dict.fromkeys(self._goal, 0)
        for run_id in self._goal.keys() & results.run_ids():  # a resumed run's steps took no time
            self._reached[run_id] = min(results.run(run_id).progress(), self._goal[run_id])
        self._at_start = sum(self._reached.values())
        self._ended: set[str] = set()
        self._said: set[str] = set()
        self._first: tuple[float, int] | None = None  # the time and amount of the first progress
        self._printed = time.monotonic()
        self._bar = Progress(
            BarColumn(bar_width=24),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def say(self, text: str) -> None:
        """Print a line above the bar, once."""
        if text not in self._said:
            self._said.add(text)
            self._console.print(text)

    def end(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self._ended.add(run_id)
            self._reached[run_id] = self._goal[run_id]

    def update(self, running: Iterable[str], detail: str = "") -> None:
        for run_id in running:
            if run_id not in self._ended:
                folder = self._results.run(final_id(run_id, self._results))
                self._reached[run_id] = min(folder.progress(), self._goal[run_id])
                if self._reached[run_id] == self._goal[run_id]:
                    doing, forecast = folder.activity()
                    detail = detail or doing
                    if forecast:
                        self.say(f"Note: for each run, {forecast}")
        now, steps, goal = time.monotonic(), sum(self._reached.values()), sum(self._goal.values())
        # Encoders and scoring say nothing of how long steps take, nor steps of them.
        done, total = (steps, goal) if goal else (len(self._ended), len(self._goal))
        parts = [f"{len(self._ended):,}/{len(self._goal):,} runs"]
        parts += [f"{steps:,}/{goal:,} steps"] if goal else []
        parts += [detail] if detail else []
        if self._first and self._first[1] < done < total:
            left = duration((now - self._first[0]) / (done - self._first[1]) * (total - done))
            parts.append(f"about {left} left to train" if goal else f"about {left} left")
        elif done > self._at_start and not self._first:
            self._first = now, done
        text = ", ".join(parts)
        self._bar.update(self._task, completed=done / total, description=text)
        if not self._console.is_terminal and now - self._printed >= _LINE_SECONDS:
            self._printed = now
            self._console.print(text)
