"""Changes of the input that a metric's definition cannot see."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**32 - 1)
few = settings(max_examples=3)


def entangled(aligned, seed):
    rng = np.random.default_rng(seed)
    codes, factors = aligned(rows=240, noise=0.3, seed=seed)
    return codes @ (np.eye(4) + 0.4 * rng.normal(size=(4, 4))), factors, rng


def without(metrics, *names):
    return [m for m in metrics if (m if isinstance(m, str) else m["name"]) not in names]


@few
@given(seed=SEEDS)
def test_row_order(seed, aligned, quick_metrics, scored):
    codes, factors, rng = entangled(aligned, seed)
    logvar, order = rng.uniform(-4, 0, codes.shape), rng.permutation(len(codes))
    metrics = [*quick_metrics, "mig_sampling", "total_correlation"]
    expected, _ = scored(codes, factors, metrics, logvar=logvar)
    assert scored(codes[order], factors[order], metrics, logvar=logvar[order])[0] == expected


@few
@given(seed=SEEDS, order=st.permutations(range(4)))
def test_latent_order(seed, order, aligned, quick_metrics, scored):
    codes, factors, rng = entangled(aligned, seed)
    logvar = rng.uniform(-4, 0, codes.shape)
    metrics = [*without(quick_metrics, "dci", "dci_boosted"), "mig_sampling"]
    expected, _ = scored(codes, factors, metrics, logvar=logvar)
    scores, _ = scored(codes[:, order], factors, metrics, logvar=logvar[:, order])
    assert scores == pytest.approx(expected, abs=0.01)


def test_trees_are_invariant_up_to_their_random_ties(aligned, scored):
    codes, factors = aligned(noise=0.7)
    boosted = {"name": "dci_boosted", "stages": 3}
    metrics = [{"name": "dci", "trees": 10, "max_depth": [3, 3, 3]}, boosted]
    expected, _ = scored(codes, factors, metrics)
    assert scored(codes[:, [2, 0, 3, 1]], factors, metrics)[0] == pytest.approx(expected, abs=0.01)
    relabelled, _ = scored(codes, np.array([3, 0, 4, 1, 2])[factors], [boosted])
    assert relabelled == pytest.approx({name: expected[name] for name in relabelled}, abs=0.01)


@few
@given(seed=SEEDS, labels=st.permutations(["e", "d", "c", "b", "a"]))
def test_relabelling_factors(seed, labels, aligned, quick_metrics, scored):
    codes, factors, rng = entangled(aligned, seed)
    ordered = ("sap_r2", "dci", "dci_lasso", "mcc")
    metrics = [*without(quick_metrics, *ordered, "dci_boosted"), "mig_sampling"]
    options = {"logvar": rng.uniform(-4, 0, codes.shape), "categorical": [0, 1, 2]}
    expected, _ = scored(codes, factors, metrics, **options)
    scores, _ = scored(codes, np.array(labels)[factors], metrics, **options)
    assert scores == pytest.approx(expected, abs=0.01)


@given(seed=SEEDS, scale=st.floats(0.01, 100), shift=st.floats(-100, 100))
def test_units_of_ordered_factors(seed, scale, shift, aligned, scored):
    codes, factors, _ = entangled(aligned, seed)
    metrics = ["mig", "sap", "sap_r2", "irs", "mcc", "dci_lasso"]
    expected, _ = scored(codes, factors, metrics)
    assert scored(codes, factors * scale + shift, metrics)[0] == pytest.approx(expected)


@given(seed=SEEDS, order=st.permutations(range(3)))
def test_factor_order_and_units_of_latents(seed, order, aligned, scored):
    codes, factors, rng = entangled(aligned, seed)
    metrics = ["mig", "modularity", "sap", "sap_r2", "mcc", "dci_lasso"]
    expected, _ = scored(codes, factors, metrics)
    rescaled = codes * 10 ** rng.uniform(-3, 3, size=4) + rng.normal(size=4)
    assert scored(rescaled, factors[:, order], metrics)[0] == pytest.approx(expected)
