"""Each kind of figure, drawn by running the command that stands above it."""

import io
import os
import re
import shlex
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from mkdocs.exceptions import PluginError
from PIL import Image
from ruamel.yaml import YAML

from disbench.base.errors import UsageError
from disbench.cli import app
from docsite.writing import ROOT, blocks, fenced

_SECTIONS = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
_SCALE = 2 / 3  # figures have 150 dots an inch, and a page about 100


class _Picture(NamedTuple):
    place: str
    content: bytes
    width: int


def _run(command: str) -> None:
    """In this process, since a new one would spend most of its time on imports."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        try:
            failure = app(shlex.split(command)[1:], standalone_mode=False)
        except UsageError as error:
            failure = error
    if failure:
        raise PluginError(f"`{command}` failed: {failure}\n{printed.getvalue()}")


def _picture(pattern: str) -> _Picture:
    files = list(Path().glob(pattern))
    if len(files) != 1:
        raise PluginError(f"the gallery needs one file {pattern}, and {len(files)} were drawn")
    with Image.open(files[0]) as image:
        return _Picture(f"gallery/{files[0].as_posix()}", files[0].read_bytes(), image.width)


@cache  # `mkdocs serve` builds again after every edit
def _drawn() -> dict[str, _Picture]:
    drawn: dict[str, _Picture] = {}
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, XDG_STATE_HOME=folder),  # where `bench run` notes whom it trusts
    ):
        shutil.copy(ROOT / "results.db.example", folder)
        shutil.copytree(ROOT / "examples", "examples")
        for entry in (entry for entries in _SECTIONS.values() for entry in entries):
            for command in entry["command"].splitlines():
                _run(command)
            drawn |= {pattern: _picture(pattern) for pattern in entry["figures"]}
    return drawn


def pictures() -> dict[str, bytes]:
    """By their places on the site."""
    return {picture.place: picture.content for picture in _drawn().values()}


def _wrapped(commands: str) -> str:
    """Long commands are broken before an option, as in a shell."""
    return re.sub(r"(?=.{91})(.{1,84}) (?=--)", lambda line: f"{line[1]} \\\n    ", commands)


def page(heading: str) -> str:
    parts = []
    for section, entries in _SECTIONS.items():
        parts.append(f"{heading} {section}")
        for entry in entries:
            parts += [f"{heading}# {entry['title']}", fenced(_wrapped(entry["command"]), "sh")]
            for pattern, caption in entry["figures"].items():
                place, _, width = _drawn()[pattern]
                parts += [caption, f"![{caption}]({place}){{ width={width * _SCALE:.0f} }}"]
    return blocks(*parts)
