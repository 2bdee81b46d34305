"""The recipes in docs/database.md are true."""

import itertools
import math
import re
import runpy
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import disbench
from disbench.speed import reports as speed

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "database.md").read_text("utf-8")
RECIPES = PAGE.partition("## Recipes")[2]


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", RECIPES, re.DOTALL)


@pytest.mark.filterwarnings("error")
def test_the_pandas_recipes_agree_with_the_report(planted, table, tmp_path):
    shutil.copy(planted, tmp_path)
    names = {}
    for recipe in blocks("python"):
        exec(recipe, names)
    report = table(planted, "--metrics", "mig").set_index(["model", "regime"])
    row = report.loc["ffvae beta=4", "correlated"]
    assert names["means"].loc[("ffvae", 4, "correlated"), "mean"] == pytest.approx(row["mean"])
    assert names["drop"]["ffvae", 4] == pytest.approx(row["drop"])
    ranked = table(planted, "--spearman").set_index(["regime", "metric_a", "metric_b"]).spearman
    assert names["rho"].loc["mig", "irs"] == pytest.approx(ranked["pooled", "mig", "irs"])


def test_the_sql_recipes_find_what_was_planted(made_up):
    for seed in range(2):
        scores = {"mig": seed + 1, "sap": "needs two latents"}
        run = made_up.run(scores, seed=seed, beta=4, curves={"loss": [(100, 7)]})
        made_up.score(run, {"mig": 0}, step=0)
    made_up.study("one")
    with closing(sqlite3.connect(made_up.study("two"))) as connection:
        means, skipped, curves = (connection.execute(query).fetchall() for query in blocks("sql"))
    assert means == [("dsprites", "independent", "vae", 4, 2, 1.5)]
    assert skipped == [("vae", "sap", "needs two latents", 2)]
    assert [row[1:] for row in curves] == [(100, 7)] * 2


def test_the_benchmark_times_a_real_report_of_its_made_up_runs(tmp_path):
    db, count = tmp_path / "results.db", 40
    speed.make_database(db, count)
    speed.add_run_folders(db)
    with closing(sqlite3.connect(db)) as connection:
        long = pd.read_sql("SELECT * FROM results WHERE dataset = 'data0'", connection)
    assert len(list(tmp_path.glob("results.db.runs/runs/*/*.json"))) == 2 * count
    found = disbench.report(db, spearman=True, dataset="data0").tables["spearman"]
    expected = long.pivot(index="run_id", columns="metric", values="value").corr("spearman")
    assert len(found) == math.comb(speed.SCORES, 2)
    assert found.spearman.tolist() == pytest.approx(
        [expected.loc[pair] for pair in zip(found.metric_a, found.metric_b, strict=True)]
    )


def test_the_benchmark_prints_what_it_measured_under_its_old_name_too(monkeypatch, capsys):
    ticks = (n * n for n in itertools.count())  # the n-th try takes 4 n + 1, and the first counts
    monkeypatch.setattr(time, "process_time", lambda: next(ticks))
    monkeypatch.setattr(sys, "argv", ["speed", "1", "2"])
    monkeypatch.delitem(sys.modules, speed.__name__)
    runpy.run_module("disbench.reports.speed", run_name="__main__")
    rows = [line.split()[-3:] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [["1", "37", "37.00"], ["13", "49", "3.77"], ["25", "61", "2.44"]]


def test_the_python_example_runs(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(planted, tmp_path)
    page = (DOCS / "python.md").read_text(encoding="utf-8")
    _, example = re.findall("```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert "\\toprule" in (tmp_path / "spearman.tex").read_text()
    assert (tmp_path / "heat-map.pdf").read_bytes().startswith(b"%PDF")
