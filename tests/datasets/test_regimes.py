import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from disbench.datasets import DATASETS, REGIMES, DataError, UserData, split
from disbench.datasets.generalisation import PRESETS

DSPRITES = DATASETS["dsprites"]()


def regime(name, **settings):
    return REGIMES[name].model_validate_json(json.dumps(settings), strict=True)


def resolved(name, **settings):
    return regime(name, **settings).resolve(DSPRITES.info())


def band(rows, columns, sigma=0.2):
    gap = np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns)
    return np.exp(-(gap**2) / (2 * sigma**2))


def joint_of(factors, shape):
    counts = np.zeros(shape)
    np.add.at(counts, tuple(factors.T), 1)
    return counts


def assert_drawn_from(counts, weights):
    """A χ² test, with the cells too rare for it pooled."""
    expected = weights / weights.sum() * counts.sum()
    assert counts[expected == 0].sum() == 0
    common = expected >= 5
    observed, predicted = list(counts[common]), list(expected[common])
    if expected[~common].sum() > 0:
        observed.append(counts[~common].sum())
        predicted.append(expected[~common].sum())
    assert stats.chisquare(observed, predicted).pvalue > 1e-4


@pytest.fixture(scope="module")
def factors():
    return DSPRITES.load().factors


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """A user's set in which some combinations are far more common than others."""
    rng = np.random.default_rng(0)
    columns = [rng.choice(3, 20_000, p=[0.8, 0.15, 0.05]), rng.integers(4, size=20_000)]
    path = tmp_path_factory.mktemp("uneven") / "data.npz"
    images = rng.integers(256, size=(20_000, 4, 4), dtype=np.uint8)
    np.savez(path, images=images, factors=np.column_stack(columns), factor_names=["a", "b"])
    return path


def test_all_regimes_share_balanced_test_rows_and_never_train_on_them(factors):
    splits = [split(DSPRITES, kind()) for kind in REGIMES.values()]
    test = splits[0].test
    assert len(np.unique(test)) == 50_000
    for rows in splits:
        assert np.array_equal(rows.test, test)
        assert len(rows.train) == 200_000
        assert not np.isin(rows.train, test).any()
        assert json.loads(json.dumps(rows.summary, allow_nan=False)) == rows.summary
    for prefix in (test, test[:3_000]):
        assert_drawn_from(joint_of(factors[prefix][:, [0, 1, 3]], (3, 6, 32)), np.ones((3, 6, 32)))


@given(st.sampled_from(list(REGIMES)), st.integers(0, 2**32 - 1), st.integers(500, 15_000))
def test_no_regime_trains_on_a_test_row_of_a_users_set(uneven, name, seed, test_size):
    rows = split(UserData(path=uneven, split_seed=seed, test_size=test_size), regime(name))
    assert (len(rows.train), len(set(rows.test))) == (20_000 - test_size, test_size)
    assert not np.isin(rows.train, rows.test).any()


UNFAIR = (np.arange(3)[:, None] / 3) ** 1 + (np.arange(32) / 32) ** 3


@pytest.mark.parametrize(
    ("chosen", "columns", "weights"),
    [
        (regime("independent"), [1, 3], np.ones((6, 32))),
        (regime("correlated"), [1, 3], band(6, 32)),
        (regime("correlated"), [0, 4], np.ones((3, 32))),
        (regime("correlated", sigma=0.05, inverse=True), [1, 3], band(6, 32, 0.05)[:, ::-1]),
        (
            regime("correlated", pairs=[["shape", "scale"], ["pos_x", "scale"]], sigma=0.4),
            [0, 1, 3],
            band(3, 6, 0.4)[:, :, None] * band(6, 32, 0.4),
        ),
        (
            regime("confounded", factor="scale", sigma=0.4),
            [0, 1, 3],
            band(3, 6, 0.4)[:, :, None]
            * band(6, 32, 0.4)
            * (band(6, 40, 0.4).sum(axis=1) * band(6, 32, 0.4).sum(axis=1))[:, None],
        ),
        (regime("unfair"), [0, 3], UNFAIR),
        (regime("unfair", factors=["pos_x", "shape"], exponents=[3, 1]), [0, 3], UNFAIR),
    ],
)
def test_sampled_joints_match_their_formulas(factors, chosen, columns, weights):
    train = split(DSPRITES, chosen).train
    assert_drawn_from(joint_of(factors[train][:, columns], weights.shape), weights)


def test_the_joint_is_the_formulas_even_on_uneven_data(uneven):
    summary = split(UserData(path=uneven), regime("correlated", sigma=0.5)).summary
    assert_drawn_from(np.array(summary["joints"][0]["counts"]), band(3, 4, 0.5))


def test_a_very_narrow_band_does_not_underflow(uneven):
    (joint,) = split(UserData(path=uneven), regime("correlated", sigma=1e-6)).summary["joints"]
    assert joint["correlation"] == pytest.approx(1)


