"""The manual's commands run as printed."""

import re

from manual import ROOT, commands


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
