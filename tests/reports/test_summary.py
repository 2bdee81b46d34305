"""A paper's main table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typesetting import needs_latex, typeset

import disbench

MEANS = {  # on dsprites independent, dsprites correlated and shapes3d
    "vae": (0.1, 0.5, 0.3),
    "beta_vae": (0.3, 0.2, 0.3),
    "intervention": (0.5, 0.499, 0.1),
}
PLACES = [("dsprites", "independent"), ("dsprites", "correlated"), ("shapes3d", "independent")]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seeds(made_up, mean, count=3, **options):
    values = [mean + 0.01 * (seed - (count - 1) / 2) for seed in range(count)]
    return [
        made_up.run({"mig": v, "reconstruction": 100 * v}, seed=seed, **options)
        for seed, v in enumerate(values)
    ]


@pytest.fixture
def three(made_up):
    for model, means in MEANS.items():
        for (dataset, regime), mean in zip(PLACES, means, strict=True):
            steps = 100 if dataset == "dsprites" else 200
            seeds(made_up, mean, model=model, dataset=dataset, regime=regime, steps=steps)
    return made_up


def summary(db, metrics="mig", **options):
    return disbench.report(db, summary=True, metrics=metrics, **options)


def ranks(report):
    return report.tables["summary"].groupby("model", sort=False).mean_rank.first().tolist()


def test_ranks_follow_the_scores_direction_and_ties_share_one(three):
    db = three.study()
    assert ranks(summary(db)) == pytest.approx([5.5 / 3, 6.5 / 3, 6 / 3])
    assert ranks(summary(db, "reconstruction")) == pytest.approx([6.5 / 3, 5.5 / 3, 6 / 3])
    found = summary(db).tables["summary"]
    assert found["mean"].tolist() == pytest.approx(sum(MEANS.values(), ()))
    assert found.bold.tolist() == [0, 1, 1, 0, 0, 1, 1, 1, 0]


def test_a_method_with_a_gap_changes_nobodys_rank(three):
    seeds(three, 0.4, model="factor_vae")
    report = summary(three.study())
    assert ranks(report) == pytest.approx([5.5 / 3, 6.5 / 3, 2, float("nan")], nan_ok=True)
    assert "among the methods that have them all" in " ".join(report.notes())


def test_a_single_run_is_not_called_as_good_as_the_best(made_up):
    seeds(made_up, 0.5)
    seeds(made_up, 0.1, 1, model="beta_vae")
    assert summary(made_up.study()).tables["summary"].bold.tolist() == [True, False]


def test_unlike_runs_never_share_a_cell_and_a_row_says_what_differs(made_up):
    seeds(made_up, 0.1, model="factor_vae", gamma=10)
    seeds(made_up, 0.2, model="factor_vae", gamma=20, dataset="shapes3d")
    seeds(made_up, 0.3, model="beta_vae", beta=4)
    seeds(made_up, 0.4, model="beta_vae", beta=8, regime="correlated")
    seeds(made_up, 0.5, version=1)
    seeds(made_up, 0.6, version=2, dataset="shapes3d")
    found = (report := summary(made_up.study())).tables["summary"]
    assert "factor_vae has gamma=10 on dsprites; gamma=20 on shapes3d." in report.notes()
    assert list(zip(found.model, found.settings, strict=True)) == [
        *[("factor_vae", "gamma=10"), ("factor_vae", "gamma=20")],
        *[("beta_vae beta=4", ""), ("beta_vae beta=8", ""), ("vae (old)", ""), ("vae", "")],
    ]


def test_a_row_says_if_its_weights_or_its_version_go_with_the_data(made_up):
    for dataset, version, network in ("dsprites", 1, "mlp"), ("shapes3d", 2, "conv"):
        seeds(made_up, 0.1, dataset=dataset, version=version, architecture=network)
        weights = {"kind": "encoder", "source": "a/b", "revision": f"r{version}"}
        seeds(made_up, 0.2, 1, model="pretrained", dataset=dataset, **weights)
    notes = summary(made_up.study()).notes()
    assert "vae has version=1 on dsprites; version=2 on shapes3d." in notes
    assert "pretrained has revision=r1 on dsprites; revision=r2 on shapes3d." in notes


@pytest.mark.parametrize("seed", range(12))
def test_every_run_has_a_cell_and_no_difference_along_a_row_goes_unsaid(made_up, seed):
    rng, runs = np.random.default_rng(seed), {}
    choices = {"beta": [1, 4], "lr": [0.1, 0.2], "steps": [9, 99], "architecture": ["a", "b"]}
    # A setting is the same for all, goes with the data set or with the regime, or varies freely.
    ways = {key: rng.integers(4) for key in choices}
    for number in range(9):
        dataset, regime = PLACES[rng.integers(3)]
        picks = [0, dataset == "dsprites", regime == "correlated"]
        params = {k: v[int([*picks, rng.integers(2)][ways[k]])] for k, v in choices.items()}
        model = str(rng.choice(["vae", "beta_vae"]))
        about = {"model": model, "dataset": dataset, "regime": regime, **params}
        if about not in runs.values():
            runs[number] = about
            made_up.run({"mig": number}, called=[None, model][rng.integers(2)], **about)
    found = (report := summary(made_up.study())).tables["summary"]
    assert sorted(found["mean"]) == list(runs)
    for title, cells in found.groupby("model"):
        row = pd.DataFrame([runs[number] for number in cells["mean"]])
        notes = [n for n in report.notes() if n.startswith(("The setting", f"{title} has"))]
        for cell, run in zip(cells.itertuples(), row.to_dict("records"), strict=True):
            name, *said = f"{title} {cell.settings}".split()
            assert (name, cell.dataset, cell.regime) == tuple(run.values())[:3]
            assert set(said) <= {f"{key}={value}" for key, value in run.items()}
            for key in (key for key in choices if row[key].nunique() > 1):
                assert f"{key}={run[key]}" in said
                as_own = rf"{key}={run[key]} [^;]*on {run['dataset']}"
                as_shared = rf"{key} is (.*; )?{run[key]} for [^;]*({cell.dataset}|{cell.regime})"
                assert any(re.search(f"{as_own}|{as_shared}", note) for note in notes)


def test_a_column_without_the_score_is_named(three):
    three.run(dataset="cars3d", status="diverged")
    assert "Left out, for lack of this score: cars3d / independent." in summary(three.study()).text(
        "latex"
    )


def test_two_studies_stand_side_by_side_each_with_its_ranks(made_up, bench):
    for name, steps, means in ("short", 100, (0.1, 0.2)), ("long, slow", 900, (0.6, 0.4)):
        runs = seeds(made_up, means[0], steps=steps)
        db = made_up.study(name, runs + seeds(made_up, means[1], model="beta_vae", steps=steps))
    words = bench("report", "--summary", "--study", "short", "--study", "long, slow").words
    assert re.search(r"vae 0\.100 ± \S+ 2\.00 0\.600 ± \S+\* 1\.00", words)
    assert "steps is 100 for short; 900 for long, slow" in words
    assert len(ranks(summary(db))) == 4
    narrow = summary(db, study=["short", "long, slow"]).text(width=45)
    assert max(map(len, narrow.splitlines())) <= 45


def test_the_latex_explains_itself(three):
    three.run(status="diverged", seed=3)
    seeds(three, 0.2, model="ada_gvae", pairing="observational")
    seeds(three, 0.2, model="hfvae", head_start=5)
    text = summary(three.study()).text("latex")
    (table,) = re.findall(r"\\begin\{table.*\\end\{table", text, re.DOTALL)
    assert not re.search(r"\d / \d|textsuperscript|`|bench |\\sim", table.replace("disbench", ""))
    (caption,) = re.findall(r"\\caption.*", table)
    for words in (
        "hfvae (disbench variant) is not the published",
        "Trained with supervision",
        "3 seeds",
        "200 for shapes3d",
    ):
        assert words in caption
    assert "1 of 4 diverged" in table
    assert r"\multicolumn{2}{c}{dsprites}" in table


@needs_latex
def test_wide_latex_fits_a_paper_of_two_columns_and_a_page_of_its_own(three):
    summary(three.study(), labels={"vae": "A name that is far too long, " * 2}, out="main.tex")
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}Text.\input{main}\ifdefined\disbenchend\typeout{Leak}\fi\end{document}"
    )
    printed = typeset("paper.tex")
    assert "Overfull" not in printed
    assert "Leak" not in printed  # the next file would print its notes into the paper
    assert r"\begin{table*}" in Path("main.tex").read_text()
    assert "Overfull" not in typeset("main.tex")


def test_quoted_rows_stand_apart_and_change_no_rank(three):
    before = summary(db := three.study()).tables["summary"]
    Path("theirs.csv").write_text(
        "source,dataset,regime,model,mig\nDoe,dsprites,independent,vae,0.9\n"
    )
    disbench.merge("theirs.csv", db)
    after = (report := summary(db)).tables["summary"]
    pd.testing.assert_frame_equal(after[:-1], before, check_dtype=False)
    assert re.search(r"Quoted from Doe\n +vae \(quoted\) +0\.9 +– +– +–\n", report.text())
