"""The manual's commands run as printed, and its verdicts come from the example database."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NUMBER = r"-?\d*\.\d+|\d+%"
VERDICTS = (ROOT / "docs/reproduction.md").read_text("utf-8").split("\n## ")


def commands(text):
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ")]


@pytest.fixture
def example(bench, tmp_path, monkeypatch):
    shutil.copy(ROOT / "results.db.example", tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    return bench


@pytest.mark.parametrize("section", VERDICTS, ids=lambda text: text.partition("\n")[0])
def test_each_number_of_a_verdict_is_printed_by_its_commands(example, section):
    """Settings stand in backticks, and the papers' own numbers in square brackets."""
    reports = [command for command in commands(section) if command[0] == "report"]
    printed = " ".join(example(*command).words for command in reports)
    others = r"```.*?```|`.*?`|\[.*?\]|§[\d.]+|95%"
    prose = re.sub(others, "", section, flags=re.DOTALL).replace("−", "-")
    assert set(re.findall(NUMBER, prose)) <= set(re.findall(NUMBER, printed))
    for pair in re.findall(r"-?[\d.]+ ± [\d.]*\d", prose):
        assert pair in printed


def test_the_readmes_figure_is_drawn(example, tmp_path):
    example(*commands((ROOT / "README.md").read_text("utf-8"))[-1])
    assert (tmp_path / "example.png").read_bytes().startswith(b"\x89PNG")


def test_a_papers_tables_are_made(example, tmp_path):
    for command in commands((ROOT / "docs/how-to/make-a-papers-tables.md").read_text("utf-8")):
        example(*command)
    assert r"\label{tab:scores-dsprites}" in (tmp_path / "scores.tex").read_text()
    assert "Holm" in (tmp_path / "differences.tex").read_text()
    assert "held out first" in (tmp_path / "appendix.tex").read_text()
    assert (tmp_path / "tradeoff.pdf").read_bytes().startswith(b"%PDF")


def test_outside_codes_are_scored(bench):
    page = (ROOT / "docs/how-to/score-outside-codes.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert "my_model" in [bench(*command) for command in commands(page)][-1].out
