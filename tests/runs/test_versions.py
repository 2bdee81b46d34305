"""A user's part is known by its source and its witness: an id means one result."""

import json
import sys

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import disbench
from disbench.runs import witnesses
from disbench.study.load import load_study

PARTS = """
import json, os, sys
import numpy as np, torch
from disbench.datasets import Regime
from disbench.metrics import Metric, Result
from disbench.models import VAE
sys.path.insert(0, os.environ["TEST_FOLDER"] + "/elsewhere")
import lab_module
sys.path.pop(0)

def setting(key):
    with open(os.environ["TEST_FOLDER"] + "/config.json") as file:
        return json.load(file)[key]

W = torch.from_numpy(np.load(os.environ["TEST_FOLDER"] + "/w.npy")).float()

def encode(images):
    {remark}
    return lab_module.bend(images.flatten(1) @ W)

class Late(VAE):
    def regulariser(self, kl, q, z, batch):
        {remark}
        return kl * torch.where(batch.step < 5, {code}, setting("late")) * setting("rounding")

class Left(Regime):
    def withholds(self, factors, info):
        return factors[:, 0] > setting("edge")

class Spread(Metric):
    def compute(self, sample, rng):
        return Result(np.mean(abs(sample.codes) ** setting("power")) * setting("rounding"))
"""
MATTERS = {
    "code": [1.0, 3.0],
    "late": [1.0, 8.0, 8.5],
    "edge": [4, 2],
    "power": [1, 2],
    "weights": [0, 1],
    "module": ["z", "z.tanh()"],
}
IDLE = {"remark": ["", "# a comment", "'A docstring.'"], "rounding": [1, 1 + 3e-7, 1 - 2e-7]}
FIRST = {key: values[0] for key, values in (MATTERS | IDLE).items()}
EDITS = [(key, value) for key, values in (MATTERS | IDLE).items() for value in values]


def lay_out(project, state):
    (project.path / "parts.py").write_text(PARTS.format(**state))
    (project.path / "config.json").write_text(json.dumps(state))
    (project.path / "elsewhere").mkdir(exist_ok=True)
    (project.path / "elsewhere/lab_module.py").write_text(f"def bend(z): return {state['module']}")
    weights = np.random.default_rng(state["weights"]).normal(size=(64, 2))
    np.save(project.path / "w.npy", weights * state["rounding"])
    models = [{"name": "parts.py:Late", "architecture": "mlp_small", "lr": 0.01}, "parts.py:encode"]
    train = {"steps": 8, "batch_size": 8, "precision": "float64"}
    project.write(
        models=models, regimes=["parts.py:Left"], metrics=["parts.py:Spread"], seeds=1, train=train
    )


def asked_for(project, db):
    """The scores that the study names today, by model."""
    project.db = project.path / db
    assert not project.run_here(quiet=True)
    query = """
        SELECT model, value FROM results JOIN study_runs USING (study, run_id)
        JOIN studies ON name = study
        WHERE "current" AND split = 'test' AND instr(wanted, '"' || metric_version || '"')
    """
    rows = project.sql(query)
    assert len(rows) == 2
    return dict(rows)


@pytest.fixture(autouse=True)
def no_module_is_left():
    yield
    sys.modules.pop("lab_module", None)


@settings(max_examples=2, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(EDITS), min_size=3, max_size=4))
@example([edit for edit in EDITS if edit not in FIRST.items()] + list(FIRST.items())[:2])
def test_after_any_edits_the_stored_scores_are_those_of_a_fresh_database(
    make_project, tmp_path_factory, edits
):
    project, state, fresh = make_project(tmp_path_factory.mktemp("edited")), dict(FIRST), {}
    for key, value in [("remark", ""), *edits]:
        state[key] = value
        lay_out(project, state)
        files, meaning = project.files("*.json"), tuple(state[key] for key in MATTERS)
        stored = asked_for(project, "results.db")
        if meaning in fresh:
            assert project.files("*.json") == files
        else:
            fresh[meaning] = asked_for(project, f"fresh-{len(fresh)}.db")
        assert stored == pytest.approx(fresh[meaning], rel=1e-4)


@pytest.mark.parametrize("key", ["late", "edge", "power"])
def test_a_queued_job_refuses_code_that_computes_something_else_by_now(project, key, monkeypatch):
    from disbench.launch import runner

    def register_then_edit(*arguments, register=runner.register):
        backlog = register(*arguments)
        lay_out(project, FIRST | {key: MATTERS[key][1]})
        return backlog

    lay_out(project, FIRST)
    monkeypatch.setattr(runner, "register", register_then_edit)
    assert "changed after this run was planned" in project.run_here()[0]
    assert not [row for row in project.sql("SELECT model FROM results") if "Late" in row[0]]


