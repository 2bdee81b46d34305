"""`bench report` finds what was planted, and says so plainly when there is nothing to find."""

import re
from itertools import product

import numpy as np
import pytest
from scipy import stats

import disbench
from disbench.reports.formats import html
from disbench.reports.plots.style import draw


def test_means_and_drops_are_the_planted_ones(planted, table):
    found = table(planted).query("metric == 'mig'").set_index(["regime", "model"])
    runs = disbench.load_results(planted).query("step == 100 and model == 'ffvae' and beta == 4")
    by_seed = runs.pivot(index="seed", columns="regime", values="mig")
    row = found.loc["correlated", "ffvae beta=4"]
    assert row["mean"] == pytest.approx(by_seed.correlated.mean())
    assert row["drop"] == pytest.approx((by_seed.independent - by_seed.correlated).mean())
    assert (row.n, row.finished, row.planned, row.diverged, row.drop_pairs) == (4, 4, 4, 0, 4)
    assert found.loc["correlated", "drop"].tolist() == pytest.approx([0.1] * 6, abs=0.03)
    assert (found.loc["correlated"].drop_ci95_low > 0).all()
    assert found.standing.dropna().to_dict() == {
        (regime, "ffvae beta=16"): "best" for regime in ("independent", "correlated")
    }


def test_the_drop_is_paired_by_seed_and_positive_when_worse(made_up, table):
    for seed, level in enumerate([10, 50, 90, 20]):
        made_up.run({"reconstruction": level}, seed=seed)
    for seed, level in [(2, 92.1), (0, 11.9), (1, 52.0), (7, 500)]:
        made_up.run({"reconstruction": level}, seed=seed, regime="correlated")
    row = table(made_up.study()).iloc[1]
    assert (row.drop_pairs, row["drop"]) == (3, pytest.approx(2))
    assert 1.5 < row.drop_ci95_low < row.drop_ci95_high < 2.5


def test_a_lead_within_the_noise_is_called_a_tie(made_up, table, bench):
    scores = {"a": [0.80, 0.81, 0.82], "b": [0.6, 0.61, 0.62], "c": [0.1, 0.5, 0.9]}
    for model, values in scores.items():
        for seed, value in enumerate(values):
            made_up.run({"mig": value, "reconstruction": value}, model=model, seed=seed)
    db = made_up.study()
    assert table(db, "--metrics", "mig").standing.fillna("").tolist() == ["tied", "", "tied"]
    lower = table(db, "--metrics", "reconstruction", "--model", "a", "--model", "b")
    assert lower.standing.fillna("").tolist() == ["", "best"]
    assert "not distinguishable" in bench("report").words


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_score_that_blew_up_is_not_called_a_tie(made_up, table, bench, seeds):
    for model, values in {"sound": [30.25, 31, 29.5], "broken": [1e12, 29, 31]}.items():
        for seed in range(seeds):
            made_up.run({"reconstruction": values[seed]}, model=model, seed=seed)
    assert table(made_up.study()).standing.tolist() == ["tied", "unclear"]
    assert re.search(r"sound 30\.25.* broken \S+e\+1[12][^~]*\? Mean", bench("report").words)


def test_runs_are_counted_by_what_became_of_them(made_up, table, bench):
    for seed, status in enumerate(["trained", "trained", "diverged", "planned", "planned"]):
        made_up.run({"mig": seed} if status == "trained" else None, seed=seed, status=status)
    made_up.study()
    db = made_up.study(runs=made_up.runs[1:4])  # drops a finished run and an unfinished one
    assert table(db)[["n", "finished", "planned", "diverged"]].to_numpy().tolist() == [[2, 2, 4, 1]]
    assert table(db, "--current").planned.tolist() == [3]
    assert "2 / 4 / 1" in bench("report").out


