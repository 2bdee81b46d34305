"""Pieces of Markdown."""

import inspect
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
CODE = r"(?s:(?P<ticks>`+).+?(?P=ticks))"
"""Matches a fenced block or a span of code, so that a pattern can pass over them."""

log = logging.getLogger("mkdocs.docsite")


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def fenced(text: str, language: str) -> str:
    return f"```{language}\n{text.strip()}\n```"


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _cell(text: str) -> str:
    """On one line, with any bar that is not in code escaped."""
    return re.sub(rf"{CODE}|\\?\|", lambda m: m[0] if m["ticks"] else r"\|", " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    body = [list(map(_cell, row)) for row in rows]
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def required(text: str | None, what: str) -> str:
    """A description. The warning about a missing one fails a strict build."""
    if not text:
        log.warning("%s has no description", what)
    return text or ""


def docstring(thing: Any, what: str) -> str:
    """Its own, since one that is inherited describes something else."""
    return inspect.cleandoc(required(thing.__doc__, what))
