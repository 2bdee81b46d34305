"""Differences from a baseline, the protocol, a figure's look, and the papers' own figures."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from typesetting import needs_latex, typeset

import disbench
from disbench.reports.statistics import holm, one_sample, two_samples
from disbench.spec import Estimator


def test_differences_equal_scipys_tests(made_up, table):
    base, paired, apart = np.random.default_rng(0).normal([[0], [1], [2]], size=(3, 6))
    for seed in range(6):
        made_up.run({"mig": base[seed]}, seed=seed)
        made_up.run({"mig": paired[seed]}, model="paired", seed=seed)
        made_up.run({"mig": apart[seed]}, model="apart", seed=seed + 3)
    found = table(made_up.study(), "--against", "vae").set_index("model")
    tests = {
        "paired": stats.ttest_rel(paired, base),
        "apart": stats.ttest_ind(apart, base, equal_var=False),
    }
    assert found.test.to_dict() == {"paired": "paired", "apart": "Welch"}
    for model, test in tests.items():
        row = found.loc[model]
        assert (row.ci95_low, row.ci95_high) == pytest.approx(test.confidence_interval())
        assert row.p == pytest.approx(test.pvalue)
    small, large = sorted(found.p)
    assert sorted(found.p_holm) == pytest.approx([2 * small, max(2 * small, large)])


def test_holm_equals_a_worked_example():
    found = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(found, [0.03, 0.06, np.nan, 0.06, 0.02])


@pytest.mark.parametrize("paired", [True, False])
def test_about_one_report_in_twenty_finds_a_difference_that_is_not_there(paired):
    """Four models against a baseline, five seeds each. Paired runs share their seed's luck."""
    rng, alone, corrected = np.random.default_rng(0), [], []
    for _ in range(1000):
        base, *others = rng.normal(size=(5, 5)) + paired * rng.normal(size=5)
        p = np.array([(one_sample(x - base) if paired else two_samples(x, base)).p for x in others])
        alone.append(np.mean(p < 0.05))
        corrected.append((holm(p) < 0.05).any())
    assert 0.035 < np.mean(alone) < 0.06
    assert 0.025 < np.mean(corrected) < 0.06


def test_a_baseline_must_be_one_setting(planted, bench):
    assert (
        "'beta_vae beta=4'"
        in bench("report", "--db", planted, "--against", "beta_vae", status=2).words
    )
    assert (
        "no model 'ffvea'" in bench("report", "--db", planted, "--against", "ffvea", status=2).words
    )
    found = disbench.report(planted, against="beta_vae beta=4", metrics="mig").tables["against"]
    lead = found.query("model == 'ffvae beta=4'")
    assert lead.difference.tolist() == pytest.approx([0.2, 0.2], abs=0.03)  # 4 standard errors
    assert (lead.p_holm < 0.05).all()


def test_the_protocol_states_what_was_run(trained):
    report = disbench.report(trained[0], protocol=True)
    settings = report.tables["protocol"].set_index("name").settings.map(json.loads)
    assert settings["isa_vae"]["lr"] == 0.003
    assert settings["irs"]["quantile"] == 0.99
    assert settings["torch"]["version"] == torch.__version__
    assert "200 test rows were held out" in " ".join(report.notes())
    for format in "text", "markdown", "latex", "html":
        assert "quantile=0.99" in report.text(format)


def test_a_study_shows_another_studys_scores_only_when_they_are_named(made_up, table):
    run = made_up.run({"mig": 0.1, "irs": 0.2})
    made_up.score(run, {"mig": 0.3}, bins=5)
    made_up.study("ours", asks=[Estimator("mig", {}, "1")])
    db = made_up.study(
        "theirs", asks=[Estimator("irs", {}, "1"), Estimator("mig", {"bins": 5}, "1")]
    )
    for metrics, means in {"mig": [0.1], "irs": [0.2], "mig[bins=5]": [0.3]}.items():
        assert table(db, "--study", "ours", "--metrics", metrics)["mean"].tolist() == means
    assert table(db, "--study", "ours")["mean"].tolist() == [0.1]
    assert len(table(db)) == len(table(db, "--study", "ours", "--metrics", "all")) == 3


@pytest.mark.parametrize("fixed", [0.25, 0.27, 0.28, 0.4])
def test_a_fixed_encoder_is_ranked_by_a_one_sample_test(made_up, table, fixed):
    seeds = [0.1, 0.15, 0.2, 0.2, 0.28]
    for seed, mig in enumerate(seeds):
        made_up.run({"mig": mig}, seed=seed)
    made_up.run({"mig": fixed}, model="pretrained", kind="encoder", random=False)
    made_up.run({"mig": 0.24}, model="pca", kind="encoder", random=False)
    standing = table(made_up.study()).set_index("model").standing.fillna("")
    apart = stats.ttest_1samp(seeds, fixed).pvalue < 0.05
    assert standing["pretrained"] == ("best" if apart else "tied")
    assert standing["pca"] == ""