def test_spearman_is_scipys_with_directions_aligned(planted, table):
    found = table(planted, "--spearman").set_index(["regime", "metric_a", "metric_b"])
    runs = disbench.load_results(planted).query("step == 100")
    for regime, part in [*runs.groupby("regime"), ("pooled", runs)]:
        for other, sign in [("irs", 1), ("translation", -1)]:
            row = found.loc[regime, "mig", other]
            assert row.spearman == pytest.approx(sign * stats.spearmanr(part.mig, part[other])[0])
            assert row.n == len(part)
    assert found.loc[("pooled", "mig", "translation"), "ci95_low"] > 0.8


def test_spearman_says_which_correlations_come_from_pooling_the_methods(made_up, bench):
    """All three scores tell the methods apart, but only mig and sap rank their runs alike."""
    for (lead, model), (seed, other) in product(enumerate("ab"), enumerate([2, 5, 0, 3, 1, 4])):
        scores = {"mig": seed, "sap": seed**2 / 5, "irs": other}
        made_up.run({k: 10 * lead + v for k, v in scores.items()}, model=model, seed=seed)
    report = disbench.report(made_up.study(), spearman=True, metrics=["mig", "sap", "irs"])
    assert (report.tables["spearman"].ci95_low > 0).all()
    found = report.tables["spearman-methods"].set_index(["model", "metric_a", "metric_b"])
    for model in "ab":
        own = found.loc[model]
        assert own.spearman["mig", "irs"] == pytest.approx(1 - 6 * 34 / (6**3 - 6))
        assert own.spearman["mig", "sap"] == pytest.approx(1)
        assert list(own.index[own.made_by_pooling]) == [("mig", "irs"), ("sap", "irs")]
    assert "correlation of mig and irs, sap and irs comes mainly from pooling" in " ".join(
        report.notes()
    )
    assert "pooling" not in bench("report", "--spearman", "--model", "a").out


def test_spearman_says_when_no_method_has_enough_runs_of_its_own(made_up, bench):
    for lead, seed in product(range(3), range(2)):
        made_up.run({"mig": lead + seed / 9, "sap": lead - seed / 9}, model="abc"[lead], seed=seed)
    made_up.study()
    assert "may show only how the methods differ" in bench("report", "--spearman").words


def test_the_most_disputed_run_is_the_planted_one(made_up, table, bench):
    for seed in range(10):
        made_up.run({"mig": seed, "higgins": seed, "sap": seed, "translation": -seed}, seed=seed)
    odd = made_up.run({"mig": -1, "higgins": 20, "sap": 4.5, "translation": -20}, seed=10)
    db = made_up.study()
    first = table(db, "--disagree", "mig", "translation").iloc[0]
    assert (first.run_id, first.beats_a, first.beats_b) == (odd.id, 0, 1)
    assert re.search(f"mig against higgins.*?- {odd.id}", bench("report", "--spearman").words)


def test_the_pareto_front_minds_each_direction(planted, table):
    found = table(planted, "--tradeoff", "reconstruction", "mig", "--regime", "correlated")
    front = set(found.model[found.pareto])
    assert {"ffvae beta=1", "ffvae beta=4", "ffvae beta=16"} <= front
    assert not {"beta_vae beta=4", "beta_vae beta=16"} & front
    runs = disbench.load_results(planted, regime="correlated", model="ffvae")
    errors = runs.query("step == 100").groupby("beta").mig.sem()
    assert found.y_standard_error[3:].tolist() == pytest.approx(errors.tolist())
    assert not table(planted, "--tradeoff", "beta", "mig").pareto.any()


@pytest.mark.parametrize("analysis", [("--sweep", "beta"), ("--tradeoff", "beta", "mig")])
def test_plus_minus_is_the_interval_of_the_table_of_scores(made_up, bench, analysis):
    for seed, mig in enumerate([0.1, 0.2, 0.6]):
        made_up.run({"mig": mig}, beta=4, seed=seed)
    made_up.study()
    (interval,) = re.findall(r"0\.300 ± [\d.]+", bench("report").words)
    assert interval in bench("report", *analysis).words
    assert float(interval.split()[-1]) > 0.4  # the standard error is 0.153


