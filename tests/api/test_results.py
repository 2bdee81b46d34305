"""The functions give what the commands give."""

import inspect
import io
import json
import sys

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from PIL import Image

import disbench
from disbench import cli


@pytest.mark.parametrize(
    ("name", "keywords", "options"),
    [
        ("scores", {"where": {"beta": [1, 4.0], "seed": 0}}, "--where beta=1,4 --where seed=0"),
        ("scores", {"step": 0, "model": "ffvae"}, "--step 0 --model ffvae"),
        ("spearman", {"spearman": True, "metrics": ["mig", "dci"]}, "--spearman --metrics mig,dci"),
        ("disagreements", {"disagree": ["mig", "irs"]}, "--disagree mig irs"),
        ("tradeoff-mig-irs", {"tradeoff": ["mig", "irs"]}, "--tradeoff mig irs"),
        ("sweep-beta", {"sweep": "beta", "metrics": "mig,irs"}, "--sweep beta --metrics mig,irs"),
        ("variance", {"variance": True, "where": "beta=1"}, "--variance --where beta=1"),
        ("curves", {"curves": True}, "--curves"),
    ],
)
def test_tables_hold_the_commands_numbers(planted, table, name, keywords, options):
    found, expected = (
        disbench.report(planted, **keywords).tables[name],
        table(planted, *options.split()),
    )
    assert list(found) == list(expected)
    numbers = [
        column for column in expected.select_dtypes("number") if expected[column].notna().any()
    ]
    assert set(numbers) <= set(found.select_dtypes("number"))
    pd.testing.assert_frame_equal(found[numbers], expected[numbers], check_dtype=False)


@pytest.mark.parametrize("suffix", ["txt", "csv", "md", "tex", "html", "png"])
def test_save_writes_the_commands_file(planted, bench, tmp_path, suffix):
    report = disbench.report(planted, variance=True, regime="correlated")
    assert report.save(tmp_path / f"a.{suffix}") == [tmp_path / f"a.{suffix}"]
    bench("report", "--db", planted, "--variance", "--regime", "correlated", "--out", f"b.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_a_report_and_its_figures_show_themselves_in_a_notebook(planted, tmp_path, capsys):
    report = disbench.report(planted, tradeoff=("mig", "irs"), regime="correlated")
    shown = DisplayFormatter().format(report)[0]
    assert "Pareto" in shown["text/plain"]
    assert "<table>" in shown["text/html"]
    assert "data:image/png" in shown["text/html"]
    assert "<style>" not in shown["text/html"]  # it would restyle the notebook

    (figure,) = report.figures.values()
    assert isinstance(figure, Figure)
    assert Image.open(io.BytesIO(DisplayFormatter().format(figure)[0]["image/png"])).width > 400
    figure.savefig(tmp_path / "own.png")  # with the legend, which lies outside the figure's frame
    (saved,) = report.save(tmp_path / "saved.png")
    assert Image.open(tmp_path / "own.png").width == pytest.approx(Image.open(saved).width, abs=5)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"metrics": "mgi"}, "Did you mean 'mig'"),
        ({"tradeoff": "mig"}, "give two names"),
        ({"format": "latx"}, "Did you mean 'latex'"),
        ({"where": {"beta": 5}}, "Choose from: 1, 4, 16"),
        ({"spearmann": True}, "spearmann"),
    ],
)
def test_a_wrong_keyword_is_refused_at_once(planted, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        disbench.report(planted, **keywords)


def test_status_is_a_table_of_what_the_command_prints(made_up, bench):
    for seed, status in enumerate(["trained", "diverged", "planned", "planned"]):
        made_up.run(seed=seed, status=status, beta=4, called="Mine")
    made_up.folder.run(made_up.runs[3].id).report_failure("out of memory")
    found = disbench.status(made_up.study())
    assert found[["state", "seed", "step", "model_label"]].to_numpy().tolist() == [
        [state, seed, 100 * (seed < 2), "Mine"]
        for seed, state in enumerate(["done", "diverged", "pending", "failed"])
    ]
    (study,) = json.loads(bench("status", "--json").out)["studies"]
    assert [run["run_id"] for run in study["runs"]] == found.run_id.tolist()
    diverged = "the loss or the codes stopped being finite at step 100"
    assert [run["cause"] for run in study["runs"]] == [None, diverged, None, "out of memory"]
    assert study["runs"][0]["params"] == {"beta": 4, "steps": 100}
    assert "Mine 100 3 out of memory" in bench("status").words
    assert disbench.cancel(made_up.db) == []


def test_no_function_is_hidden_by_a_package_of_its_name():
    for name in "report", "show", "export", "status", "merge", "rebuild", "prune", "cancel":
        assert inspect.isfunction(getattr(disbench, name))


@pytest.mark.parametrize(("format", "expected"), [("text", b"?-VAE"), ("csv", "β-VAE".encode())])
def test_text_suits_the_terminal_and_other_formats_are_utf8(made_up, monkeypatch, format, expected):
    made_up.run({"mig": 1}, called="β-VAE")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(
        sys, "argv", ["bench", "report", f"--db={made_up.study()}", f"--format={format}"]
    )
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert expected in sys.stdout.buffer.getvalue()
