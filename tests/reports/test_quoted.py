"""Published scores stand beside ours, always marked, and change none of our numbers."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import disbench

WIDE = """source,dataset,regime,model,mig,dci,sap
Paper A,dSprites,independent,beta_vae,0.91,0.8,
Paper A,dSprites,correlated,beta_vae,0.11,-,
Paper B,dsprites,independent,rival,0.95,,0.125
Paper B,cars3d,independent,rival,0.25,,
"""
QUOTES = {
    ("Paper A", "independent", "beta_vae (quoted)", "mig", 0.91),
    ("Paper A", "independent", "beta_vae (quoted)", "dci.disentanglement", 0.8),
}


@pytest.fixture
def db(planted, tmp_path):
    return Path(shutil.copy(planted, tmp_path))


def merged(db, text, **options):
    (file := db.with_name("published.csv")).write_text(text, "utf-8")
    return disbench.merge(file, db, **options)


def stored(db):
    query = """SELECT json_extract(params, '$.quoted_from'), regime, model, metric, value
        FROM results WHERE metric_version = 'quoted'"""
    with closing(sqlite3.connect(db)) as connection:
        return set(connection.execute(query))


def test_they_enter_no_test_and_change_no_number_or_name(db, table):
    analyses = [["--against", "beta_vae beta=1"], ["--spearman"], ["--variance"], ["--selection"]]
    before, scores = [table(db, *options) for options in analyses], table(db)
    ours, listed = disbench.load_results(db), disbench.runs(db)
    assert merged(db, WIDE, study="planted") == {"quoted": 6}
    assert all(table(db, *o).equals(then) for o, then in zip(analyses, before, strict=True))
    assert disbench.runs(db).equals(listed)
    assert len(disbench.status(db)) == len(listed)

    after = table(db)
    quoted = after[after.quoted_from.notna() & after["mean"].notna()]
    assert (
        after[after.quoted_from.isna()]
        .merge(scores, how="right", indicator=True)
        ._merge.eq("both")
        .all()
    )
    assert quoted.model.str.endswith("(quoted)").all() and len(quoted) == 6
    assert quoted[["standing", "n", "ci95_low", "drop"]].isna().all(axis=None)
    everything = disbench.load_results(db)
    assert everything[: len(ours)][ours.columns].astype(ours.dtypes).equals(ours)
    assert everything[len(ours) :].mig.tolist() == [0.91, 0.11, 0.95, 0.25]
    assert everything.quoted_from.dropna().tolist() == ["Paper A"] * 2 + ["Paper B"] * 2


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_a_table_marks_them_and_names_their_source(db, bench, format):
    merged(db, WIDE)
    words = bench("report", "--db", db, "--format", format, "--metrics", "mig,sap").words
    words = words.replace("\\_", "_").replace("|", "").replace("&", "")
    assert "rival (quoted)" in words and "0.95" in words and "0.125" in words
    assert "beta_vae from Paper A; rival from Paper B" in words
    assert "cars3d" in words and "dSprites" not in words


def test_they_follow_the_filters(db, bench):
    merged(db, WIDE)

    def models(**filters):
        return set(disbench.load_results(db, **filters).model)

    assert models(model="beta_vae") == {"beta_vae", "beta_vae (quoted)"}
    assert models(model="rival") == models(dataset="cars3d") == {"rival (quoted)"}
    assert models(study="planted") == models(where="beta=4") == {"beta_vae", "ffvae"}
    assert "quoted" not in bench("report", "--db", db, "--step", "0").out
    assert "0.95" in bench("report", "--db", db, "--study", "published").out
    bench("report", "--db", db, "--study", "published", "--against", "rival", status=2)


@pytest.mark.parametrize(
    "text",
    [
        "Method;Data set;Regime;Paper;MIG ↑;DCI;year\n"
        "beta_vae;dsprites;independent;Paper A;0,91;0,8;1",
        "Table 2\n\nmodel,dataset,regime,source,Metric,Value,std\n"
        "beta_vae,dsprites,independent,Paper A,MIG score,.91,0.1\n"
        "Beta_VAE,DSPRITES,Independent.,Paper A,DCI disentanglement,0.80 ± 0.02,\n"
        "beta_vae,dsprites,independent,Paper A,FactorVAE score,—,\n",
    ],
)
def test_a_table_as_people_type_it(tmp_path, caplog, text):
    merged(tmp_path / "new.db", text)
    assert stored(tmp_path / "new.db") == QUOTES
    assert "left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model,dataset,mig\na,b,0.1", "no column 'source'.*--cite"),
        ("model,dataset,source,mig\na,b,c,0.1\nd,,c,0.2", "line 3, column 'dataset'"),
        ("model,dataset,source,mig\na,b,c,21.5", "line 2.*over 1"),
        ("model,dataset,source,mig\na,b,c,0.2%", "not a number"),
        ("model,dataset,source,beta,mig\na,b,c,1,0.1\na,b,c,4,0.2", "line 3.*second mig"),
        ("model,dataset,source,metric,value\na,b,c,migg,0.1", "Did you mean 'mig'"),
        ("model,method,dataset,source,mig\na,a,b,c,0.1", "could be the model"),
        ("model,dataset,source,fid\na,b,c,30", "has no scores"),
    ],
)
def test_an_unclear_table_is_refused_and_stores_nothing(tmp_path, text, words):
    with pytest.raises(disbench.UsageError, match=words):
        merged(tmp_path / "new.db", text)
    assert [path.name for path in tmp_path.iterdir()] == ["published.csv"]


def test_they_last_and_are_corrected_only_on_purpose(tmp_path, bench):
    db, table = tmp_path / "results.db", "dataset,regime,model,{}\ndsprites,independent,beta_vae,{}"
    merged(db, table.format("mig", 0.19), cite="Paper A")
    assert "1 score already here" in bench("merge", "published.csv", "--cite", "Paper A").out
    with pytest.raises(disbench.UsageError, match=r"already has the mig 0\.19"):
        merged(db, table.format("mig", 0.91), cite="Paper A")
    disbench.delete(db=db, model="beta_vae (quoted)")
    merged(db, table.format("mig", 0.91), cite="Paper A")
    merged(db, table.format("dci", 0.8), cite="Paper A")
    db.unlink()
    assert "1 run copied" in bench("merge", "results.db.runs", "--db", "other.db").out
    assert stored("other.db") == QUOTES
