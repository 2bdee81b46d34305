import warnings
from pathlib import Path

import numpy as np
import pytest

from disbench.metrics import MetricWarning, score


@pytest.fixture(scope="session")
def case():
    """Load a reference case by its file name."""

    def load(name):
        with np.load(Path(__file__).parent / "cases" / name) as archive:
            return dict(archive)

    return load


@pytest.fixture(scope="session")
def aligned():
    """Make (codes, factors): one noisy latent per factor, then latents of pure noise."""

    def make(rows=1200, sizes=(3, 4, 5), idle=1, noise=0.05, seed=0):
        rng = np.random.default_rng(seed)
        factors = rng.integers(sizes, size=(rows, len(sizes)))
        codes = factors + noise * rng.standard_normal(factors.shape)
        return np.hstack([codes, rng.standard_normal((rows, idle))]), factors

    return make


@pytest.fixture(scope="session")
def scored():
    """Call `score`, and return its scores with the text of its warnings. Any other one fails."""

    def call(*args, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", MetricWarning)
            scores = score(*args, **options)
        return scores, "\n".join(str(warning.message) for warning in caught)

    return call


@pytest.fixture(scope="session")
def quick_metrics():
    """Every metric of codes and factors, at small settings."""
    groups = {"train_groups": 500, "test_groups": 300}
    return [
        *("mig", "sap", "sap_r2", "sap_svc", "irs", "modularity", "explicitness", "infomec"),
        *("mcc", "dci_lasso"),
        {"name": "dci", "trees": 3},
        {"name": "dci_boosted", "stages": 3},
        {"name": "higgins", **groups},
        {"name": "kim_mnih", **groups},
    ]
