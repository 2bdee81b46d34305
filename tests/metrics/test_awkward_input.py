"""Inputs on which published implementations return NaN, crash or mislead."""

import numpy as np
import pandas as pd
import pytest

from disbench.metrics import InputError, make_sample, score, score_sample


def absent(scores):
    return {name for name, value in scores.items() if np.isnan(value)}


@pytest.mark.parametrize("metric", ["dci_lasso", {"name": "dci", "trees": 3}])
def test_a_latent_that_no_predictor_uses(metric, aligned, scored):
    scores, _ = scored(*aligned(idle=3), [metric])
    assert list(scores.values())[:2] == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    "values",
    [(0, 0), (0.1, 0.1), (0.1, np.nextafter(0.1, 1)), (np.float32(0.1), np.float32(0.10000001))],
    ids=["zero", "a tenth", "one ulp", "one float32 ulp"],
)
def test_a_constant_latent_changes_nothing(values, aligned, quick_metrics, scored):
    codes, factors = aligned(rows=400)
    # The rounding noise follows a factor, as it may in a real encoder.
    extra = np.where(factors[:, 0] == 0, *values)
    expected, _ = scored(codes, factors, quick_metrics)
    expected["modularity"] *= 4 / 5  # by definition, a latent without information scores 0
    scores, _ = scored(np.c_[codes, extra], factors, quick_metrics)
    assert scores == pytest.approx(expected, abs=0.02)


def test_a_small_range_at_a_large_offset_is_not_rounding(aligned, scored):
    codes, factors = aligned()
    assert scored(codes + 1e9, factors, "mig")[0] == pytest.approx(score(codes, factors, "mig"))


def test_every_latent_constant(aligned, quick_metrics, scored):
    scores, text = scored(np.full((300, 3), 0.1), aligned(rows=300)[1], quick_metrics)
    assert [scores[name] for name in ("mig", "sap", "modularity", "mcc")] == [0, 0, 0, 0]
    assert scores["explicitness"] == pytest.approx(0.5)
    assert {"irs", "kim_mnih", "dci.disentanglement", "infomec.modularity"} <= absent(scores)
    assert "no score: every latent is constant" in text


def test_one_latent(aligned, quick_metrics, scored):
    codes, factors = aligned(rows=300)
    scores, text = scored(codes[:, 0], factors, quick_metrics)
    assert absent(scores) == {
        *("mig", "sap", "sap_r2", "sap_svc", "infomec.compactness"),
        *("dci.completeness", "dci_lasso.completeness", "dci_boosted.completeness"),
    }
    assert "needs two latents" in text


def test_one_factor(aligned, quick_metrics, scored):
    codes, factors = aligned(rows=300)
    scores, text = scored(codes, factors[:, 0], quick_metrics)
    assert scores["mig"] > 0.9
    assert absent(scores) == {
        *("higgins", "kim_mnih", "modularity", "infomec.modularity"),
        *("dci.disentanglement", "dci_lasso.disentanglement", "dci_boosted.disentanglement"),
    }
    assert "needs two factors" in text


def test_a_constant_factor_is_left_out(aligned, quick_metrics, scored):
    codes, factors = aligned(rows=300)
    wider = np.c_[np.full(300, 7), factors]
    scores, text = scored(codes, wider, quick_metrics, categorical=[1])
    assert scores == pytest.approx(scored(codes, factors, quick_metrics, categorical=[0])[0])
    assert "were left out: factor_0" in text


def test_a_constant_factor_keeps_its_column_and_takes_its_depth_along(aligned):
    codes, factors = aligned(rows=300)
    dci = {"name": "dci", "trees": 3, "max_depth": [1, 4, 4, 4]}
    (item,) = score_sample(make_sample(codes, np.c_[np.zeros(300), factors]), [dci])
    assert np.isnan(item.evaluation.matrix).all(axis=0).tolist() == [True, False, False, False]
    assert np.all(item.evaluation.per_factor["dci.informativeness"][1:] > 0.95)


@pytest.mark.parametrize(("rows", "side"), [(slice(0, 20), "test"), (slice(-20, None), "training")])
def test_a_class_on_one_side_of_the_split(rows, side, aligned, quick_metrics, scored):
    codes, factors = aligned(rows=400)
    codes[rows, 0] = factors[rows, 0] = 3
    scores, text = scored(codes, factors, quick_metrics, train_rows=250, categorical=[0])
    assert not absent(scores)
    assert scores["explicitness"] > 0.9
    assert f"factor factor_0 are absent from the {side} rows" in text


def test_one_outlier_row_is_named(aligned, scored):
    codes, factors = aligned()
    assert scored(codes, factors, ["mig", "irs"])[1] == ""
    codes[5, :2] = 1000
    assert "mig, irs: outliers" in scored(codes, factors, ["mig", "irs"])[1]


