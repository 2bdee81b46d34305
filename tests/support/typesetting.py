"""Compiling a report's LaTeX."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def typeset(path):
    """pdflatex's output. It can drop a float without an error, so each table must reach a page."""
    path = Path(path)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", path.name]
    done = subprocess.run(
        command, cwd=path.parent, capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0, done.stdout[-2000:]
    labels = re.findall(r"\\label\{(.*?)}", path.read_text())
    shipped = re.findall(r"\\newlabel\{(.*?)}", path.with_suffix(".aux").read_text())
    assert shipped and set(labels) <= set(shipped)
    return done.stdout
