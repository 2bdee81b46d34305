"""The time that a study says it still needs, on a made-up clock."""

from types import SimpleNamespace

import pytest

from disbench.execution.backlog import Work
from disbench.launch import progress
from disbench.spec import RunSpec
from disbench.store.folders import ResultsFolder

ENCODERS = [RunSpec("d", {}, "r", {}, "ica", {}, seed, "encoder") for seed in range(4)]
METHOD = RunSpec("d", {}, "r", {}, "vae", {"steps": 1000}, 0, "method")


@pytest.fixture
def watch(tmp_path, monkeypatch, capsys):
    """For some runs, a function that lets 20 s pass and gives the line that is then printed."""
    results, clock = ResultsFolder(tmp_path), SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def start(runs, resumed=0):
        if resumed:
            results.run(METHOD.id).report_progress(resumed)
        work = [Work(run, True, []) for run in runs]
        meter = progress.Meter(progress.plain_console(), results, work)

        def line(ended=None, step=None):
            clock.now += 20
            if ended:
                meter.end([ended.id])
            else:
                results.run(METHOD.id).report_progress(step)
            meter.update([] if ended else [METHOD.id])
            return capsys.readouterr().out.strip()

        return line

    return start


def test_the_pace_of_encoders_is_not_taken_for_that_of_training(watch):
    line = watch([*ENCODERS, METHOD])
    assert not [text for run in ENCODERS if "left" in (text := line(run))]
    assert line(step=200) == "4/5 runs, 200/1,000 steps"
    assert line(step=400).endswith("about 60 s left to train")
    assert "left" not in line(step=1000)


def test_without_training_the_runs_set_the_pace(watch):
    line = watch(ENCODERS)
    assert [line(run) for run in ENCODERS[:2]] == ["1/4 runs", "2/4 runs, about 40 s left"]


def test_a_resumed_runs_start_is_no_part_of_its_pace(watch):
    line = watch([METHOD], resumed=500)
    lines = [line(step=step) for step in (500, 500, 500, 600, 700)]
    assert [text for text in lines if "left" in text] == [
        "0/1 runs, 700/1,000 steps, about 60 s left to train"
    ]
