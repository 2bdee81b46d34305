"""`--power` against textbook values, and against simulated studies of the size that it asks for."""

import numpy as np
import pytest
from scipy import stats

import disbench
from disbench.reports.power import seeds_needed, spread_of


@pytest.mark.parametrize(
    ("effect", "paired", "unpaired"), [(0.2, 199, 394), (0.5, 34, 64), (0.8, 15, 26)]
)
def test_the_seeds_are_the_textbook_ones_for_cohens_effects(effect, paired, unpaired):
    assert seeds_needed(effect, 1) == paired
    assert seeds_needed(effect / 2**0.5, 2) == unpaired


def test_extreme_effects_need_two_seeds_or_too_many():
    assert [seeds_needed(effect, 1) for effect in (1e6, 50, 1e-3)] == [2, 2, np.inf]


@pytest.mark.parametrize("deviations", [(0.04,), (0.1,), (0.05, 0.05), (0.02, 0.08)])
@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_that_many_seeds_find_the_difference_four_times_in_five(deviations, alpha):
    rng = np.random.default_rng(0)
    spread = spread_of([rng.normal(0, d, 100_000) for d in deviations])
    needed = seeds_needed(0.05 / spread.deviation, spread.freedom_per_seed, alpha)

    def found(seeds):
        first, *second = (rng.normal(0, d, (20_000, seeds)) for d in deviations)
        if second:
            return stats.ttest_ind(first + 0.05, *second, axis=1, equal_var=False).pvalue < alpha
        return stats.ttest_1samp(first + 0.05, 0, axis=1).pvalue < alpha

    assert found(needed).mean() > 0.79
    assert found(needed - 1).mean() < 0.81


@pytest.mark.parametrize("deviations", [(0.1,), (0.06, 0.08)])
def test_the_interval_from_five_seeds_covers_the_true_spread(deviations):
    rng = np.random.default_rng(0)
    pilots = (spread_of([rng.normal(0, d, 5) for d in deviations]) for _ in range(2000))
    low, high = np.transpose([spread.interval() for spread in pilots])
    assert np.mean((low < 0.1) & (high > 0.1)) == pytest.approx(0.95, abs=0.02)


@pytest.fixture
def pilot(made_up):
    for seed, (shared, own) in enumerate([(0.1, -0.1), (0.5, 0.0), (0.9, 0.1)]):
        made_up.run({"mig": shared}, seed=seed)
        made_up.run({"mig": shared + own + 0.2}, seed=seed, model="beta_vae")
        made_up.run({"mig": own}, seed=seed + 10, model="factor_vae")
    made_up.run({"mig": 0.1}, model="lone")
    return made_up.study()


def test_each_comparison_gets_the_spread_of_its_own_test(pilot, table):
    found = table(pilot, "--power", "0.05").set_index("model")
    assert set(found.baseline) == {"beta_vae"}
    assert found.test[["vae", "factor_vae"]].tolist() == ["paired", "Welch"]
    assert found.deviation[["vae", "factor_vae"]].tolist() == pytest.approx([0.1, 0.26**0.5])
    row = found.loc["vae"]
    assert row.seeds_ci95_low < row.seeds == 34 < row.seeds_corrected < row.seeds_ci95_high
    assert row.seeds_corrected == seeds_needed(0.5, 1, alpha=0.05 / 3)
    assert np.isnan(found.seeds["lone"])


def test_against_names_the_baseline(pilot, bench):
    assert "mig, against vae" in bench("report", "--power", "0.05", "--against", "vae").words


@pytest.mark.parametrize("difference", [0, -0.05, float("nan"), float("inf"), True])
def test_a_difference_must_be_a_positive_number(pilot, difference):
    with pytest.raises(disbench.UsageError, match="--power"):
        disbench.report(pilot, power=difference)
