"""Which runs are alike, which are old, and that no analysis mixes them unmarked."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import disbench
from disbench.reports.likeness import run_titles
from disbench.spec import WITNESS_KEY, Estimator
from disbench.store.labels import variant

ENCODER = {"model": "net", "kind": "own_encoder", "random": False, "plugins": {"net": "a"}}
EVERYTHING = {"all": True, "against": "vae", "protocol": True, "disagree": ("mig", "irs")}
VERSIONS = {
    "version": lambda n, *_: {"version": n + 1},
    "source": lambda n, *_: {"plugins": {"mine": "ab"[n]}},
    "witness": lambda *parts: {"plugins": {"mine": "a"}, WITNESS_KEY: repr(parts)},
}


def labels(made_up, *runs, column="model_label"):
    found = disbench.load_results(made_up.db).set_index("run_id")
    titles = found.dataset_label + found.regime_label + found.model_label
    assert found.current_code.tolist() == ["(old)" not in title for title in titles]
    return [found[column][run.id] for run in runs]


def two_versions(made_up, model):
    """`model` gives the keywords of a run from its version, beta and data set."""
    rng = np.random.default_rng(0)
    for version in 0, 1:
        made_up.runs = []
        for dataset, seed in product("xy", range(3)):
            mine = [model(version, beta, dataset) | {"beta": beta} for beta in (1, 4)]
            for own in [*mine, *([{"model": "vae"}] if version else [])]:
                scores = {name: rng.random() for name in ("mig", "irs", "reconstruction")}
                scores["mig"] += own["model"] != "vae" and not version
                curves = {"loss": [(1, rng.random())]}
                run = made_up.run(scores, dataset=dataset, seed=seed, curves=curves, **own)
                made_up.score(run, {"mig": rng.random()}, step=0)
        made_up.study()
    return made_up.db


@pytest.mark.parametrize("change", VERSIONS)
def test_every_analysis_takes_an_old_version_as_a_model_of_its_own(made_up, theirs, change):
    db = two_versions(made_up, lambda *parts: {"model": "mine"} | VERSIONS[change](*parts))
    apart = two_versions(theirs, lambda n, *_: {"model": ["mine (old)", "mine"][n]})
    report, expected = (disbench.report(path, **EVERYTHING) for path in (db, apart))
    assert report.tables.keys() == expected.tables.keys() >= {"sweep-beta", "sweep-step"}
    for name in report.tables.keys() - {"protocol"}:
        found, wanted = (
            r.tables[name]
            .drop(columns=["run_id", "p_holm"], errors="ignore")
            .replace(", old versions included", "", regex=True)
            .pipe(lambda table: table.sort_values(list(table), ignore_index=True))
            for r in (report, expected)
        )
        pd.testing.assert_frame_equal(found, wanted, obj=name)
    for analysis in report.document("text").analyses:
        for table in analysis.tables:
            texts = [table.title, *(cell.text for row in table.rows for cell in row)]
            assert any("(old)" in t or "old versions" in t for t in texts), analysis.name
    assert "all models, old versions included" in set(report.tables["selection"].model)
    assert "(old) marks an earlier version" in report.text("latex").partition(r"\caption")[2][:900]
    best = disbench.show("best", db, dataset="x").notes("text")
    assert "old versions included" in best[0]
    assert best[1].startswith("model: mine (old) ")
    status = disbench.status(db)
    assert set(status.model_label) == set(disbench.load_results(apart).model_label)


def test_every_figure_says_that_it_holds_an_old_version(made_up):
    db = two_versions(made_up, lambda n, *_: {"model": "mine", "version": n + 1})
    for name, figure in disbench.report(db, dataset="x", **EVERYTHING).figures.items():
        words = " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))
        assert "(old)" in words or "old versions" in words, name


@pytest.mark.parametrize(
    "change",
    [
        lambda n: {"plugins": {"net": "ab"[n]}},
        lambda n: {"plugins": {"net": "a"}, WITNESS_KEY: "ab"[n]},
        lambda n: {"plugins": {"net": "a"}} | ({WITNESS_KEY: "b"} if n else {}),
        lambda n: ENCODER | {"revision": "ab"[n]},
        lambda n: {"kind": "encoder", "revision": "ab"[n]},
    ],
)
def test_the_version_that_was_run_last_is_the_current_one(made_up, change, caplog):
    a, b = (made_up.run({"mig": n}, **{"model": "net"} | change(n)) for n in range(2))
    other = made_up.run({"mig": 2})
    made_up.study("one", [a, other])
    # An edit, its undoing, the edit again in another study, and the first study once more.
    for study, new, old in [("one", b, a), ("one", a, b), ("two", b, a), ("one", a, b)]:
        caplog.clear()
        made_up.study(study, [new, other])
        assert labels(made_up, new, old, other) == ["net", "net (old)", "vae"]
        assert "1 run used an earlier version" in caplog.text
    assert disbench.load_results(made_up.db, study="one", current=True).current_code.all()


def test_a_lower_version_of_a_built_in_is_old_whenever_it_was_run(made_up):
    runs = [made_up.run({"mig": 1}, version=version) for version in (10, 9)]
    for run in runs:
        made_up.study(runs=[run])
    assert labels(made_up, *runs) == ["vae", "vae (old)"]


def test_a_networks_new_version_outdates_only_the_runs_on_that_network(made_up):
    cases = [("conv", 1), ("infogan", 1), ("infogan", 2)]
    own = {"model": "mine", "plugins": {"mine": "a"}}
    runs = [
        made_up.run({"mig": 1}, architecture=network, version=version, **model)
        for model in ({}, own)
        for network, version in cases
    ]
    made_up.study()
    assert ["(old)" in title for title in labels(made_up, *runs)] == [False, True, False] * 2


def test_new_weights_outdate_the_settings_that_were_not_run_again(made_up):
    def study(*weights):
        runs = [made_up.run({"mig": 1}, width=w, revision=r, **ENCODER) for w, r in weights]
        made_up.study(runs=runs)
        return runs

    runs = study((2, "a"), (4, "b"))
    runs += study((8, "c"))
    assert labels(made_up, *runs) == ["net width=2", "net width=4", "net width=8"]
    runs += study((8, "d"))
    assert labels(made_up, *runs) == [*(f"net (old) width={w}" for w in (2, 4, 8)), "net"]
    runs += study((8, "e"))
    assert labels(made_up, *runs[2:]) == ["net (old) #1 width=8", "net (old) #2", "net"]
    assert disbench.report(made_up.db, selection=True).tables["selection"].model.nunique() == 4


def test_a_new_revision_of_one_pretrained_model_leaves_another_current(made_up):
    own = {"model": "pretrained", "kind": "encoder"}
    runs = [made_up.run({"mig": 1}, source=s, revision=r, **own) for s, r in ("xa", "yb", "xc")]
    made_up.study(runs=runs[:2])
    made_up.study(runs=runs[2:])
    assert labels(made_up, *runs) == [
        *("pretrained (old)", "pretrained source=y", "pretrained source=x")
    ]


def test_another_data_set_with_a_witness_of_its_own_is_no_new_version(made_up):
    runs = [made_up.run({"mig": 1}, dataset=name, revision=name, **ENCODER) for name in "xy"]
    for run in runs:
        made_up.study(runs=[run])
    assert labels(made_up, *runs) == run_titles(runs, {})["model"] == ["net", "net"]


@pytest.mark.parametrize(
    ("called", "expected"), [("AB", ["A", "B"]), ([None] * 2, ["net revision=0", "net revision=1"])]
)
@pytest.mark.parametrize("sources", ["aa", "ab"])
def test_two_encoders_of_one_study_are_both_current_and_apart(made_up, called, expected, sources):
    own = [ENCODER | {"plugins": {"net": source}, "width": 2} for source in sources]
    runs = [made_up.run({"mig": n}, revision=str(n), called=called[n], **own[n]) for n in range(2)]
    tables = disbench.report(made_up.study(), all=True, sweep="width").tables
    assert labels(made_up, *runs) == run_titles(runs, made_up.labels)["model"] == expected
    for table in tables["scores"], tables["sweep-width"]:
        assert table.set_index("model")["mean"][expected].tolist() == [0, 1]


@pytest.mark.parametrize(("kind", "key"), [("dataset", "fingerprint"), ("regime", WITNESS_KEY)])
def test_earlier_data_sets_and_regimes_are_old(made_up, kind, key):
    runs = []
    for token in "ab":
        params = {"plugins": {"Own": "a"}, key: token}
        made_up.labels = {variant(kind, "Own", params): None}
        runs.append(made_up.run({"mig": 1}, **{kind: "Own", f"{kind}_params": params}))
        made_up.study(runs=runs[-1:])
    assert labels(made_up, *runs, column=f"{kind}_label") == ["Own (old)", "Own"]


@pytest.mark.parametrize("versions", [("1+a", "1+b"), ("1+a", "1+a+w"), ("1+a+v", "1+a+w")])
def test_the_metric_that_was_asked_for_last_is_the_current_one(made_up, versions, caplog):
    run = made_up.run()
    for value, version in enumerate(versions):
        made_up.score(run, {"mine": value}, version=version)
    for new in 1, 0:
        db = made_up.study(asks=[Estimator("mine", {}, versions[new])])
        names = f"mine[version={versions[new]}]", f"mine[version={versions[1 - new]}] (old)"
        found = disbench.report(db).tables["scores"].set_index("metric")["mean"]
        assert found.to_dict() == {names[0]: new, names[1]: 1 - new}
        assert f"by {names[0]}" in disbench.show("best", db).notes("text")[0]
        assert f"mine[version={versions[1 - new]}]" in disbench.load_results(db)
        assert names[1] in caplog.text


def test_a_metrics_witness_on_other_data_is_no_new_version(made_up):
    for name in "xy":
        made_up.score(run := made_up.run(dataset=name), {"mine": 1}, version=f"1+a+{name}")
        made_up.study(name, [run], asks=[Estimator("mine", {}, f"1+a+{name}")])
    assert disbench.report(made_up.db).tables["scores"].metric.tolist() == ["mine", "mine"]


@pytest.mark.parametrize(("random", "test"), [(False, "fixed"), (True, "Welch"), (None, "Welch")])
def test_one_run_is_exact_only_if_it_is_known_not_to_be_random(made_up, random, test):
    for seed in range(3):
        made_up.run({"mig": 0.1 + seed / 100}, seed=seed)
    made_up.run({"mig": 0.9}, **ENCODER | {"random": random})
    tables = disbench.report(made_up.study(), all=True, against="net").tables
    assert tables["against"].test.tolist() == [test]
    assert tables["against"].p.notna().all() == (random is False)
    assert ("best" in set(tables["scores"].standing)) == (random is False)


@pytest.mark.parametrize(
    ("pairing", "regime", "said"),
    [
        *((pairing, "correlated", True) for pairing in ("laplace", "interventional", "given")),
        ("observational", "correlated", False),
        ("laplace", "independent", False),
        ("laplace", "held_out", False),
    ],
)
def test_a_report_says_when_partners_escape_the_regime(made_up, pairing, regime, said):
    made_up.run({"mig": 1}, model="paired", pairing=pairing, regime=regime)
    made_up.run({"mig": 1}, regime="unfair")
    notes = " ".join(disbench.report(made_up.study()).notes())
    assert (
        f"Under {regime}, the second image of a pair for paired ({pairing}) can be" in notes
    ) == said
    assert ("less biased" in notes) == said
