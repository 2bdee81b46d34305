"""The commands that the manual prints, and the example database that they read."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def commands(text):
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ")]


@pytest.fixture
def example(bench, tmp_path):
    shutil.copy(ROOT / "results.db.example", tmp_path)
    return bench
