"""A reader of any table or figure can tell the papers' methods from ours."""

import shutil
import sqlite3
from contextlib import closing
from itertools import product

import pytest
from manual import ROOT
from matplotlib.text import Text

import disbench
from disbench import departures
from disbench.metrics import METRICS
from disbench.metrics.scoring import Chosen
from disbench.models import ARCHITECTURES, METHODS
from disbench.reports.compose import Request, compose
from disbench.reports.plots.style import draw
from disbench.reports.presentation import Presentation
from disbench.reports.reading import Filters, read_results
from disbench.runs.kinds import MODEL
from disbench.store.database import Database

MARK = "(disbench variant)"


def test_every_built_in_has_a_declaration():
    assert set(departures.MODELS) == set(MODEL.built_in)
    assert set(departures.NETWORKS) == set(ARCHITECTURES)
    assert set(departures.METRICS) == set(METRICS)


@pytest.mark.parametrize(
    ("model", "params", "marked"),
    [
        ("intervention", {"version": 1}, True),
        ("intervention", {"version": 2}, True),
        ("intervention", METHODS["intervention"].Settings().model_dump() | {"version": 2}, False),
        ("intervention", {"version": 2, "plugins": {"intervention": "abc"}}, False),
        ("tripod", {"architecture": "tripod", "version": 1}, True),
        ("tripod", {"architecture": "tripod", "version": 2}, False),
        ("qlae", {"architecture": "tripod", "version": 2}, True),
        ("hfvae", {"version": 1, "concrete": 1}, False),
        ("hfvae", {"concrete": 1, "head_start": 0, "logit_gain": 1}, False),
        ("hfvae", {"concrete": 1, "head_start": 500, "logit_gain": 1}, True),
        ("hfvae", {"concrete": 1, "head_start": 0, "logit_gain": 4}, True),
    ],
)
def test_a_run_is_marked_by_its_stored_settings(made_up, model, params, marked):
    made_up.run({"mig": 0.5}, model=model, **params)
    assert disbench.load_results(made_up.study()).model_label.item().endswith(MARK) == marked


@pytest.fixture
def ours(made_up):
    for beta, seed in product((1, 4), range(3)):
        scores = {"mig": beta + seed, "sap": beta - seed, "reconstruction": beta * seed}
        shared = {"seed": seed, "beta": beta, "curves": {"loss": [(1, 2), (2, 1)]}}
        made_up.run(scores, model="hfvae", head_start=500, called="Mine", **shared)
        made_up.run({name: v / 2 for name, v in scores.items()}, **shared)
    return made_up.study()


def test_every_table_and_figure_marks_it_whatever_its_label(ours):
    request = Request(everything=True, against="vae beta=1", protocol=True)
    results = read_results(Database(ours), Filters())
    document = compose(results, Filters(), request, Presentation("Mine=Theirs"), "html")
    assert len(document.analyses) > 7
    for analysis in document.analyses:
        shown = [
            [t.title, *t.header, *(c.text for r in t.rows for c in r)] for t in analysis.tables
        ]
        shown += [[text.get_text() for text in draw(p).findobj(Text)] for p in analysis.plots]
        for texts in shown:
            words = " ".join(" ".join(texts).split())
            assert "disbench variant" in words, analysis.name
            assert words.count("Theirs") == words.count(f"Theirs {MARK}"), analysis.name


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_a_report_says_what_the_mark_stands_for(ours, bench, format):
    assert "a head start" in bench("report", "--db", ours, "--format", format).words
    assert MARK not in bench("report", "--db", ours, "--format", format, "--model", "vae").words


def test_the_protocol_lists_the_departures_that_earn_no_mark_too(ours):
    report = disbench.report(ours, protocol=True)
    found = report.tables["protocol"].set_index("name").departures
    for name, text in [(f"Mine {MARK} beta=1", "no temperature"), ("mig", "from histograms")]:
        assert text in found[name]
        assert text in report.text("text")
    assert found["vae beta=1"] == ""


def test_version_2_of_translation_is_read_under_true_names(tmp_path, caplog):
    db = shutil.copy(ROOT / "results.db.example", tmp_path)
    frame = disbench.load_results(db, study="metric_agreement_example").set_index("run_id")
    assert "is our variant" in caplog.text
    query = (
        "SELECT run_id, value FROM results WHERE study = ? AND metric = ? AND metric_version = '2'"
    )
    with closing(sqlite3.connect(db)) as connection:
        for now, then in [("axis_", ""), ("", ".cross_entropy")]:
            stored = connection.execute(query, ("metric_agreement_example", f"translation{then}"))
            assert frame[f"{now}translation"].to_dict() == dict(stored)


def test_version_1_stays_the_papers_and_version_2_stays_ours_beside_version_3(made_up, table):
    run = made_up.run({"translation": 30, "translation.entropy": 20})
    made_up.score(run, {"translation": 10}, version="1")
    made_up.score(run, {"translation": 0.5, "translation.cross_entropy": 20}, version="2")
    assert table(made_up.study(), "--metrics", "translation,axis_translation").set_index("metric")[
        "mean"
    ].to_dict() == {
        "translation[version=3]": 30,
        "translation.entropy": 20,
        "translation[version=1] (old)": 10,
        "translation[version=2] (old)": 20,
        "translation.cross_entropy (old)": 20,
        f"axis_translation {MARK}": 0.5,
    }


@pytest.mark.parametrize(("entropies", "warned"), [((20, 20.1), False), ((20, 29), True)])
def test_comparing_decoders_of_unlike_sharpness_warns(made_up, bench, entropies, warned):
    for seed, entropy in enumerate(entropies):
        made_up.run({"translation": 30 + 10 * seed, "translation.entropy": entropy}, seed=seed)
    assert ("about equally sharp" in bench("report", "--db", made_up.study()).words) == warned


def test_axis_translation_is_offered_with_its_bias(made_up, bench):
    for seed in 0, 1:
        made_up.run({"mig": seed, "axis_translation": seed}, seed=seed)
    db = made_up.study()
    for command in (
        ["list", "metrics"],
        ["show", "--help"],
        ["report", "--db", db],
        ["report", "--db", db, "--selection", "--metrics", "mig"],
    ):
        words = bench(*command).words
        assert "colours and on diagonal motion" in words, command


@pytest.mark.parametrize(("probe", "marked"), [("forest", True), ("logistic", False)])
def test_the_table_of_bench_score_marks_a_variant(probe, marked):
    metric = METRICS["downstream"](probe=probe)
    assert Chosen(name="downstream", metric=metric, variant="").title("downstream.worst") == (
        f"downstream.worst {MARK}" if marked else "downstream.worst"
    )
