"""Saying what a slow metric is doing, and beforehand how long it expects to take."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from disbench.base.text import duration

T = TypeVar("T")

SLOW_SECONDS = 30.0
"""A metric that expects to take longer says so first."""


@dataclass(frozen=True)
class Watcher:
    """`forecast` is told what to expect, and `tick` how far it is, every `seconds`."""

    forecast: Callable[[str], object]
    tick: Callable[[str], object]
    seconds: float = 15.0


_LOGGED = Watcher(*[logging.getLogger("disbench").warning] * 2)  # type: ignore[arg-type]
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=_LOGGED)
_place: ContextVar[list[str]] = ContextVar("place")


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def running(name: str, expected: float, advice: str) -> Iterator[None]:
    """Around one metric's work. A thread ticks, since one fit may take minutes."""
    watcher, began, done, place = _watcher.get(), time.monotonic(), threading.Event(), [""]
    slow = expected > SLOW_SECONDS
    if slow:
        watcher.forecast(f"{name} expects to take about {duration(expected)} on one core. {advice}")

    def tick() -> None:
        while not done.wait(watcher.seconds):
            of = f" of about {duration(expected)}" if slow else ""
            watcher.tick(f"{name}: {duration(time.monotonic() - began)}{of}{place[0]}")

    ticker, token = threading.Thread(target=tick, daemon=True), _place.set(place)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
        _place.reset(token)


def counted(items: Iterable[T], noun: str = "factor") -> Iterator[T]:
    """The items, so that ticks say which one is being worked on."""
    listed = list(items)
    for number, item in enumerate(listed, 1):
        _place.get([""])[0] = f", at {noun} {number} of {len(listed)}"
        yield item
