"""SmallNORB's `instance` is not scored unless asked for."""

import numpy as np
import pytest

from disbench import score_codes
from disbench.datasets import DATASETS
from disbench.metrics import METRICS
from disbench.metrics.supervised import SupervisedMetric

INFO = DATASETS["smallnorb"]().info()
rng = np.random.default_rng(0)
FACTORS = rng.integers(INFO.factor_sizes, size=(3000, 5))
SEEN = np.delete(FACTORS, 1, axis=1)
CODES = SEEN + rng.normal(0, 1e-3, SEEN.shape)


def test_a_code_of_the_four_other_factors_is_perfect():
    def mig(**settings):
        return score_codes(CODES, FACTORS, {"name": "mig", **settings}, dataset="smallnorb")

    assert mig().values == score_codes(CODES, SEEN, "mig").values
    assert mig().values["mig"] > 0.98
    assert mig().warnings == []
    assert mig(leave_out=[]).values["mig"] == pytest.approx(0.8 * mig().values["mig"], abs=0.01)
    assert np.isnan(mig(leave_out=["Azimuth"]).metrics[0].evaluation.per_factor["mig"][3])


def test_depths_are_still_given_for_every_factor():
    five = {"name": "dci", "trees": 2, "max_depth": [3, 1, 4, 5, 3]}
    four = five | {"max_depth": [3, 4, 5, 3]}
    found = score_codes(CODES, FACTORS, five, dataset="smallnorb").values
    assert found == pytest.approx(score_codes(CODES, SEEN, four).values)


@pytest.mark.parametrize("name", [n for n in METRICS if issubclass(METRICS[n], SupervisedMetric)])
def test_the_stored_settings_keep_old_and_new_scores_apart(name):
    def stored(dataset, **settings):
        return METRICS[name](**settings).resolve(dataset, INFO.factor_names).model_dump(mode="json")

    old = stored("smallnorb", leave_out=())
    assert "leave_out" not in old
    assert stored("user") == old
    assert stored("smallnorb") == old | {"leave_out": ["instance"]}
