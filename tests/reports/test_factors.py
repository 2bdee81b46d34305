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
