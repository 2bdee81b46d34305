"""Studies given as dicts, with classes that exist only in memory."""

import inspect
import json
import pickle
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import torch

import disbench
from disbench.datasets import GeneratedData, Regime
from disbench.metrics import Metric, Result
from disbench.models import METHODS, VAE, Architecture, BetaVAE, Dense, MethodSettings, Network
from disbench.plugins import LivePlugin
from disbench.study.load import load_study

CELL = """
import dataclasses, functools, numpy as np, torch
from pydantic import Field, field_validator
from disbench.models import VAE, MethodSettings

SCALE, TAGS, MASK = 2.0, {"a", "b", "c"}, torch.ones(3)

@dataclasses.dataclass
class Config:
    power: int = 2
    table: np.ndarray = dataclasses.field(default_factory=lambda: np.arange(3))

CONFIG = Config()

@functools.cache
def offset():
    return 0.5

@torch.no_grad()
def size(z):
    return z.abs().mean() + offset()

def make(extra):
    class Mine(VAE):
        shift = 1
        class Settings(MethodSettings):
            weight: float = Field(10.0, gt=0)
            @field_validator("weight")
            @classmethod
            def small(cls, value):
                return min(value, 99.0)

        def encode(self, images):
            return super().encode(images)

        def regulariser(self, kl, q, z, batch, *, floor=0.0):
            terms = [(q.mean * MASK).pow(CONFIG.power).mean() * SCALE for tag in TAGS]
            return kl + self.settings.weight * sum(terms) + extra + self.shift + size(z) + floor
    return Mine

Mine = make(0)
"""


def defined(source=CELL, place="<cell 1>", **scope):
    scope = {"__name__": "__main__"} | scope
    exec(compile(source, place, "exec"), scope)
    return scope


def digest_of(source, **options):
    return LivePlugin.of(defined(source, **options)["Mine"]).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("kl + self", "kl - self"),
        ("SCALE, TAGS, MASK = 2.0", "SCALE, TAGS, MASK = 2.5"),
        ('"c"}', '"d"}'),
        ("torch.ones(3)", "torch.zeros(3)"),
        ("Config()", "Config(3)"),
        ("np.arange(3)", "np.arange(4)"),
        ("return 0.5", "return 0.6"),
        ("z.abs()", "z.exp()"),
        ("make(0)", "make(1)"),
        ("shift = 1", "shift = 2"),
        ("floor=0.0", "floor=1.0"),
        ("99.0", "98.0"),
        ("gt=0", "gt=1"),
        ("encode(images)", "encode(1 - images)"),
        ("Mine = make(0)", "Mine = make(0); Mine.shift = 5"),
        ("import VAE,", "import BetaVAE as VAE,"),
    ],
)
def test_any_edit_makes_another_plugin(old, new):
    assert old in CELL
    assert digest_of(CELL.replace(old, new)) != digest_of(CELL)


def test_the_cell_its_comments_and_its_neighbours_make_no_difference():
    moved = "\n\n# a remark\nUNRELATED = object()\n" + CELL
    assert digest_of(moved, place="<cell 7>") == digest_of(CELL)


def test_loading_a_stored_class_leaves_the_live_one_alone():
    scope = defined()
    stored = LivePlugin.of(scope["Mine"])
    scope["Mine"].shift, scope["SCALE"] = 7, 9.0
    edited = LivePlugin.of(scope["Mine"]).digest
    assert stored.load()["Mine"].shift == 1
    assert LivePlugin.of(scope["Mine"]).digest == edited != stored.digest


def test_an_edit_to_a_module_of_the_users_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lab_terms.py").write_text("WEIGHT = 1")
    source = "import lab_terms\n" + CELL.replace("+ extra", "+ lab_terms.WEIGHT")
    before = digest_of(source)
    sys.modules["lab_terms"].WEIGHT = 2
    assert digest_of(source) != before
    del sys.modules["lab_terms"]
    with pytest.raises(disbench.UsageError, match="imports lab_terms as it runs"):
        digest_of(CELL.replace("terms = [", "import lab_terms; terms = ["))


