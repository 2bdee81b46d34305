"""`bench audit` and `disbench.audit`, against closed forms."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
import torch

import disbench
from disbench.datasets import DATASETS, REGIMES, split
from disbench.metrics import Metric, MetricWarning, Result
from disbench.metrics.audit import Audit, Truth
from disbench.metrics.known_codes import DECODERS

GRID = pd.DataFrame(itertools.product(range(4), repeat=4), columns=list("abcd"))
PAIR = GRID[["a", "b"]]
MINE = """
from disbench.metrics import Metric, Result

class Width(Metric):
    times: int = 1

    def compute(self, sample, rng):
        return Result(self.times * sample.codes.shape[1])

class Light(Metric):
    needs_decoder = True

    def compute(self, sample, rng):
        import torch
        return Result(sample.decoder(torch.tensor(sample.codes)).sigmoid().max().item())

def dim(factors):
    return (factors[:, :, None, None] + 1) / 4

def flat(factors):
    return factors

def signed(factors):
    return factors[:, :, None, None]
"""


def values(frame, metric):
    return frame[frame.metric == metric].set_index("code").value.to_dict()


def test_each_code_has_the_scores_that_its_definition_implies():
    found = disbench.audit(["mig", "mcc", "sap_r2"], PAIR)
    sound = dict.fromkeys(["perfect", "rescaled", "warped", "padded"], 1)
    mcc, r2 = values(found, "mcc"), values(found, "sap_r2")
    assert mcc.pop("noise") < 0.2
    assert mcc.pop("rotated") == pytest.approx(math.sqrt(0.5), abs=0.02)
    assert mcc == pytest.approx(sound | {"duplicated": 1, "incomplete": 0.5})
    bent = np.corrcoef(np.arange(4), np.exp(np.arange(4)))[0, 1] ** 2
    assert [r2[code] for code in ("rescaled", "warped", "duplicated", "rotated")] == pytest.approx(
        [1, bent, 0, 0]
    )
    assert found[found.blind][["metric", "code"]].values.tolist() == [["mcc", "duplicated"]]
    (lacking,) = found.query("metric == 'mig' and code == 'incomplete'").itertuples()
    assert math.isnan(lacking.value) and "needs two latents" in lacking.notes


def test_correlation_costs_a_perfect_code_its_square(tmp_path, monkeypatch):
    monkeypatch.setenv("DISBENCH_DATA", str(tmp_path))
    regime = {"name": "correlated", "sigma": 0.1}
    a, b = np.meshgrid(np.linspace(0, 1, 8), np.linspace(0, 1, 15))  # scale and orientation
    regime["factors"] = ["scale", "orientation"]
    spread = np.cov(a.ravel(), b.ravel(), aweights=np.exp(-((a - b) ** 2) / 0.02).ravel())
    shared = spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1])
    options = {"dataset": {"name": "shapes3d", "train_size": 5000}, "regime": regime}
    biased, fair = (disbench.audit("sap_r2", split=s, **options) for s in ("train", "test"))
    assert values(biased, "sap_r2")["perfect"] == pytest.approx(1 - 2 * shared / 6, abs=0.01)
    assert values(fair, "sap_r2")["perfect"] > 0.99
    assert not list(tmp_path.iterdir())  # a grid needs no download


def test_the_rows_are_those_of_a_study():
    spec = DATASETS["dsprites"](train_size=300, factors=["scale", "pos_x"])
    rows = spec.load().factors[split(spec, REGIMES["correlated"]()).train]
    study = {
        "dataset": {"name": "dsprites", "train_size": 300, "factors": ["scale", "pos_x"]},
        "regimes": ["independent", {"name": "correlated", "label": "Tied"}],
        "metrics": [{"name": "mig", "bins": [5, 10]}],
    }
    found = disbench.audit(study=study, regime="tied")
    expected = disbench.audit([{"name": "mig", "bins": bins} for bins in (5, 10)], rows)
    assert set(found.metric) == {"mig[bins=5]", "mig[bins=10]"}
    pd.testing.assert_series_equal(found.value, expected.value)


def test_the_seed_decides_and_the_order_of_rows_and_other_metrics_do_not():
    def noise(factors, *others, seed=0):
        return values(disbench.audit([*others, "mcc"], factors, rows=200, seed=seed), "mcc")

    assert noise(GRID) == noise(GRID[::-1], "irs") != noise(GRID, seed=1)


def test_a_posterior_is_as_sharp_at_any_scale():
    found = values(disbench.audit({"name": "mig_sampling", "draws": 200}, PAIR), "mig_sampling")
    assert [found["perfect"], found["rescaled"]] == pytest.approx([1, 1], abs=0.01)
    assert found["noise"] < 0.1


def test_every_complete_code_decodes_to_the_same_pictures():
    audit = Audit.of(Truth(factors=PAIR.to_numpy(float), names=("a", "b")), 100, 0)
    for picture in DECODERS.values():
        expected = picture(audit.truth.factors / 1.5 - 1)
        for code, sample in audit.samples(picture).items():
            drawn = sample.decoder(torch.tensor(sample.codes).float()).sigmoid().numpy()
            exact = np.allclose(drawn, expected, atol=1e-3)
            assert exact == (code not in ("incomplete", "noise")), code


def test_our_translation_is_marked_and_prefers_turned_colours():
    metrics = [{"name": "axis_translation", "pairs": 4}, {"name": "translation", "pairs": 2}]
    report = disbench.audit_report(metrics, PAIR, decoders=["axes", "wall_floor"])
    turned = report.tables["audit"].query("code == 'rotated'").set_index(["metric", "decoder"])
    assert turned.blind["axis_translation"].to_dict() == {"axes": False, "wall_floor": True}
    assert turned.blind["translation"].to_dict() == {"axes": True, "wall_floor": False}
    assert "prefers the entangled code" in turned.variant["axis_translation", "axes"]
    text = report.text("markdown")
    assert "axis_translation (axes) (disbench variant)" in text.replace("\\", "")
    assert "| translation (axes) ↓" in text and "prefers the entangled code" in text


def test_a_default_metric_that_would_take_long_is_left_out(monkeypatch):
    monkeypatch.setattr("disbench.api.audit.DEFAULT_METRICS", ("mig", "dci"))
    with pytest.warns(MetricWarning, match="dci was left out, since it is slow on 25 factors"):
        found = disbench.audit(factors=np.random.default_rng(0).integers(2, size=(1000, 25)))
    assert set(found.metric) == {"mig"}


def test_a_class_gets_the_factors_as_they_were_read():
    class Seen(Metric):
        def compute(self, sample, rng):
            assert sample.factor_names == ("kind", "size") and sample.categorical == (0,)
            return Result(len(sample.codes))

    table = pd.DataFrame({"kind": GRID.a.map("wxyz".__getitem__), "size": GRID.b, "lab": 7})
    table.loc[:9, "size"] = np.nan
    with pytest.warns(MetricWarning) as caught:
        assert set(disbench.audit(Seen, table).value) == {246}
    assert "only the 246 of 256 rows" in str([w.message for w in caught])
    assert "left out: lab" in str([w.message for w in caught])


def test_a_crash_names_the_code():
    class Pairs(Metric):
        def compute(self, sample, rng):
            return Result(1 / (sample.codes.shape[1] - 1))

    with pytest.raises(ZeroDivisionError, match="the incomplete code"):
        disbench.audit(Pairs, PAIR)


def test_scores_that_hardly_differ_are_shaded_alike():
    class Flat(Metric):
        def compute(self, sample, rng):
            return Result(14 + sample.codes.shape[1] / 1000)

    (figure,) = disbench.audit_report(Flat, PAIR).figures.values()
    assert np.ptp(figure.axes[0].images[0].get_array()) < 0.01


def test_one_factor_is_neither_rotated_nor_halved():
    assert {"rotated", "incomplete"}.isdisjoint(disbench.audit("mcc", GRID.a).code)


@pytest.fixture
def audit(bench, tmp_path):
    GRID.to_csv(tmp_path / "labels.csv")
    np.savez(tmp_path / "labels.npz", factors=GRID.to_numpy(), factor_names=list("abcd"))
    (tmp_path / "mine.py").write_text(MINE)
    return lambda line, status=0: bench("audit", *line.split(), status=status)


@pytest.mark.parametrize("file", ["labels.csv", "labels.npz"])
def test_a_users_metrics_decoder_and_file(audit, file):
    line = f"mine.py:Width,mine.py:Light --set Width.times=3 --decoder mine.py:dim --file {file}"
    found = audit(f"{line} --factors a,b,c --format markdown").out
    found = re.sub(r"\| |\\", "", found)
    assert "mine.py:Width 9.00 9.00 9.00 18.00 18.00* 9.00* 6.00 18.00*" in found
    assert "mine.py:Light (dim) 0.50 0.50 0.50 0.50 0.50* 0.50* 0.50* 0.25" in found


def test_the_command_prints_a_table_and_draws_it(audit, tmp_path):
    found = audit("dci_lasso.completeness --file labels.csv").words
    assert "256 rows of a, b, c, d;" in found and "The incomplete code lacks c, d." in found
    assert "dci_lasso (noise): meaningless" in found
    assert "dci_lasso.completeness 1.00" in found and "informativeness" not in found
    assert (tmp_path / "audit.png").read_bytes().startswith(b"\x89PNG")
    (figure,) = disbench.audit_report("mcc", PAIR).figures.values()
    (image,), boxes = figure.axes[0].images, figure.axes[0].patches
    assert image.get_array()[0, [0, 6]].tolist() == pytest.approx([1, 0.5])
    assert [round(box.get_center()[0]) for box in boxes] == [4]  # duplicated


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("migg", "Did you mean 'mig'?"),
        ("dci.complete --file labels.csv", "Did you mean 'dci.completeness'?"),
        ("--rows 99", "100 or more"),
        ("--split valid", "unknown split"),
        ("--split held_out", "withholds no rows"),
        ("--factors size", "unknown factor 'size'"),
        ("--factors labels.csv", "give --file labels.csv"),
        ("--missing 9", "only to the factors in --file"),
        ("--dataset flowers102 --regime correlated", "two or more factors"),
        ("--study correlated_dsprites --regime unfair", "regime of the study 'unfair'"),
        ("--file labels.csv --regime correlated", "audited as they are"),
        ("--file labels.csv --ignore e", "unknown column 'e'"),
        ("--file labels.csv --out labels.csv", "would overwrite"),
        ("--file labels.csv --missing 0", "too few rows: 81 have every label"),
        ("mig --file labels.csv --decoder axes", "drop --decoder"),
        ("mine.py:Light --decoder axis", "Did you mean 'axes'?"),
        ("mine.py:Light --file labels.csv --factors a", "draw two factors"),
        ("mine.py:Light --file labels.csv --decoder mine.py:flat", "it drew [256, 4]"),
        ("mine.py:Light --file labels.csv --decoder mine.py:signed", "it drew -1 to 1"),
    ],
)
def test_a_mistake_is_named(audit, line, message):
    assert message in audit(line, status=2).words