def test_a_sweep_has_a_line_for_each_value_of_the_other_setting(made_up, table):
    for alpha in (10, 100, 0):
        for gamma in (1, 2):
            for seed in (0, 1):
                made_up.run({"mig": alpha * gamma + seed}, alpha=alpha, gamma=gamma, seed=seed)
    found = table(made_up.study(), "--sweep", "alpha")
    assert found.pivot(index="model", columns="value", values="mean").T.to_dict("list") == {
        "vae gamma=1": [0.5, 10.5, 100.5],
        "vae gamma=2": [0.5, 20.5, 200.5],
    }


def test_a_sweep_over_a_regimes_setting_and_over_steps(made_up, table):
    for sigma in (0.1, 0.4):
        run = made_up.run({"mig": sigma}, regime="correlated", regime_params={"sigma": sigma})
        made_up.score(run, {"mig": 0}, step=0)
    db = made_up.study()
    found = table(db, "--sweep", "sigma")
    assert found[["regime", "value", "mean"]].to_numpy().tolist() == [
        ["correlated", 0.1, 0.1],
        ["correlated", 0.4, 0.4],
    ]
    assert table(db, "--sweep", "step")["mean"].tolist() == [0, 0.1, 0, 0.4]


def test_each_rule_picks_its_run_and_pays_its_regret(made_up, table, bench):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(500, 3))
    scores = {1: [(0.1, 9), (0.9, 8), (0.2, 1)], 4: [(0.6, 5), (0.6, 5), (0.6, 5)]}
    for beta, runs in scores.items():
        for seed, (mig, translation) in enumerate(runs):
            run = made_up.run({"mig": mig, "translation": translation}, beta=beta, seed=seed)
            mixing = rng.normal(size=(3, 3)) if beta == 1 else np.eye(3)[rng.permutation(3)]
            # Unused latents that agree across seeds must not count for beta 1.
            unused = 1e-3 * factors if beta == 1 else 1e-3 * rng.normal(size=(500, 3))
            logvar = np.tile([-4.0] * 3 + [0] * 3, (500, 1))
            made_up.codes(run, np.hstack([factors @ mixing, unused]), logvar)
    found = table(made_up.study(), "--selection").set_index("rule")
    regrets = {"oracle": 0, "translation": 0.7, "udr": 0.3, "random": 0.4}
    assert found.regret.dropna().to_dict() == pytest.approx(regrets)
    assert found.run_id["oracle"] == made_up.runs[1].id
    assert found.settings["udr"] == "vae beta=4"
    # The best run has beta 1, but the best mean, and the lowest mean translation, have beta 4.
    assert set(found.setting_name[["oracle", "translation", "udr"]]) == {"vae beta=4"}
    assert found.setting_value["oracle"] == pytest.approx(0.6)
    assert found.setting_regret["random"] == pytest.approx(0.1)
    assert re.search(r"vae 2 0\.600 .* beta=4", bench("report", "--selection").words)


def test_a_rule_that_cannot_work_says_why(made_up, bench):
    for seed in range(2):
        made_up.run({"mig": seed}, seed=seed)
        made_up.codes(made_up.run({"mig": seed}, seed=seed, model="qlae"), np.eye(5), None)
    made_up.run({"mig": 1}, model="lone")
    made_up.study()
    words = bench("report", "--selection").words
    for cause in ("cached codes", "Gaussian posterior", "two or more seeds", "with translation"):
        assert cause in words


def test_variance_goes_to_its_planted_source(planted, table):
    found = table(planted, "--variance", "--regime", "independent")
    shares = found.pivot(index="metric", columns="source", values="share")
    assert shares.loc["mig"].to_dict() == pytest.approx(
        {"method": 0.6, "hyperparameters": 0.4, "seed": 0}, abs=0.05
    )
    assert shares.hyperparameters["reconstruction"] > 0.98
    assert shares.seed["irs"] > 0.5