@pytest.mark.parametrize("sizes", [(3, 4, 5), (3, 40)])
def test_small_codes_are_named(sizes, aligned, scored):
    codes, factors = aligned(sizes=sizes)
    metrics = ["sap", "sap_svc", "higgins", "kim_mnih"]
    assert scored(codes, factors, metrics, categorical=[0])[1] == ""
    text = scored(codes / 100, factors, metrics, categorical=[0])[1]
    for name in metrics:
        assert any(name in line and "scale" in line for line in text.splitlines())


def test_an_idle_latent_is_not_taken_for_a_small_scale(aligned, scored):
    codes, factors = aligned()
    assert scored(codes * [1, 1, 1, 0.001], factors, "kim_mnih") == ({"kim_mnih": 1}, "")


def test_rows_sorted_by_factor_score_as_any_others(aligned, quick_metrics, scored):
    codes, factors = aligned(rows=300)
    order = np.lexsort(factors.T)
    expected = scored(codes, factors, quick_metrics)
    assert scored(codes[order], factors[order], quick_metrics) == expected


def test_few_rows_small_groups_and_correlated_factors_are_named(aligned, case, scored):
    text = scored(*aligned(rows=200, sizes=(3, 30)), "kim_mnih")[1]
    assert "only 200 rows" in text
    assert "fewer than 10 rows share a value of factor_1" in text
    assert "correlated" not in text
    arrays = case("correlated_factors.npz")
    text = scored(arrays["codes"], arrays["factors"], "kim_mnih")[1]
    assert "correlated factors (factor_0 with factor_1)" in text


def test_a_label_that_occurs_once_is_named(aligned, scored):
    codes, factors = aligned()
    factors[3, 1] = 99
    assert "factor_1 occurs in one row only" in scored(codes, factors, "mig")[1]


def test_an_id_is_not_a_factor(aligned, scored):
    codes, _ = aligned()
    scores, text = scored(codes, [f"image {row}" for row in range(1200)], "infomec")
    assert len(absent(scores)) == 3
    assert "1200 classes of factor_0; is it an id?" in text


def with_value(array, value):
    changed = array.astype(object if value is None else float)
    changed[7, 1] = value
    return changed


REFUSALS = {
    "codes: 1 of .* NaN.* row 7, column 1": lambda z, v: score(with_value(z, np.nan), v),
    "codes: .* infinite": lambda z, v: score(with_value(z, -np.inf), v),
    "codes: .* too large": lambda z, v: score(with_value(z, 1e200), v),
    "row 7 of factor 'factor_1' is inf": lambda z, v: score(z, with_value(v, np.inf)),
    "every label is missing": lambda z, v: score(z, v * np.nan),
    "masked": lambda z, v: score(np.ma.masked_greater(z, 2), v),
    "real numbers": lambda z, v: score(z * 1j, v),
    "must be numbers": lambda z, v: score(np.full(z.shape, "a"), v),
    "differ in length": lambda z, v: score([[1, 2], [3]], v),
    r"got shape \(1200, 1, 2, 2\)": lambda z, v: score(z.reshape(-1, 1, 2, 2), v),
    "empty": lambda z, v: score(z[:0], v[:0]),
    "mismatched lengths.* 1199 rows.* 1200": lambda z, v: score(z[1:], v),
    "codes look transposed": lambda z, v: score(z.T, v),
    "factors look transposed": lambda z, v: score(z, v.T),
    "both look transposed": lambda z, v: score(z.T, v.T),
    "transposed: both have shape": lambda z, v: score(z[:, :3].T, v.T),
    "too few rows: 20": lambda z, v: score(z[:20], v[:20]),
    "logvar has shape": lambda z, v: score(z, v, logvar=z[:, :2]),
    "train_rows must be": lambda z, v: score(z, v, train_rows=1200),
    "seed must be": lambda z, v: score(z, v, seed=-1),
    "there is no factor 3": lambda z, v: score(z, v, categorical=[3]),
    "different names": lambda z, v: score(z, v, factor_names=["a", "a", "b"]),
    "each once at most": lambda z, v: score(z, v, blocks=[[0, 1], [1, 2]]),
    "same index in a different order": lambda z, v: score(pd.DataFrame(z), pd.DataFrame(v)[::-1]),
    "Did you mean 'kim_mnih'": lambda z, v: score(z, v, ["kim_minh"]),
    "Did you mean 'quantile'": lambda z, v: score(z, v, [{"name": "irs", "quantil": 1}]),
    "irs: quantile must be less than": lambda z, v: score(z, v, [{"name": "irs", "quantile": 99}]),
    "mig: bins must be .* integer": lambda z, v: score(z, v, [{"name": "mig", "bins": "20"}]),
    "one for each of the 3": lambda z, v: score(z, v, [{"name": "dci", "max_depth": [2]}]),
    "no metrics": lambda z, v: score(z, v, []),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusal(message, aligned):
    with pytest.raises(InputError, match=message):
        REFUSALS[message](*aligned())
