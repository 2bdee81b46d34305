"""Scores that flatter noise say so, and never of a code that holds a factor."""

import numpy as np
import pytest

from disbench.metrics import make_sample, score_sample

FLATTERERS = [
    *("dci_lasso", "irs", "modularity", "infomec", "pairwise_entanglement"),
    {"name": "dci", "trees": 3, "max_depth": [3, 3]},
    {"name": "dci_boosted", "stages": 10},
    {"name": "downstream", "probe": "logistic", "sizes": [100, 300]},
]
ROWS = 600
RNG = np.random.default_rng(0)
FACTORS = RNG.integers((3, 4), size=(ROWS, 2)).astype(float)
NOISE = RNG.standard_normal((ROWS, 3))
GAPPY = np.where(RNG.random(FACTORS.shape) < 0.1, np.nan, FACTORS)
RARE = (RNG.random((ROWS, 2)) < 0.95).astype(float)


def warned(codes, factors):
    scored = score_sample(make_sample(codes, factors), FLATTERERS)
    return [any("meaningless" in text for text in item.evaluation.warnings) for item in scored]


@pytest.mark.parametrize("factors", [FACTORS, GAPPY], ids=["whole", "gaps"])
def test_noise_is_called_meaningless(factors):
    assert all(warned(NOISE, factors))


def test_a_lucky_guess_is_no_prediction():
    rng, probe = np.random.default_rng(1), FLATTERERS[-1] | {"sizes": [100, 200]}
    for _ in range(5):
        sample = make_sample(rng.standard_normal((300, 3)), rng.integers(2, size=(300, 5)))
        assert "meaningless" in str(score_sample(sample, [probe])[0].evaluation.warnings)


@pytest.mark.parametrize(
    ("codes", "factors"),
    [
        (FACTORS[:100], FACTORS[:100]),
        (RARE, RARE),
        (FACTORS + NOISE[:, :2], FACTORS),
        (np.c_[NOISE, FACTORS[:, 1]], FACTORS),
        (np.c_[NOISE, FACTORS[:, 1]], GAPPY),
    ],
    ids=["few rows", "rare classes", "noisy", "one factor held", "one held, with gaps"],
)
def test_a_code_that_holds_something_is_not(codes, factors):
    assert not any(warned(codes, factors))