def test_labels_order_and_size_reach_the_figure(planted, bench, tmp_path):
    look = ["--label", "ffvae=Fair", "--label", "mig=Gap", "--order", "ffvae", "--metrics", "mig"]
    text = bench("report", "--db", planted, *look).out
    assert "Gap" in text
    assert text.index("Fair beta=1") < text.index("beta_vae beta=1")
    bench("report", "--db", planted, *look, "--size", "6x4", "--dpi", 100, "--out", "a.png")
    assert Image.open(tmp_path / "a.png").size == pytest.approx((600, 400), abs=6)
    bench("report", "--db", planted, *look, "--out", "a.svg")
    assert "<svg" in (tmp_path / "a.svg").read_text("utf-8")
    for wrong, cause in [("--size=6", "5.5x2"), ("--label=x=y", "'x'"), ("--order=x", "'x'")]:
        assert cause in bench("report", "--db", planted, wrong, status=2).words


def test_a_table_is_one_float_that_explains_itself(planted):
    text = disbench.report(planted, metrics="all", model="ffvae").text("latex")
    assert text.count(r"\begin{table}") == text.count(r"\label{tab:") == 1
    (caption,) = [line for line in text.splitlines() if line.startswith(r"\caption")]
    assert r"$\pm$" in caption
    assert "Bold" in caption


@needs_latex
def test_every_table_compiles_inside_a_paper(planted, tmp_path):
    report = disbench.report(planted, all=True, against="ffvae beta=1", protocol=True)
    report.save(tmp_path / "tables.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}"
        r"\begin{document}Text.\input{tables}\end{document}"
    )
    for name in "tables", "paper":
        typeset(tmp_path / f"{name}.tex")


def test_a_ratio_of_settings_is_an_axis(made_up, table):
    for alpha, gamma in (0, 10), (100, 10), (10, 100):
        made_up.run({"mig": alpha}, model="ffvae", alpha=alpha, gamma=gamma)
    found = table(made_up.study(), "--tradeoff", "gamma/alpha", "mig")
    assert dict(zip(found.y_mean, found.x_mean, strict=True)) == pytest.approx(
        {100: -np.log(10), 10: np.log(10)}
    )


def test_learned_exponents_are_sorted_within_a_run(trained, planted):
    db, ids = trained
    report = disbench.report(db, learned=True)
    exponents = disbench.load_model(ids["isa_vae"], db).learned()["exponents"]
    assert report.tables["learned"].value.tolist() == pytest.approx(sorted(exponents))
    (figure,) = report.figures.values()
    assert sum(bar.get_height() for bar in figure.axes[0].patches) == len(exponents)
    assert "no learned values" in disbench.report(planted, learned=True).text()


def test_few_labels_picks_the_run_whose_codes_are_aligned(made_up):
    rng = np.random.default_rng(0)
    factors, runs = rng.integers(10, size=(400, 2)), []
    for seed, mixing in enumerate([1, 0, 0.6]):  # the stored scores say the opposite
        runs.append(made_up.run({"mig": mixing}, seed=seed))
        codes = factors @ [[1, mixing], [-mixing, 1]] + rng.normal(0, 0.1, (400, 2))
        made_up.codes(runs[-1], codes, None, factors=factors)
    picks = disbench.report(made_up.study(), selection=True).tables["selection"].set_index("rule")
    assert picks.run_id["few_labels"] == runs[1].id
    assert picks.regret["few_labels"] == 1


def test_supervised_models_are_marked(made_up):
    made_up.run({"mig": 0.1})
    made_up.run({"mig": 0.3}, model="ada_gvae", pairing="observational", changed=1)
    text = disbench.report(made_up.study()).text()
    assert "ada_gvae†" in text.replace(" †", "†")
    assert "vae†" not in text.replace(" †", "†").replace("gvae†", "")
    assert "pairs" in text


@pytest.mark.parametrize(("threshold", "told"), [("midpoint", False), ("known", True)])
def test_a_report_says_when_a_model_is_told_how_many_factors_changed(made_up, threshold, told):
    made_up.run({"mig": 0.3}, model="ada_gvae", pairing="observational", threshold=threshold)
    text = " ".join(disbench.report(made_up.study()).text().split())
    assert ("pairs, and how many factors changed" in text) == told


def test_the_names_of_points_keep_apart_in_a_smaller_figure(made_up):
    for beta, (x, y) in enumerate(np.random.default_rng(0).random((8, 2)), 1):
        made_up.run({"mig": x, "sap": y}, beta=beta)
    found = disbench.report(made_up.study(), tradeoff=("mig", "sap"), size="4x2.5")
    (figure,) = found.figures.values()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    boxes = [text.get_bbox_patch().get_window_extent() for text in axes.texts]
    points = axes.transData.transform([text.xy for text in axes.texts])
    assert 3 < len(boxes) <= 8
    assert all(box.count_overlaps(boxes) == 1 and not box.count_contains(points) for box in boxes)