def test_the_summary_describes_the_rows_drawn(factors):
    rows = split(DSPRITES, regime("correlated", inverse=True))
    (joint,) = rows.summary["joints"]
    drawn = factors[rows.train][:, [1, 3]]
    assert joint["factors"] == ["scale", "pos_x"]
    assert np.array_equal(joint["counts"], joint_of(drawn, (6, 32)))
    assert joint["correlation"] == pytest.approx(stats.pearsonr(*drawn.T).statistic, abs=1e-6)
    assert rows.summary["distinct_train_rows"] == len(set(rows.train))
    assert len(rows.held_out) == 0


def test_held_out_withholds_exactly_its_combinations(factors):
    boxes = [{"shape": 2, "scale": [4, 5]}, {"scale": 0, "pos_x": [0, 7]}]
    rows = split(DSPRITES, regime("held_out", combinations=boxes))
    allowed = np.ones((3, 6, 32))
    allowed[2, 4:] = allowed[:, 0, :8] = 0
    assert_drawn_from(joint_of(factors[rows.train][:, [0, 1, 3]], allowed.shape), allowed)
    withheld = allowed[tuple(factors[rows.test][:, [0, 1, 3]].T)] == 0
    assert np.array_equal(rows.held_out, rows.test[withheld])


def test_held_out_needs_test_rows_to_score():
    spec = DATASETS["dsprites"](test_size=3)
    with pytest.raises(DataError, match="nothing to score"):
        split(spec, regime("held_out", ranges={"pos_x": 0, "pos_y": 0}))


def test_rows_follow_from_the_split_seed_for_ever():
    """Stored runs name these rows, so a change here needs new recipe versions."""
    rows = split(DSPRITES, regime("correlated"))
    assert (rows.train[:3].tolist(), rows.test[:3].tolist()) == (
        [90685, 318520, 17766],
        [514237, 203957, 468574],
    )
    other = split(DATASETS["dsprites"](split_seed=1), regime("correlated"))
    assert np.isin(other.test, rows.test).mean() < 0.1


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("correlated", {}, {"factors": ["pos_x", "scale"], "sigma": 0.2}),
        ("correlated", {"sigma": 1.0}, {"pairs": [["scale", "pos_x"]], "sigma": 1}),
        (
            "correlated",
            {"pairs": [["pos_y", "pos_x"], ["shape", "scale"]]},
            {"pairs": [["scale", "shape"], ["pos_x", "pos_y"]]},
        ),
        ("confounded", {}, {"factor": "scale"}),
        ("unfair", {}, {"factors": ["pos_x", "shape"], "exponents": [3, 1]}),
        ("held_out", {}, {"ranges": {"pos_x": [16, 31], "scale": [3, 5]}}),
        (
            "held_out",
            {"ranges": {"scale": 1, "shape": [0, 0]}},
            {"combinations": [{"shape": 0, "scale": [1, 1]}]},
        ),
    ],
)
def test_equivalent_spellings_resolve_to_one_form(name, one, other):
    first, second = resolved(name, **one), resolved(name, **other)
    assert first.model_dump_json() == second.model_dump_json()
    assert len({first, second, resolved(name, **first.model_dump(mode="json"))}) == 1


@pytest.mark.parametrize(
    ("name", "settings", "setting", "message"),
    [
        ("correlated", {"factors": ["scale", "pos_xx"]}, "factors", "Did you mean 'pos_x'"),
        ("correlated", {"factors": ["scale", "scale"]}, "factors", "paired with itself"),
        ("correlated", {"pairs": [["scale", "shape"], ["shape", "scale"]]}, "pairs", "twice"),
        ("correlated", {"factors": ["a", "b"], "pairs": [["a", "b"]]}, "pairs", "not both"),
        ("confounded", {"factor": "shap"}, "factor", "Did you mean 'shape'"),
        ("held_out", {"ranges": {"shape": 1}}, "ranges", "two or more"),
        ("held_out", {"ranges": {}}, "ranges", "two or more"),
        ("held_out", {"ranges": {"shape": 3, "scale": 0}}, "ranges", "from 0 to 2"),
        ("held_out", {"ranges": {"shape": [2, 1], "scale": 0}}, "ranges", "not a range"),
        ("held_out", {"ranges": {"shape": [0, 2], "scale": [0, 5]}}, "ranges", "every row"),
    ],
)
def test_bad_regimes_are_refused_without_data(empty_home, name, settings, setting, message):
    with pytest.raises(DataError, match=message) as refusal:
        resolved(name, **settings)
    assert refusal.value.setting == setting


@pytest.mark.parametrize(
    "name", [name for name in REGIMES if name not in {"independent", *PRESETS}]
)
def test_regimes_say_what_a_data_set_lacks(name):
    with pytest.raises(DataError, match="two or more factors"):
        regime(name).resolve(DATASETS["mnist"]().info())
    with pytest.raises(DataError, match=r"no default factors.*smiling"):
        regime(name).resolve(DATASETS["celeba"]().info())


@pytest.mark.parametrize("name", PRESETS)
def test_presets_need_ordered_factors(name):
    with pytest.raises(DataError, match="ordered factors of 3 values or more"):
        regime(name).resolve(DATASETS["colored_mnist"]().info())
