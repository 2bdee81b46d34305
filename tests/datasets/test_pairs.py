"""Pairs against their closed forms, and the presets of out-of-distribution splits."""

import hashlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disbench.datasets import REGIMES, DataError, GeneratedData, Regime, UserData, split
from disbench.datasets.factors import grid_factors
from disbench.datasets.pairs import Pairing, PairSampler


class Grid(GeneratedData):
    copies: int = 20

    def generate(self):
        kind, a, b = np.tile(grid_factors((3, 5, 6)), (self.copies, 1)).T
        return np.zeros((len(a), 4, 4)), {"kind": kind.astype(str), "a": a, "b": b}


class Low(Regime):
    def draw(self, factors, info, size, rng):
        return rng.choice(np.flatnonzero(factors[:, 1] < 2), size)


BAND = REGIMES["correlated"](factors=("a", "b"), sigma=0.2)
BOX = REGIMES["held_out"](ranges={"a": (3, 4), "b": (0, 2)})


def pairs(regime, pairing, count=60_000, data=None, seed=0):
    data = data or Grid()
    rows, dataset = split(data, regime), data.load()
    first, second = PairSampler(dataset, rows, pairing).draw(count, np.random.default_rng(seed))
    assert np.isin(first, rows.train).all() and not np.isin(second, rows.test).any()
    return dataset.factors[first], dataset.factors[second]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([Regime(), BAND, BOX, Low(), REGIMES["extrapolation"]()]),
    st.sampled_from(["observational", "interventional"]),
    st.sampled_from([1, 2]),
    st.integers(0, 99),
)
def test_a_partner_differs_in_k_factors_and_is_never_withheld(regime, name, changed, seed):
    data = Grid(copies=1)  # so that test rows leave holes in the grid
    first, second = pairs(regime, Pairing(name, changed), 300, data, seed)
    assert ((first != second).sum(axis=1) == changed).all()
    withheld = regime.resolve(data.info()).withholds(second, data.info())
    assert withheld is None or not withheld.any()


@pytest.mark.parametrize("name", ["observational", "interventional"])
def test_a_changed_factor_follows_the_regimes_conditional_or_is_uniform(name):
    first, second = pairs(BAND, Pairing(name))
    np.testing.assert_allclose((first != second).mean(axis=0), 1 / 3, atol=0.01)
    moved = (first[:, 1] == 1) & (first[:, 2] == 1) & (second[:, 2] != 1)
    band = np.exp(-0.5 * ((1 / 4 - np.arange(6) / 5) / 0.2) ** 2)
    expected = (band if name == "observational" else np.ones(6)) * (np.arange(6) != 1)
    found = np.bincount(second[moved, 2], minlength=6)
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.03)


def test_observational_pairs_stay_within_a_users_regime():
    assert pairs(Low(), Pairing())[1][:, 1].max() == 1
    assert pairs(Low(), Pairing("interventional"))[1][:, 1].max() == 4


def test_a_random_number_of_changes_is_uniform():
    first, second = pairs(Regime(), Pairing(changed="random"))
    assert np.bincount((first != second).sum(axis=1)) / len(first) == pytest.approx(
        [0, 0.5, 0.5], abs=0.01
    )


def test_laplace_steps_follow_their_formula_and_spare_categorical_factors():
    first, second = pairs(Regime(), Pairing("laplace", step_rate=2.0), 200_000)
    assert (first[:, 0] == second[:, 0]).all() and (first != second).any(axis=1).all()
    found = np.bincount(second[(first[:, 2] == 0) & (second[:, 2] != 0), 2])[1:]
    expected = np.exp(-np.arange(1, 6) * 2 / np.log(6))
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.012)


def test_laplace_steps_move_the_categorical_factors_that_are_named():
    first, second = pairs(Regime(), Pairing("laplace", changing_categories=("kind",)))
    found = np.bincount(second[(first[:, 0] == 0) & (first[:, 2] != second[:, 2]), 0])
    expected = np.exp(-np.arange(3) / np.log(3))
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.02)


