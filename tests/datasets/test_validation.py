"""The rows of a trial."""

import numpy as np
import pytest

from disbench.datasets import DATASETS, REGIMES, UserData, split

DSPRITES = DATASETS["dsprites"](train_size=20_000, test_size=4000)
SCALE, POS_X = 1, 3


@pytest.fixture(scope="module")
def factors():
    return DSPRITES.factor_indices()


def both(regime, factors):
    return [split(DSPRITES, REGIMES[regime](), factors, kind) for kind in ("balanced", "biased")]


@pytest.mark.parametrize("regime", ["independent", "correlated", "held_out"])
def test_training_validation_and_test_rows_never_meet(regime, factors):
    final, (balanced, biased) = split(DSPRITES, REGIMES[regime](), factors), both(regime, factors)
    assert (balanced.train == biased.train).all()
    for trial in balanced, biased:
        assert (len(trial.train), len(trial.validation), len(trial.test)) == (20_000, 4000, 0)
        trainable = np.union1d(trial.train, trial.candidates.rows)
        assert not np.isin(trial.validation, trainable).any()
        assert not np.isin(final.test, np.union1d(trainable, trial.validation)).any()


def test_biased_rows_follow_the_regime_and_balanced_ones_the_test_rows(factors):
    def correlation(rows):
        return np.corrcoef(factors[rows, SCALE], factors[rows, POS_X])[0, 1]

    balanced, biased = both("correlated", factors)
    assert correlation(balanced.validation) == pytest.approx(0, abs=0.05)
    assert correlation(biased.validation) == pytest.approx(correlation(biased.train), abs=0.03)
    assert correlation(biased.train) > 0.7
    fitted, judged = np.split(biased.validation, [2 * 4000 // 3])
    assert len(np.intersect1d(fitted, judged)) <= 1


def test_only_balanced_rows_show_the_withheld_combinations(factors):
    info = DSPRITES.info()
    withheld = REGIMES["held_out"]().resolve(info).withholds(factors, info)
    balanced, biased = both("held_out", factors)
    assert withheld[balanced.validation].mean() == pytest.approx(0.25, abs=0.03)
    assert not withheld[biased.validation].any()


def test_a_pair_stays_on_one_side(tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.random((600, 4, 4)), rng.integers(4, size=(600, 2))
    np.savez(tmp_path / "pairs.npz", images=images, factors=labels, clip=np.arange(600) // 6)
    data = UserData(path=tmp_path / "pairs.npz", pair_by="clip", test_size=40)
    trial, groups = split(data, REGIMES["independent"](), None, "balanced"), data.load().groups
    assert not set(groups[trial.train]) & set(groups[trial.validation])
