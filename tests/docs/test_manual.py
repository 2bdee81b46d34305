"""The manual's commands run as printed."""

import io
import re

from manual import ROOT, commands

import disbench
from disbench.study.load import load_study


def test_the_example_database_has_the_runs_of_the_readmes_study():
    (_, name), *_ = commands((ROOT / "README.md").read_text("utf-8"))
    study = load_study(name)
    stored = disbench.load_results(ROOT / "results.db.example", study=study.name)
    assert set(stored.run_id) == {run.id for run in study.runs}


def test_a_papers_tables_are_made(example, tmp_path):
    for command in commands((ROOT / "docs/how-to/make-a-papers-tables.md").read_text("utf-8")):
        example(*command)
    assert r"\label{tab:scores-dsprites}" in (tmp_path / "scores.tex").read_text()
    assert "Holm" in (tmp_path / "differences.tex").read_text()
    assert "held out first" in (tmp_path / "appendix.tex").read_text()
    assert (tmp_path / "tradeoff.pdf").read_bytes().startswith(b"%PDF")


def test_results_are_tidied_and_shared(project, monkeypatch):
    page = (ROOT / "docs/how-to/tidy-and-share-results.md").read_text("utf-8")
    (project.path / "published.csv").write_text(
        re.findall(r"```text\n(.*?)```", page, re.DOTALL)[0]
    )
    for name, beta in ("pilot", [1, 4]), ("final", 4):
        project.write({"name": "beta_vae", "beta": beta}, name=name, seeds=1, train={"steps": 2})
        project.run()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    printed = [project.here(*command) for command in commands(page)]
    assert "their_vae (quoted)" in printed[-4]
    assert "difference" in printed[-1]
    assert project.sql("SELECT name FROM studies") == [("paper",)]


def test_outside_codes_are_scored(bench):
    page = (ROOT / "docs/how-to/score-outside-codes.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert "my_model" in [bench(*command) for command in commands(page)][-1].out