def test_own_pairs_come_from_a_column_and_stay_on_one_side(tmp_path):
    videos = np.random.default_rng(0).permutation(np.arange(300) // 3)
    np.savez(tmp_path / "own.npz", images=videos[:, None] / 100 + [0, 0], video=videos)
    data = UserData(path=tmp_path / "own.npz", pair_by="Video")
    rows, dataset = split(data, Regime()), data.load()
    first, second = PairSampler(dataset, rows, Pairing("given")).draw(
        2000, np.random.default_rng(0)
    )
    assert (first != second).all() and (dataset.images(first) == dataset.images(second)).all()
    assert not set(videos[rows.train]) & set(videos[rows.test]) and not dataset.info.factor_names
    assert len(set(zip(first, second, strict=True))) > 450  # of 80 × 6


def test_pairs_that_the_data_cannot_give_are_refused():
    with pytest.raises(DataError, match="must be under 3"):
        pairs(Regime(), Pairing(changed=3))
    with pytest.raises(DataError, match="needs a data set with `pair_by`"):
        pairs(Regime(), Pairing("given"))


@pytest.mark.parametrize("name", ["interpolation", "extrapolation", "composition"])
def test_a_preset_leaves_about_its_share_of_dsprites(name):
    from disbench.datasets import DATASETS

    info = DATASETS["dsprites"]().info()
    grid, regime = grid_factors(info.factor_sizes), REGIMES[name]().resolve(info)
    kept = grid[~regime.withholds(grid, info)]
    assert len(kept) / len(grid) == pytest.approx(0.3, abs=0.04)
    unseen = [set(range(size)) - set(kept[:, k]) for k, size in enumerate(info.factor_sizes)]
    expected = {
        "interpolation": {3, 7, 10, 14, 17, 21, 24, 28},
        "extrapolation": set(range(24, 32)),
        "composition": set(),
    }
    assert not unseen[0] and unseen[3] == expected[name]
    if name == "composition":
        assert not ((kept[:, 3] == 31) & (kept[:, 4] == 31)).any()


@pytest.mark.parametrize("at_once", [999, 1 << 30])
@pytest.mark.parametrize(
    ("pairing", "released"),
    [
        (Pairing("observational", 1), "2f6391031af2"),
        (Pairing("observational", 2), "2bb28c37fa7c"),
        (Pairing("observational", "random"), "7f92d04ccc0b"),
        (Pairing("interventional", "random"), "eebdafea9e1b"),
        (Pairing("laplace"), "fbef6392cf79"),
    ],
)
def test_pairs_are_the_second_releases_whatever_is_drawn_at_once(
    pairing, released, at_once, monkeypatch
):
    monkeypatch.setattr("disbench.datasets.pairs._AT_ONCE", at_once)
    data = Grid(copies=1)
    drawn = PairSampler(data.load(), split(data, BAND), pairing).draw(
        5000, np.random.default_rng(0)
    )
    assert hashlib.sha256(np.array(drawn, "<i8").tobytes()).hexdigest().startswith(released)


class Fine(GeneratedData):
    def generate(self):
        a, b, c = grid_factors((400, 3, 2)).T
        return np.zeros((len(a), 4, 4)), {"a": a, "b": b, "c": c}


@pytest.mark.parametrize("pairing", [Pairing(), Pairing(changed=2), Pairing("laplace")])
def test_memory_does_not_grow_with_rows_times_proposals(pairing, monkeypatch):
    monkeypatch.setattr("disbench.datasets.pairs._AT_ONCE", 1 << 16)
    sampler = PairSampler(Fine().load(), split(Fine(), BAND), pairing)
    tracemalloc.start()
    sampler.draw(20_000, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # one array of all the proposals would take 40 MB or more
