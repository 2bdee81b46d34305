"""Study files: what they expand to, and how mistakes are refused."""

import codecs
import re
from functools import cache

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disbench.api.init import init_study
from disbench.base.errors import UsageError
from disbench.departures import of_run, of_score, variants
from disbench.spec import digest
from disbench.study.load import load_study
from disbench.study.locate import bundled_studies
from disbench.study.nodes import StudyError
from disbench.study.options import KEYS
from disbench.study.schema import study_schema
from disbench.study.yamlfile import parse_yaml, read_yaml

EXAMPLE = """\
name: example
dataset: {name: dsprites, resolution: 32, train_size: 20000, test_size: 6000}
regimes:
  - independent
  - {name: correlated, factors: [scale, pos_x], sigma: 0.2}
models:
  - {name: beta_tcvae, beta: [2, 6], architecture: mlp_small}
  - {name: factor_vae, gamma: 10, architecture: mlp_small, lr: 1e-3}
seeds: [0, 1]
train: {steps: 200, batch_size: 64, precision: auto}
metrics: [mig, sap, {name: irs, quantile: 0.99}]
profiles:
  paper: {seeds: 10, train: {steps: 300000}}
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.yaml"

    def load(text=EXAMPLE, *overrides, profile=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(path, profile, overrides)

    return load


def ids(study):
    return {run.id for run in study.runs}


def test_grids_multiply_and_stack(load):
    study = load()
    assert len(ids(study)) == 3 * 2 * 2
    assert {run.params.get("beta") for run in study.runs} == {2.0, 6.0, None}
    assert {run.params["lr"] for run in study.runs} == {1e-4, 1e-3}
    assert len(set(study.stack_keys.values())) == 2


def test_a_list_of_lists_is_an_axis_where_one_value_is_a_list(load):
    study = load(
        EXAMPLE,
        "regimes.correlated.factors=[[scale, pos_x], [shape, pos_y]]",
        "metrics=[{name: dci, max_depth: [1, 2, 3, 4, 5], trees: [5, 10]}]",
    )
    assert len(study.runs) == 3 * 3 * 2
    (estimators,) = study.wanted.estimators.values()
    assert [(e.params["max_depth"], e.params["trees"]) for e in estimators] == [
        ([1, 2, 3, 4, 5], 5),
        ([1, 2, 3, 4, 5], 10),
    ]


def test_profiles_then_set_then_a_models_own_training(load):
    study = load(
        EXAMPLE, "seeds=3", "models.factor_vae.steps=7", "models.*.lr=0.5", profile="paper"
    )
    assert {(r.model, r.steps, r.params["batch_size"], r.params["lr"]) for r in study.runs} == {
        ("beta_tcvae", 300_000, 64, 0.5),
        ("factor_vae", 7, 64, 0.5),
    }
    assert {run.seed for run in study.runs} == {0, 1, 2}


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE.replace("name: example", "name: other"),
        EXAMPLE.replace("gamma: 10,", "gamma: 10.0, latents: 10,"),
        EXAMPLE.replace("1e-3", "0.001").replace("steps: 200", "steps: 2e2"),
        EXAMPLE.replace("[0, 1]", "2").replace("[2, 6]", "[6, 2, 2.0]"),
        EXAMPLE.replace(", factors: [scale, pos_x], sigma: 0.2", ""),
        EXAMPLE.replace("- {name: beta_t", "- &m {name: beta_t").replace(
            "{name: beta_tcvae,", "{<<: {name: beta_tcvae},"
        ),
        codecs.BOM_UTF8 + EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.encode("utf-16"),
        f"# Träuble\n{EXAMPLE}".encode("cp1252"),
    ],
    ids=range(9),
)
def test_other_spellings_are_the_same_runs(load, text):
    assert ids(load(text)) == ids(load())


@pytest.mark.parametrize(
    "change",
    ["train.steps=201", "train.precision=float64", "dataset.split_seed=1", "models.*.lr=2e-4"],
)
def test_a_change_that_matters_changes_every_id(load, change):
    assert not ids(load(EXAMPLE, change)) & ids(load())


@given(st.dictionaries(st.text(), st.integers(-(2**50), 2**50)))
def test_the_hash_ignores_key_order_and_how_a_number_is_spelt(values):
    assert digest(values) == digest({key: float(values[key]) for key in reversed(values)})
    assert digest(values) != digest({key: str(value) for key, value in values.items()} or None)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("seeds: [0", "seed: [0", 9, "unknown key 'seed' in a study. Did you mean 'seeds'?"),
        ("gamma: 10", "gama: 10", 8, "Did you mean 'gamma'?"),
        ("factor_vae", "FactrVAE", 8, "Did you mean 'factor_vae'?"),
        ("[mig,", "[migg,", 11, "Did you mean 'mig'?"),
        ("dsprites", "dsprite", 2, "Did you mean 'dsprites'?"),
        ("- independent", "- independant", 4, "Did you mean 'independent'?"),
        ("pos_x]", "pos_xx]", 5, "Did you mean 'pos_x'?"),
        ("mlp_small}", "mlp_smal}", 7, "Did you mean 'mlp_small'?"),
        ("auto", "float_32", 10, "Did you mean 'float32'?"),
        ("gamma: 10", "gamma: high", 8, "gamma must be a valid number, not 'high'"),
        ("gamma: 10", "gamma: '10'", 8, "without quotes"),
        ("gamma: 10", "gamma: true", 8, "gamma must be a valid number"),
        ("gamma: 10", "gamma: .nan", 8, "finite"),
        ("gamma: 10", "gamma: 1,5", 8, "decimal point"),
        ("gamma: 10", "gamma: ", 8, "not nothing"),
        ("steps: 200", "steps: 2.5", 10, "steps must be a valid integer"),
        ("steps: 200", "steps: [10,000, 50,000]", 10, "10,000 would be two numbers"),
        ("steps: 200", "steps: -1", 10, "greater than or equal to 0"),
        ("steps: 200", "lr: 0.1", 10, "'lr' is a model's setting"),
        ("test_size: 6000", "test_size: 9000000", 2, "Lower test_size"),
        ("gamma: 10", "gamma: 10, gamma: 20", 8, "duplicate key 'gamma'"),
        ("profiles:", "seeds: 3\nprofiles:", 12, "study.yaml:9"),
        ("[2, 6]", "[]", 7, "the grid of beta is empty"),
        ("[0, 1]", "[]", 9, "`seeds` is empty"),
        ("[0, 1]", "0", 9, "seeds must be a count"),
        ("[0, 1]", "[0, -1]", 9, "not -1"),
        ("[0, 1]", "4000000000", 9, "24,000,000,000 runs"),
        ("[2, 6]", f"&g {list(range(1, 999))}, lr: *g, latents: *g", 7, "The limit is 100,000"),
        ("name: example\n", BOMB, 1, "aliases"),
        ("[2, 6]", "&loop [*loop]", 7, "aliases"),
        ("[2, 6]", "[" * 5000 + "]" * 5000, 1, "nested too deeply"),
        ("[2, 6]", "!!python/object/apply:os.getcwd []", 7, "tag"),
        ("  - independent", "\t- independent", 4, "Indent with spaces"),
        ("name: example", "name:\u00a0example", 1, "non-breaking space"),
        ("[0, 1]", "[0, 1", 10, "from line 9"),
        ("steps: 300000", "stps: 300000", 13, "Did you mean 'steps'?"),
        ("name: factor_vae", "name: nowhere.py:Mine", 8, "cannot read the plugin"),
        ("name: factor_vae, ", "", 8, "has no `name`"),
        (EXAMPLE, "", 1, "must be a mapping"),
        (EXAMPLE, "dataset: dsprites", 1, "has no `models`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_are_refused_with_their_line(load, old, new, line, words):
    assert old in EXAMPLE
    with pytest.raises(StudyError, match=rf"study\.yaml:{line}: .*{re.escape(words)}"):
        load(EXAMPLE.replace(old, new, 1))


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("train.stps=1", "Did you mean 'steps'?"),
        ("train.steps", "expected KEY=VALUE"),
        ("models.beta=1", "this list has no entry 'beta'"),
        ("seeds=many", "seeds must be a count"),
        ("slurm.sbatch.time=5", "Use slurm.minutes"),
    ],
)
def test_a_wrong_set_names_itself(load, assignment, words):
    with pytest.raises(UsageError, match=f"--set {assignment}: .*{re.escape(words)}"):
        load(EXAMPLE, assignment)


def test_an_unknown_profile_or_study(load):
    with pytest.raises(StudyError, match="Did you mean 'paper'"):
        load(profile="papers")
    with pytest.raises(StudyError, match="Did you mean 'correlated_dsprites'"):
        load_study("corelated_dsprites")


@given(
    st.integers(0, len(EXAMPLE) - 1),
    st.integers(0, 12),
    st.text("[]{}:,-&*!#'\"\n 0aé", max_size=3),
)
def test_no_typing_slip_gives_anything_but_a_study_or_a_study_error(load, at, length, text):
    try:
        assert load(EXAMPLE[:at] + text + EXAMPLE[at + length :]).runs
    except StudyError as error:
        assert re.search(r"study\.yaml:\d+: ", str(error))


bundled = cache(load_study)


def profiles(name):
    return read_yaml(bundled_studies()[name]).plain().get("profiles", ())


@pytest.mark.parametrize("name", bundled_studies())
def test_bundled_studies_are_valid_in_every_profile(name):
    for profile in [None, *profiles(name)]:
        assert bundled(name, profile).runs


def lone_variants(study):
    """The methods and metrics that run only as variants of ours, on some data and regime."""
    found = []
    for run in study.runs:
        where = run.data_key, run.regime, str(run.regime_params)
        found.append(((run.model, *where), variants(of_run(run.model, run.params, run.dataset))))
        for e in study.wanted.estimators[run.data_key]:
            found.append(
                ((e.name.removeprefix("axis_"), *where), variants(of_score(e.name, e.params)))
            )
    originals = {key for key, ours in found if not ours}
    return {key[0] for key, _ in found if key not in originals}


@pytest.mark.parametrize("name", [name for name in bundled_studies() if "paper" in profiles(name)])
def test_no_paper_profile_runs_a_variant_without_its_original(name):
    assert not lone_variants(bundled(name, "paper"))


def test_bioaes_own_decay_gives_way_to_the_studys(load):
    text = "name: a\ndataset: dsprites\nmetrics: [mig]\nmodels: [bioae]\n"
    assert load(text).runs[0].params["weight_decay"] == 1e-4
    assert "weight_decay" not in load(text + "train: {optimizer: adamw}").runs[0].params


def test_a_variant_without_its_original_is_noticed(load):
    text = "name: a\ndataset: dsprites\nmetrics: [axis_translation]\nmodels: [{name: hfvae, %s}]"
    assert lone_variants(load(text % "head_start: 9")) == {"hfvae", "translation"}
    assert lone_variants(load(text % "head_start: [0, 9]")) == {"translation"}


@pytest.mark.parametrize(
    ("data", "given", "stored", "ours"),
    [
        ("dsprites", "", None, False),
        ("mpi3d", "", ["object_color", "background_color"], False),
        ("smallnorb", "", ["lighting"], False),
        ("smallnorb", "changing_categories: []", None, True),
        ("smallnorb", "pairing: observational", None, False),
    ],
)
def test_laplace_pairs_change_the_categories_that_the_authors_change(
    load, data, given, stored, ours
):
    text = f"name: a\ndataset: {data}\nmetrics: [mig]\nmodels: [{{name: slow_vae, %s}}]"
    run = load(text % given).runs[0]
    assert run.params.get("changing_categories") == stored
    assert bool(variants(of_run(run.model, run.params, run.dataset))) == ours
    with pytest.raises(StudyError, match="unknown categorical factor 'colour'"):
        load(text % "changing_categories: [colour]")


@pytest.fixture(scope="module")
def editor():
    jsonschema.Draft202012Validator.check_schema(study_schema())
    return jsonschema.Draft202012Validator(study_schema())


@pytest.mark.parametrize("name", bundled_studies())
def test_the_schema_accepts_the_bundled_studies(editor, name):
    editor.validate(read_yaml(bundled_studies()[name]).plain())


@pytest.mark.parametrize(("old", "new"), [("gamma", "gama"), ("[2, 6]", "high"), ("sap", "sup")])
def test_the_schema_finds_mistakes(editor, old, new):
    assert editor.is_valid(parse_yaml(EXAMPLE, str).plain())
    assert not editor.is_valid(parse_yaml(EXAMPLE.replace(old, new), str).plain())
    assert set(study_schema()["properties"]) == set(KEYS)
    train = study_schema()["properties"]["train"]["properties"]
    assert train["batch_size"]["description"].startswith("The number of training rows in each step")


def test_the_starter_study_is_valid_and_overwrites_nothing(tmp_path):
    init_study(tmp_path / "study.yaml")
    assert len(load_study(tmp_path / "study.yaml", "gpu").runs) == 64
    with pytest.raises(UsageError, match="exists already"):
        init_study(tmp_path / "study.yaml")
