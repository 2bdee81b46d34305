"""The rows of a trial."""

from functools import cache

import numpy as np
import pytest

from disbench.datasets import DATASETS, REGIMES, UserData, split

DATA = DATASETS["cars3d"](train_size=4000, test_size=2000)
FACTORS = np.array(list(np.ndindex(DATA.info().factor_sizes)))
FIRST, SECOND = map(DATA.info().factor_names.index, DATA.info().default_pair)


@cache
def both(regime):
    return [split(DATA, REGIMES[regime](), FACTORS, kind) for kind in ("balanced", "biased")]


@pytest.mark.parametrize("regime", ["independent", "correlated", "held_out"])
def test_training_validation_and_test_rows_never_meet(regime):
    final, (balanced, biased) = split(DATA, REGIMES[regime](), FACTORS), both(regime)
    assert (balanced.train == biased.train).all()
    for trial in balanced, biased:
        assert (len(trial.train), len(trial.validation), len(trial.test)) == (4000, 2000, 0)
        trainable = np.union1d(trial.train, trial.candidates.rows)
        assert not np.isin(trial.validation, trainable).any()
        assert not np.isin(final.test, np.union1d(trainable, trial.validation)).any()


def test_biased_rows_follow_the_regime_and_balanced_ones_the_test_rows():
    def correlation(rows):
        return np.corrcoef(FACTORS[rows, FIRST], FACTORS[rows, SECOND])[0, 1]

    balanced, biased = both("correlated")
    assert correlation(balanced.validation) == pytest.approx(0, abs=0.07)
    assert correlation(biased.validation) == pytest.approx(correlation(biased.train), abs=0.03)
    assert correlation(biased.train) > 0.7
    fitted, judged = np.split(biased.validation, [2 * 2000 // 3])
    assert len(np.intersect1d(fitted, judged)) <= 1


def test_only_balanced_rows_show_the_withheld_combinations():
    info = DATA.info()
    withheld = REGIMES["held_out"]().resolve(info).withholds(FACTORS, info)
    balanced, biased = both("held_out")
    assert withheld[balanced.validation].mean() == pytest.approx(0.25, abs=0.03)
    assert not withheld[biased.validation].any()


def test_a_pair_stays_on_one_side(tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.random((600, 4, 4)), rng.integers(4, size=(600, 2))
    np.savez(tmp_path / "pairs.npz", images=images, factors=labels, clip=np.arange(600) // 6)
    data = UserData(path=tmp_path / "pairs.npz", pair_by="clip", test_size=40)
    trial, groups = split(data, REGIMES["independent"](), None, "balanced"), data.load().groups
    assert not set(groups[trial.train]) & set(groups[trial.validation])
