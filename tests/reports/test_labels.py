"""A label changes what things are called, and nothing else."""

import io
import json
import re
import shutil
import sqlite3
from contextlib import closing

import jsonschema
import pandas as pd
import pytest
from matplotlib.text import Text

import disbench
from disbench.reports.names import Named, titles
from disbench.study.load import load_study
from disbench.study.nodes import StudyError
from disbench.study.schema import study_schema

NAMES = ("beta_vae", "dsprites", "independent", "correlated")
LABELLED = {
    "dataset": {"name": "dsprites", "resolution": 16, "label": "Sprites"},
    "regimes": [
        {"name": "independent", "label": "Fair"},
        {"name": "correlated", "label": "Biased"},
    ],
    "models": [
        {"name": "beta_vae", "architecture": "mlp_small", "beta": 1, "label": "Plain $AE$"},
        {"name": "beta_vae", "architecture": "mlp_small", "beta": [4, 8], "label": "β-VAE"},
    ],
    "seeds": 2,
}


@pytest.fixture
def load(tmp_path):
    def call(study, **changes):
        (tmp_path / "study.yaml").write_text(json.dumps(study | changes))
        return load_study(tmp_path / "study.yaml")

    return call


def test_every_table_and_figure_has_the_labels_and_the_same_numbers(made_up, load, bench):
    jsonschema.Draft202012Validator(study_schema()).validate(LABELLED)
    study = load(LABELLED)
    for n, run in enumerate(study.runs):
        scores = {"mig": n / 20, "irs": n * 7 % 5, "reconstruction": 30 + n * 5 % 7}
        settings = run.as_dict() | run.params
        del settings["params"]
        made_up.run(scores, curves={"loss": [(1, 9), (2, n)]}, **settings)
    made_up.runs = study.runs
    made_up.labels = dict.fromkeys(study.labels)
    plain = disbench.report(made_up.study(), all=True).tables
    made_up.labels = study.labels
    report = disbench.report(made_up.study(), all=True)

    for name, table in report.tables.items():
        pd.testing.assert_frame_equal(*(t.select_dtypes("number") for t in (table, plain[name])))
    scores = report.tables["scores"]
    assert list(scores.model.unique()) == ["Plain $AE$", "β-VAE beta=4", "β-VAE beta=8"]
    assert set(report.tables["sweep-beta"].model) == {"Plain $AE$ / β-VAE"}
    assert "$\\beta$-VAE" in report.text("latex")
    texts = {format: report.text(format) for format in ("text", "markdown", "latex")}
    texts |= {name: table.to_csv() for name, table in report.tables.items()}
    texts |= {
        name: " ".join(text.get_text() for text in figure.findobj(Text))
        for name, figure in report.figures.items()
    }
    texts["status"] = bench("status", "--runs").out
    texts["plan"] = bench("run", "study.yaml", "--dry-run").out
    for name, text in texts.items():
        words = re.sub(r"independent\s+(draws|factors)", "", text)
        assert "Sprites" in words, name
        assert not [raw for raw in NAMES if raw in words], name

    exported = pd.read_csv(io.StringIO(bench("export", "--model", "β-VAE", "--regime", "Fair").out))
    columns = ["model", "dataset_label", "regime_label", "model_label"]
    assert exported[columns].drop_duplicates().to_numpy().tolist() == [
        ["beta_vae", "Sprites", "Fair", f"β-VAE beta={beta}"] for beta in (4, 8)
    ]


def test_relabelling_trains_nothing_and_a_label_can_be_taken_back(tiny, trained, bench):
    def labels():
        found = disbench.load_results("results.db")
        assert dict(zip(found.model, found.run_id, strict=True)) == trained[1]
        return [*found.dataset_label.unique(), *found.regime_label.unique(), *found.model_label]

    assert labels() == ["bars", "Fair", "isa_vae", "Hierarchical"]
    changes = ["dataset.label=Stripes", "models.0.label=ISA", "models.1.label=null"]
    assert "(0 to train, 2 done)" in bench("run", tiny, *(f"--set={c}" for c in changes)).out
    assert labels() == ["Stripes", "Fair", "ISA", "hfvae"]
    tiny.with_name("results.db").unlink()
    bench("rebuild")
    assert labels() == ["Stripes", "Fair", "ISA", "hfvae"]
    assert (
        disbench.show("best", model="ISA").figures["matrix"].get_suptitle().startswith("ISA, Fair")
    )


