"""Scores by factor, and the mark on those that a regime tied."""

import io

import numpy as np
import pandas as pd
import pytest

import disbench
from disbench.datasets import Regime
from disbench.datasets.regimes import REGIMES

FACTORS = ("shape", "scale", "x", "y")
PAIR = [{"factors": ["scale", "x"], "correlation": 0.8}]
LOSS = np.array([0, 0.2, 0.3, 0])


def mig(regime, seed):
    """The seeds differ far more than the regimes do, so only pairing finds the loss."""
    noise = np.random.default_rng([seed, regime == "correlated"]).normal(0, 0.01, 4)
    return np.array([0.1, 0.5, 0.6, 0.7]) + 0.3 * seed - LOSS * (regime == "correlated") + noise


@pytest.fixture
def shifted(made_up):
    for regime in "independent", "correlated":
        for seed in range(5):
            scores = {"mig": mig(regime, seed).tolist(), "irs": 0.5, "dci.disentanglement": 0.4}
            scores["dci.completeness"] = [None, 0.1, 0.2, 0.3]
            made_up.run(scores, regime=regime, seed=seed, factors=FACTORS, joints=PAIR, tied="own")
    return made_up.study()


def test_the_table_has_a_row_for_each_factor_only_when_asked(shifted, bench):
    plain, found = disbench.load_results(shifted), disbench.load_results(shifted, per_factor=True)
    assert len(plain) == 10 and "factor" not in plain
    assert set(plain) - set(found) == {"irs", "dci.disentanglement"}
    assert set(found["model.tied"]) == {"own"}
    one = found.query("regime == 'correlated' and seed == 3")
    assert one.factor.tolist() == list(FACTORS)
    assert one.mig.tolist() == pytest.approx(mig("correlated", 3))
    assert one["dci.completeness"].tolist() == pytest.approx([np.nan, 0.1, 0.2, 0.3], nan_ok=True)
    assert one.tied.tolist() == [False, True, True, False]
    assert not found.query("regime == 'independent'").tied.any()
    exported = pd.read_csv(io.StringIO(bench("export", "--per-factor").out))
    assert exported.mig.tolist() == pytest.approx(found.mig.tolist())


def test_each_checkpoint_keeps_its_own_and_a_list_of_another_length_is_not_misread(made_up):
    run = made_up.run({"mig": [0.3, 0.4], "mine": [1, 2, 3]})
    made_up.score(run, {"mig": [0.1, 0.2]}, step=0)
    made_up.score(run, {"mig": [0.5, 0.6]}, split="train")
    found = disbench.load_results(made_up.study(), per_factor=True)
    assert found.mig.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert "mine" not in found


def test_without_scores_by_factor_the_table_is_empty_and_says_why(planted, caplog):
    assert disbench.load_results(planted, per_factor=True).empty
    assert "no run has a score by factor" in caplog.text


@pytest.mark.parametrize(
    ("recorded", "expected"), [({"tied": True}, True), ({"tied": False}, False), ({}, pd.NA)]
)
def test_a_users_regime_is_marked_only_by_its_record(made_up, recorded, expected):
    own = {"regime": "correlated", "regime_params": {"plugins": {"correlated": "ab"}}}
    made_up.run({"mig": [1, 2, 3, 4]}, factors=FACTORS, joints=[PAIR[0] | recorded], **own)
    assert disbench.load_results(made_up.study(), per_factor=True).tied.tolist()[1] is expected


def test_a_split_records_whether_its_regime_tied_the_pair():
    class Own(Regime):
        pass

    data = disbench.datasets.DATASETS["dsprites"](train_size=50, test_size=50)
    factors = np.random.default_rng(0).integers(data.info().factor_sizes, size=(737280, 5))
    for regime, tied in (
        (REGIMES["correlated"], True),
        (REGIMES["independent"], False),
        (Own, False),
    ):
        (joint,) = disbench.datasets.split(data, regime(), factors=factors).summary["joints"]
        assert joint["tied"] is tied


def test_the_report_finds_the_planted_loss_in_the_tied_factors(shifted, table, bench):
    found = table(shifted, "--per-factor", "--metrics", "mig")
    found = found[found.regime == "correlated"].set_index("factor")
    drops = np.array([mig("independent", seed) - mig("correlated", seed) for seed in range(5)])
    contrast = drops[:, 1:3].mean() - drops[:, [0, 3]].mean()
    assert found["drop"].tolist() == pytest.approx([*drops.mean(axis=0), contrast])
    assert found.drop_ci95_low.gt(0.1).tolist() == [False, True, True, False, True]
    assert found["mean"]["x"] == pytest.approx(np.mean([mig("correlated", s)[2] for s in range(5)]))
    words = bench("report", "--per-factor").words
    assert "shape scale (tied) x (tied) y" in words
    assert "scale and x (r = 0.80)" in words
    assert "dci.completeness" in words


def test_the_figure_marks_the_tied_factors_and_draws_their_drops(shifted):
    figures = disbench.report(shifted, per_factor=True, metrics="mig").figures
    (axes,) = figures["factor-drops-dsprites-correlated-mig"].axes
    bold = [label.get_text() for label in axes.get_yticklabels() if label.get_weight() == "bold"]
    assert bold == ["scale (tied)", "x (tied)"]
    dots = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
    assert dots == pytest.approx(LOSS, abs=0.02)


def test_a_rise_is_a_drop_where_lower_is_better(made_up, table):
    for regime, gap in ("independent", 0.1), ("unfair", 0.4):
        made_up.run({"fairness.parity_gap": [gap, 0.2]}, regime=regime)
    found = table(made_up.study(), "--per-factor")
    assert found["drop"].dropna().tolist() == pytest.approx([0.3, 0])


def test_factors_go_by_name_and_scorings_of_one_seed_count_once(made_up, table):
    made_up.run({"mig": [0.1, 0.2]}, factors=["scale", "pos_x"])
    external = {"model": "theirs", "kind": "external", "status": "external"}
    made_up.run({"mig": [0.5, 0.3]}, factors=["posX", "Scale"], codes="a", **external)
    made_up.run({"mig": [0.5, 0.9]}, factors=["scale", "pos_x"], codes="b", **external)
    found = table(made_up.study(), "--per-factor").query("model == 'theirs'").set_index("factor")
    assert found["mean"].to_dict() == pytest.approx({"scale": 0.4, "pos_x": 0.7})
    assert found.n.tolist() == [1, 1]


def test_a_score_without_factors_is_named(shifted, planted, bench):
    assert "no per-factor values: irs" in bench("report", "--per-factor", "--metrics", "irs").words
    assert "None of these scores" in bench("report", "--per-factor", "--db", planted).words


def test_show_has_the_runs_own_factors(shifted):
    shown = disbench.show("best", shifted, regime="correlated")
    assert shown.tables["factors"].mig.tolist() == pytest.approx(mig("correlated", 4))
    assert "scale (tied)" in shown.text()