def test_a_value_that_no_worker_can_get_is_named():
    with pytest.raises(disbench.UsageError, match=r"cannot be sent to a worker.*lock"):
        digest_of(CELL.replace("+ extra", "+ LOCK.locked()"), LOCK=threading.Lock())


class Dots(GeneratedData):
    side: int = 8

    def generate(self):
        x, y = np.random.default_rng(0).integers(self.side - 2, size=(2, 900))
        images = np.zeros((900, self.side, self.side))
        for image, left, top in zip(images, x, y, strict=True):
            image[top : top + 3, left : left + 3] = 1
        return images, {"x": x, "y": y}


class Left(Regime):
    until: int = 3

    def withholds(self, factors, info):
        return factors[:, 0] >= self.until


class Linear(Architecture):
    def encoder(self, image, outputs):
        return Network(torch.nn.Flatten(), Dense(int(np.prod(image)), outputs))

    def decoder(self, inputs, image):
        return Network(Dense(inputs, int(np.prod(image))), torch.nn.Unflatten(1, image))


class Rightmost(Metric):
    def compute(self, sample, rng):
        return Result({"": float(sample.factors[:, 0].max())})


class Weighted(VAE):
    """β-VAE by another name."""

    class Settings(MethodSettings):
        weight: float = 1.0

    def regulariser(self, kl, q, z, batch):
        return self.settings.weight * kl


def study_of(*models, **changes):
    tiny = {"architecture": Linear, "latents": 3, "lr": 1e-2}
    return {
        "dataset": Dots,
        "regimes": [Left],
        "models": [tiny | model for model in models],
        "train": {"steps": 20, "batch_size": 16, "precision": "float64"},
        "metrics": ["reconstruction", Rightmost],
    } | changes


def test_live_classes_of_every_kind_train_stack_score_and_load(tmp_path):
    db, options = tmp_path / "results.db", {"device": "cpu", "workers": 1, "stack_size": 2}
    study = study_of(
        {"name": Weighted, "weight": np.array([2.0, 4.0])},
        {"name": BetaVAE, "beta": 4},
        score={"splits": ("train",)},
    )
    scores = disbench.run_study(study, db, **options).set_index(["model", "split"]).sort_index()
    assert scores.groupby("split").Rightmost.max().to_dict() == {
        "train": 2,
        "test": 5,
        "held_out": 5,
    }
    ours, theirs = scores.loc["Weighted", "test"], scores.loc["beta_vae", "test"]
    ours = ours[ours.weight == 4]
    assert ours.reconstruction.item() == pytest.approx(theirs.reconstruction.item(), rel=1e-9)

    folder = tmp_path / "results.db.runs" / "runs" / ours.run_id.item()
    record = json.loads((folder / "training.json").read_text())
    assert (record["stack_size"], record["notes"]) == (2, [])
    test = disbench.load_split(study, split="test")
    codes = disbench.load_model(ours.run_id.item(), db).encode(test[:][0].double()).mean
    with np.load(folder / "codes-20-test.npz") as cached:
        assert np.array_equal(cached["rows"], test.rows)
        assert np.allclose(cached["codes"], codes, atol=1e-6)


def test_another_process_finds_the_same_runs_and_loads_them(project):
    """As after restarting a notebook's kernel. Standard input leaves no source to read."""
    script = CELL + textwrap.dedent("""
        import disbench
        model = {"name": Mine, "architecture": "mlp_small", "latents": 3}
        study = {"dataset": {"path": "dots.npz"}, "models": [model], "metrics": ["mig"]}
        print(*disbench.run_study(study | {"train": {"steps": 5}}, device="cpu").run_id)
    """)
    done = subprocess.run(
        [sys.executable, "-"], input=script, cwd=project.path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    run_id, saved = done.stdout.split()[-1], project.files("checkpoint-*")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.path)
        defined(script)
    assert project.files("checkpoint-*") == saved
    assert disbench.load_model(run_id, project.db).shift == 1


