"""Distributions in a study, what is drawn from them, and the mistakes that are refused."""

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disbench.study.distributions import Distribution, draw
from disbench.study.load import load_study
from disbench.study.nodes import Node, StudyError
from disbench.study.remarks import remarks
from disbench.study.schema import study_schema

FROZEN = [4.2, 1.05, 2.1]
STUDY = {
    "dataset": {"name": "dsprites", "resolution": 8, "test_size": 500},
    "train": {"steps": 10},
    "metrics": ["mig", "dci", "reconstruction"],
    "tune": {"trials": 4, "seeds": 1},
}


def study(*more, without=(), **settings):
    model = {"name": "beta_vae", "architecture": "mlp_small", "beta": {"uniform": [1, 8]}}
    whole = STUDY | {"models": [model | settings, *more]}
    return {key: value for key, value in whole.items() if key not in without}


def values(trials, seed=0, annotation=float, **space):
    parsed = {key: Distribution.of(key, Node.of(v, ""), annotation) for key, v in space.items()}
    return np.array([[one[key].value for key in space] for one in draw(parsed, trials, seed)])


@given(st.integers(0, 2**32 - 1))
def test_sixteen_draws_fill_each_cell_of_a_four_by_four_grid_once(seed):
    drawn = values(16, seed, a={"choice": [0, 1, 2, 3]}, b={"choice": [0, 1, 2, 3]})
    assert sorted(map(tuple, drawn)) == list(np.ndindex(4, 4))


def test_draws_follow_their_distributions():
    even, log = values(1024, a={"uniform": [2, 6]}, b={"log_uniform": [1e-4, 1]}).T
    shares = [0.1, 0.25, 0.5, 0.9]
    assert np.quantile(even, shares) == pytest.approx([2.4, 3, 4, 5.6], abs=0.02)
    assert np.quantile(np.log10(log), shares) == pytest.approx([-3.6, -3, -2, -0.4], abs=0.01)
    whole = values(64, annotation=int, a={"uniform": [3, 6]})
    assert np.bincount(whole[:, 0]).tolist() == [0, 0, 0, 16, 16, 16, 16]


@given(st.floats(1e-6, 1e4), st.floats(1.001, 1e3), st.integers(1, 20))
def test_draws_have_three_digits_stay_in_range_and_keep_the_earlier_ones(low, ratio, trials):
    ends = [low, low * ratio]
    drawn = values(trials + 13, a={"log_uniform": ends}, b={"uniform": ends})
    assert all(v in ends or (float(f"{v:.3g}") == v and low < v < ends[1]) for v in drawn.flat)
    assert (
        values(trials, b={"uniform": ends}, a={"log_uniform": ends}) == drawn[:trials, ::-1]
    ).all()


def test_a_study_keeps_its_trials_in_every_version():
    assert values(3, beta={"log_uniform": [1, 16]}).ravel().tolist() == FROZEN
    assert values(3, 1, beta={"log_uniform": [1, 16]}).ravel().tolist() != FROZEN


def test_each_point_of_a_grid_and_each_regime_has_a_search_of_the_same_size():
    given = study("pca", latents=[4, 6]) | {"regimes": ["independent", "correlated"]}
    loaded = load_study(given)
    runs = {run.id: run for run in loaded.runs}
    assert [len(search.trials) for search in loaded.searches] == [4] * 4
    for search in loaded.searches:
        trials = [runs[run_id] for run_id in search.run_ids]
        assert len({(run.regime, run.params["latents"]) for run in trials}) == 1
        assert [{"beta": run.params["beta"]} for run in trials] == search.draws
    assert "Not tuned, since no setting is a distribution: pca." in remarks(loaded)


def test_training_settings_networks_and_encoders_can_be_tuned():
    train = {"optimizer": {"choice": ["adamw"]}, "weight_decay": {"log_uniform": [0.1, 1]}}
    choices = {"architecture": {"choice": ["mlp", "mlp_small"]}, "batch_size": {"uniform": [8, 9]}}
    given = study({"name": "pca", "latents": {"choice": [2, 3]}}, train=train, **choices)
    jsonschema.Draft202012Validator(study_schema()).validate(given)
    loaded = load_study(given)
    runs = {run.id: run for run in loaded.runs}
    for search in loaded.searches:
        for drawn, [run_id] in zip(search.draws, search.trials, strict=True):
            assert drawn.items() <= runs[run_id].params.items()
    assert [len(search.run_ids) for search in loaded.searches] == [4, 2]


def test_the_metric_may_be_a_part_or_one_of_several_settings():
    def judged(metric, **more):
        [search] = load_study(study() | {"tune": {"trials": 1, "metric": metric}} | more).searches
        return search

    assert judged("dci").score == "dci.disentanglement"
    assert judged("dci.completeness").score == "dci.completeness"
    assert (judged("reconstruction").sign, judged("reconstruction").label_free) == (-1, True)
    several = [{"name": "mig", "bins": [10, 20]}]
    assert judged({"name": "mig", "bins": 10}, metrics=several).estimator.params["bins"] == 10
    with pytest.raises(StudyError, match="matches 2 of the study's settings of mig"):
        judged("mig", metrics=several)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (study(beta={"uniform": []}), "is empty"),
        (study(beta={"choice": []}), "is empty"),
        (study(beta={"uniform": [2, 2]}), "range of beta is empty"),
        (study(beta={"uniform": [8, 1]}), r"reversed. Write \[1, 8\]"),
        (study(beta={"uniform": [1, 2, 3]}), "must be two numbers"),
        (study(beta={"uniform": ["1", 2]}), "must be two numbers"),
        (study(beta={"log_uniform": [0, 1]}), "no logarithm"),
        (study(beta={"loguniform": [1, 2]}), "Did you mean 'log_uniform'"),
        (study(beta={"uniform": [1, 2], "choice": [1]}), "Keep one"),
        (study(lr={"uniform": [0, 1]}), "lr must be greater than 0"),
        (study(latents={"uniform": [1.5, 4]}), "latents must be a valid integer"),
        (study(latents={"choice": [2, "many"]}), "latents must be a valid integer"),
        (study(architecture={"uniform": [1, 2]}), "architecture is not a number"),
        (study(without=["tune"]), "beta is a distribution, but the study has no `tune`"),
        (study() | {"tune": {"metric": "sap"}}, "'sap', which the study's `metrics` lack"),
        (study() | {"tune": {"trials": 0}}, "trials must be"),
        (study() | {"tune": {"trials": 10_000, "seeds": 20}}, "Lower tune.trials"),
        (study() | {"tune": {"validation": "test"}}, "'balanced' or 'biased'"),
        (study() | {"seeds": [0, 1_000_000]}, "reserved for tuning trials"),
        (study() | {"regimes": {"name": "correlated", "sigma": {"uniform": [1, 2]}}}, "only a"),
        (study() | {"dataset": {"name": "dsprites", "test_size": 10}}, "too few rows for three"),
        (study() | {"dataset": {"name": "mnist", "train_size": 60_000}}, "too few rows for three"),
        (
            study() | {"dataset": {"name": "dsprites", "test_size": 50}, "tune": {"metric": "dci"}},
            "dci needs 100 validation rows",
        ),
    ],
)
def test_mistakes_are_refused_while_the_study_is_read(given, message):
    with pytest.raises(StudyError, match=message):
        load_study(given)
