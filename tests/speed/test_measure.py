"""The benchmark runs, and its baseline does the engine's work. No test judges a time."""

import pytest
import torch

from disbench.models import ARCHITECTURES, METHODS, Setup
from disbench.speed import measure
from disbench.speed.measure import Benchmark, Row, middle
from disbench.speed.plain import BATCH, plain_step


def test_the_command_prints_each_rate_and_its_ratio_to_the_baseline(bench, monkeypatch):
    rows = [Row("graph", 40, 5e8), Row("eager", 10, 6e8), Row("stack", 1200, 2.5e9, 61.4, "fast")]
    monkeypatch.setattr(Benchmark, "rows", lambda *_: rows)
    out = bench("speed", "--work", "colour", "--no-study", "--device", "cpu", "--rounds", 1).out
    assert [line.split() for line in out.splitlines()[-3:]] == [
        ["graph", "40.0", "1.00", "0.50"],
        ["eager", "10.0", "0.25", "0.60"],
        ["stack", "1,200.0", "30.00", "2.50", "61", "fast"],
    ]


def test_rounds_give_each_ways_median_and_hide_no_failure():
    rates = [(10, 30, 5), (20, 44, None), (12, 24, 6)]
    rounds = [[Row("way", rate, remark="" if rate else "failed") for rate in own] for own in rates]
    assert [(row.rate, row.remark) for row in middle(rounds)] == [
        (12, ""),
        (30, "2.00 to 3.00 by round"),
        (None, "failed"),
    ]


def test_a_stacks_rate_is_its_runs_steps_over_the_stored_time(monkeypatch):
    records, read = [], measure.training_records
    monkeypatch.setattr(measure, "training_records", lambda f: records.extend(read(f)) or records)
    plain, peer, ours = Benchmark("cpu", 1, 2, "no-python").rows("beta_tcvae", [2])
    assert [(record.step, record.stack_size) for record in records] == [(2, 2)] * 2
    assert ours.rate == pytest.approx(4 / sum(record.seconds for record in records))
    assert plain.rate > 0
    assert (peer.rate, peer.remark.partition(":")[0]) == (None, "failed")


@pytest.mark.parametrize(
    ("option", "words"), [("--work=color", "colour"), ("--stacks=0", "sizes such as")]
)
def test_a_wrong_option_is_refused(bench, option, words):
    assert words in bench("speed", option, status=2).words


@pytest.mark.parametrize("name", ["colour", "factor_vae", "mlp_small"])
def test_the_baseline_trains_as_many_weights_as_our_model(name, monkeypatch):
    model, channels, architecture, side, _ = measure.WORKLOADS[name]
    stepped, adam_step = [], torch.optim.Adam.step

    def counted(adam):
        stepped.extend(w.numel() for w in adam.param_groups[0]["params"] if w.grad is not None)
        adam_step(adam)

    monkeypatch.setattr(torch.optim.Adam, "step", counted)
    images = torch.zeros(BATCH, channels, side, side, dtype=torch.uint8)
    plain_step(images, model == "factor_vae", architecture)()
    setup = Setup(ARCHITECTURES[architecture](), (side, side, channels), (), (), 1000, BATCH, 1)
    ours = METHODS[model](METHODS[model].Settings().resolve(()), setup)
    assert sum(stepped) == pytest.approx(sum(w.numel() for w in ours.parameters()), rel=1e-3)