def test_a_dict_gives_the_runs_of_the_same_file(project):
    written = json.loads((project.path / "study.yaml").read_text())
    written["dataset"]["path"] = project.path / "dots.npz"
    written["models"][0]["name"], written["seeds"] = METHODS["beta_vae"], range(2)
    assert load_study(written).runs == load_study(project.path / "study.yaml").runs


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"models": [{"name": Weighted, "wieght": 2}]}, r"\['models'\]\[0\].*mean 'weight'"),
        ({"models": [Left]}, "Left must derive from disbench.models.Method"),
        ({"models": [torch.nn.Linear(1, 1)]}, r"Linear must return \[3, D\]"),
        ({"regimes": [torch.nn.Linear(1, 1)]}, "named by one word or a class"),
        ({"regimes": [{"name": Left, "until": "far"}]}, "until must be a valid integer"),
        ({"dataset": type("Empty", (GeneratedData,), {})}, "Empty must define generate"),
    ],
)
def test_a_mistake_is_named_with_its_place(changes, words):
    with pytest.raises(disbench.UsageError, match=words):
        load_study(study_of({"name": "vae"}) | changes)


def test_every_kind_loads_from_a_file_too(tmp_path):
    header = "import numpy as np\nfrom disbench.datasets import *\n"
    (tmp_path / "mine.py").write_text(header + inspect.getsource(Dots) + inspect.getsource(Left))
    names = {"dataset": f"{tmp_path}/mine.py:Dots", "regimes": f"{tmp_path}/mine.py:Left"}
    from_file, live = (study_of({"name": "vae"}, **changes) for changes in (names, {}))
    assert np.array_equal(disbench.load_split(from_file).rows, disbench.load_split(live).rows)
    first = load_study(from_file)
    [data] = first.data.values()
    assert pickle.loads(pickle.dumps(data)) == data
    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace(">=", ">"))
    assert load_study(from_file).runs[0].id != first.runs[0].id


def test_a_split_has_the_rows_that_a_regime_draws():
    regimes = ["independent", {"name": "correlated", "factors": ["x", "y"], "sigma": [0.01, 0.4]}]
    study = {"dataset": Dots, "regimes": regimes}
    tight = disbench.load_split(study, regime={"name": "correlated", "sigma": 0.01})
    images, factors = next(iter(torch.utils.data.DataLoader(tight, batch_size=len(tight))))
    assert images.shape == (720, 8, 8, 1)
    assert torch.equal(factors[:, 0], factors[:, 1])
    assert torch.equal(images[..., 0].amax(1).argmax(1), factors[:, 0])
    test = disbench.load_split(study, "independent", "test")
    assert not set(test.rows) & set(tight.rows)
    for regime, words in ("correlated", "matches 2"), (None, "matches 3"), ("unfair", "none"):
        with pytest.raises(disbench.UsageError, match=words):
            disbench.load_split(study, regime)


def test_encode_takes_the_uint8_images_of_a_data_set(finished):
    [(run_id,), *_] = finished.sql("SELECT run_id FROM runs")
    model = disbench.load_model(run_id, finished.db)
    images = disbench.load_dataset(finished.path / "dots.npz").images(range(5))
    wanted = model.encode(torch.tensor(images).double() / 255).mean
    for given in images, torch.tensor(images):
        assert torch.equal(model.encode(images=given).mean, wanted)
    with pytest.raises(ValueError, match=r"not torch\.int64"):
        model.encode(torch.tensor(images).long())


def test_outside_codes_are_scored_by_a_users_metric(tmp_path, monkeypatch, bench):
    monkeypatch.chdir(tmp_path)
    source = (
        "from disbench.metrics import Metric, Result\n"
        "class Top(Metric):\n"
        "    times: int = 1\n"
        "    def compute(self, sample, rng):\n"
        "        return Result({'': float(self.times * sample.factors.max())})\n"
    )
    factors = np.random.default_rng(0).integers(5, size=(300, 2))
    np.savez("codes.npz", codes=factors + 0.5, factors=factors)
    (tmp_path / "top.py").write_text(source)
    said = bench("score", "codes.npz", "--metrics", "top.py:Top", "--set", "Top.times=3", "--json")
    assert "12.0" in said.out
    assert disbench.score(factors + 0.5, factors, "top.py:Top") == {"top.py:Top": 4}
    for text in source, source.replace("max()", "min()"):
        disbench.save_codes("codes.npz", metrics=defined(text)["Top"], model="outside")
    [row] = disbench.load_results().filter(like="Top").to_numpy()
    assert sorted(row) == [0, 4]
