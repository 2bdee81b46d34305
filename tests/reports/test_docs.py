"""The recipes and the schema in docs/results.md are true."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from disbench.speed import reports as speed
from disbench.store import schema

PAGE = (Path(__file__).parents[2] / "docs" / "results.md").read_text("utf-8")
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
    assert len(names["long"]) == 96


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


def test_every_table_and_column_is_described():
    for name, table in schema.metadata.tables.items():
        (line,) = re.findall(f"^\\| `{name}` \\|.*", PAGE.partition("## The database")[2], re.M)
        assert {column.name for column in table.columns} <= set(re.findall(r"`(\w+)`", line))


def test_the_benchmark_runs(capsys):
    speed.main([2])
    assert "read twice" in capsys.readouterr().out