def test_own_data_of_the_release_is_named_from_its_run_folder(tiny):
    db = tiny.with_name("results.db")
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript("DELETE FROM labels")
    assert set(disbench.report(db).tables["scores"].dataset) == {"bars"}
    shutil.rmtree(f"{db}.runs")
    assert set(disbench.report(db).tables["scores"].dataset) == {"user"}


def test_a_plugins_own_label_setting_keeps_its_meaning(load, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from disbench.models import BetaVAE\n"
        "class Mine(BetaVAE):\n"
        "    class Settings(BetaVAE.Settings):\n"
        "        label: int = 0\n"
    )
    model = {"name": "mine.py:Mine", "architecture": "mlp_small", "label": [1, 2]}
    study = load(LABELLED, models=[model], regimes="independent", seeds=1)
    assert [run.params["label"] for run in study.runs] == [1, 2]
    assert set(study.labels.values()) == {"Sprites", None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"regimes": [{"name": "independent", "label": ["a", "b"]}]}, "label must be one text"),
        ({"regimes": [{"name": "independent", "label": " "}]}, "label must be one text"),
        ({"regimes": [{"name": "independent", "lable": "a"}]}, "Did you mean 'label'"),
        ({"regimes": [{"name": "independent", "label": t} for t in "ab"]}, "label the same runs"),
        ({"metrics": [{"name": "mig", "label": "MIG"}]}, "unknown key 'label'"),
    ],
)
def test_a_wrong_label_is_refused(load, changes, message):
    with pytest.raises(StudyError, match=message):
        load(LABELLED, **changes)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"model": "gan", "called": "Mine"}, ["Mine name=vae", "Mine name=gan"]),
        ({"lr": 1, "called": "Mine"}, ["Mine", "Mine lr=1"]),
        ({"model": "Mine"}, ["Mine name=vae", "Mine"]),
    ],
)
def test_unlike_things_with_one_label_stay_apart(made_up, second, expected):
    made_up.run({"mig": 0.1}, beta=1, called="Mine")
    made_up.run({"mig": 0.9}, beta=1, seed=1, **second)
    tables = disbench.report(made_up.study(), all=True, sweep="beta").tables
    for table in tables["scores"], tables["sweep-beta"]:
        assert table.set_index("model")["mean"].to_dict() == dict(
            zip(expected, [0.1, 0.9], strict=True)
        )
    assert disbench.load_results(made_up.db).model_label.tolist() == expected


def test_a_label_cannot_pass_for_another_title(made_up):
    for beta in (1, 2):
        made_up.run({"mig": beta}, beta=beta)
    made_up.run({"mig": 3}, model="gan", called="vae beta=1")
    assert disbench.load_results(made_up.study()).model_label.is_unique


def test_the_chosen_study_names_a_shared_run_and_else_the_latest_that_labels_it(made_up):
    for study, label in [("one", "First"), ("two", "Second"), ("three", None)]:
        made_up.run({"mig": 1}, called=label)
        made_up.study(study)
    for study, expected in [(None, "Second"), ("one", "First"), ("three", "vae")]:
        assert disbench.load_results(made_up.db, study=study).model_label.tolist() == [expected]


def test_a_plugged_in_network_is_told_apart_by_its_name_and_not_its_hash():
    own = {"architecture": "my.py:Net", "plugins": {"my.py:Net": "ab12"}, "steps": 1}
    entries = [Named("vae", own), Named("vae", {"architecture": "conv", "steps": 1})]
    assert titles(entries) == ["vae architecture=my.py:Net", "vae architecture=conv"]