CELLS = {
    "an attribute of a dict": ("class C(dict): pass\nc = C(); c.w = @", "c.w"),
    "a default of a dict": ("import collections\nc = collections.defaultdict(lambda: @)", "c['w']"),
    "an attribute of a function": ("def f(): return f.w\nf.w = @", "f()"),
    "a tensor": ("import torch\nW = torch.tensor([@.0])", "W[0]"),
}


@pytest.mark.parametrize("where", CELLS)
def test_a_live_class_is_trained_as_it_stands_and_its_earlier_runs_still_load(project, where):
    (cell, use), ids = CELLS[where], {}
    for weight, docstring in (1, ""), (8, ""), (1, "'Again.'"):
        scope = {"__name__": "__main__"}
        source = (
            f"from disbench.models import VAE\n{cell.replace('@', str(weight))}\nclass M(VAE):\n"
            f"  def regulariser(self, kl, q, z, batch):\n    {docstring}\n    return kl * {use}"
        )
        exec(source, scope)
        study = {
            "dataset": {"path": project.path / "dots.npz"},
            "models": [{"name": scope["M"], "architecture": "mlp_small"}],
            "train": {"steps": 1},
            "metrics": ["mig"],
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("disbench.launch.workers.Worker.submit", project.work_at_once)
            disbench.run_study(study, project.db, quiet=True)
        [run_id] = disbench.load_results(project.db, current=True).run_id
        assert ids.setdefault(weight, run_id) == run_id
    for weight, run_id in ids.items():
        assert disbench.load_model(run_id, project.db).regulariser(1, None, None, None) == weight


def test_two_networks_of_one_class_keep_their_own_weights(project, monkeypatch):
    monkeypatch.setattr("disbench.launch.workers.Worker.submit", project.work_at_once)
    nets = {k: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2)) for k in "AB"}
    models = [{"name": net, "label": label} for label, net in nets.items()]
    study = {"dataset": {"path": project.path / "dots.npz"}, "models": models, "metrics": ["mig"]}
    rows, images = disbench.run_study(study, project.db, quiet=True), torch.rand(3, 8, 8, 1)
    assert len(rows) == 2
    for row in rows.itertuples():
        codes = disbench.load_model(row.run_id, project.db).encode(images).mean
        torch.testing.assert_close(codes, nets[row.model_label[0]](images))


GENERATED = """
import json, os, numpy as np
from disbench.datasets import GeneratedData
class Made(GeneratedData):
    def generate(self):
        scale = json.load(open(os.environ["TEST_FOLDER"] + "/scale.json"))
        factors = np.random.default_rng(0).integers(6, size=(900, 2))
        return factors * [1, scale] + 0.3, {"a": factors[:, 0], "b": factors[:, 1]}
"""


def test_generated_data_may_differ_by_rounding_and_no_more(project):
    (project.path / "made.py").write_text(GENERATED)
    for seeds, scale, said in (1, 1, "1 to train"), (2, 1 + 3e-7, "1 to train"), (2, 1.01, "2 to"):
        (project.path / "scale.json").write_text(str(scale))
        project.write(dataset="made.py:Made", models=["ica"], metrics=["mig"], seeds=seeds)
        assert said in project.run()


def test_code_that_cannot_be_witnessed_says_so_and_keeps_its_id(project):
    source = "import numpy\ndef f(x): return numpy.random.default_rng().normal(size=(len(x), 2))"
    (project.path / "mine.py").write_text(source)
    project.write(models=["mine.py:f"], metrics=["mig"])
    assert "mine.py:f is known by its source alone" in project.run()
    assert "0 to train" in project.run()


def test_a_loss_that_kills_its_process_does_not_end_the_planning(project, monkeypatch):
    monkeypatch.setattr(witnesses.Bystander, "of_method", witnesses.Bystander.apart)
    source = (
        "import os\nfrom disbench.models import VAE\nclass Fatal(VAE):\n"
        "  def regulariser(self, kl, q, z, batch):\n"
        "    return os._exit(1) if batch.step.device.type == 'cpu' and batch.step > 5 else kl"
    )
    (project.path / "mine.py").write_text(source)
    (project.path / "made.py").write_text("import torch" + GENERATED)  # which that process loads
    (project.path / "scale.json").write_text("1")
    monkeypatch.setenv("TEST_FOLDER", str(project.path))
    models = [{"name": f"mine.py:{name}", "likelihood": "gaussian"} for name in ("Fatal", "VAE")]
    project.write(*models, dataset="made.py:Made")
    [remark] = load_study(project.path / "study.yaml").catalog.versions.remarks
    assert "mine.py:Fatal" in remark and "it ended its process" in remark