def test_curves_average_the_seeds_that_did_not_diverge(made_up, table):
    for seed, status in enumerate(["trained", "trained", "diverged"]):
        made_up.run(seed=seed, status=status, curves={"loss": [(50, 10**seed), (100, seed)]})
    found = table(made_up.study(), "--curves")
    assert found[["step", "mean", "lowest", "highest"]].to_numpy().tolist() == [
        [50, 5.5, 1, 10],
        [100, 0.5, 0, 1],
    ]


# Nothing to find


def _empty(made_up):
    return "There are no runs yet"


def _unfinished(made_up):
    made_up.run(status="planned")
    made_up.run(status="diverged", seed=1)
    return "No run has a score yet"


def _one_seed(made_up):
    made_up.run({"mig": 0.2, "reconstruction": 30}, beta=1)
    made_up.run({"mig": 0.1, "reconstruction": 35}, beta=1, regime="correlated")
    return "One seed gives no interval"


def _constant(made_up):
    for seed in range(5):
        made_up.run({"mig": 0.0, "reconstruction": 30}, seed=seed, beta=1)
    return "left out mig, reconstruction (it is constant)"


def _all_skipped(made_up):
    for seed in range(5):
        made_up.run({"mig": "needs factors", "reconstruction": "has none"}, seed=seed, beta=1)
    return "Skipped: mig in 5 runs of vae: needs factors."


def _disjoint(made_up):
    for seed in range(5):
        made_up.run({"mig": seed, "reconstruction": "has none"}, seed=seed, model="gan", beta=1)
        made_up.run({"mig": "in blocks", "reconstruction": seed}, seed=seed, beta=1)
        made_up.run(seed=seed, beta=1, dataset="other", status="planned")
    return "too few runs have both scores"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "case", [_empty, _unfinished, _one_seed, _constant, _all_skipped, _disjoint]
)
def test_thin_results_give_a_plain_message(made_up, bench, case, monkeypatch):
    message = case(made_up)
    made_up.study()
    named = ["--tradeoff", "mig", "reconstruction", "--disagree", "mig", "reconstruction"]
    named += ["--all", "--sweep", "beta"]
    assert message in bench("report", *named).words
    # The figures are made, but not turned into pixels, which is most of the time.
    monkeypatch.setattr(html, "render", lambda plot, kind: [bytes(20 * bool(draw(plot)))])
    for format in ("text", "markdown", "latex", "html"):
        page = re.sub(r'src="[^"]*"', "", bench("report", *named, "--format", format).out)
        assert not re.search(r"\b(nan|NaN|inf|None)\b", page)
    bench("report", *named, "--format", "csv", "--out", "tables/")
    bench("export")


def test_remarks_are_about_the_metrics_that_were_asked_for(made_up, bench):
    run = made_up.run({"mig": 0.5, "reconstruction": "has none"})
    made_up.score(run, {"dci.disentanglement": 1, "dci.completeness": 1}, warnings=["few rows"])
    made_up.study()
    said = {
        asked: [
            cause in bench("report", *asked.split()).words for cause in ("has none", "few rows")
        ]
        for asked in ("", "--metrics mig", "--metrics dci.completeness")
    }
    assert list(said.values()) == [[True, True], [False, False], [False, True]]


def test_warnings_with_one_cause_are_told_once(made_up, bench):
    for seed in range(3):
        scores = {"dci.disentanglement": seed, "dci.completeness": seed}
        made_up.score(made_up.run(seed=seed), scores, warnings=[f"only {90 + seed} rows"])
    made_up.study()
    words = bench("report").words
    assert words.count("Warning") == 1
    assert "dci.disentanglement in 3 runs of vae: for example, only 9" in words
