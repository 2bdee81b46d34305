"""A bundle trains again elsewhere, says how far its scores are, and can do no harm unasked."""

import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import disbench
from disbench.models import BetaVAE
from disbench.runs import kinds
from disbench.store import bundles

FIXTURES = Path(__file__).parents[1] / "fixtures"
MINE = """
import os
import numpy as np
from disbench.datasets import GeneratedData, Regime
from disbench.metrics import Metric, Result
from disbench.models import BetaVAE
from parts.weight import WEIGHT
os.environ["IT_RAN"] = "yes"

class Mine(BetaVAE):
    def regulariser(self, kl, q, z, batch):
        return WEIGHT * kl

class Spread(Metric):
    def compute(self, sample, rng):
        return Result(float(sample.codes.std()))

class Left(Regime):
    def withholds(self, factors, info):
        return factors[:, 0] == 0

class Mixed(GeneratedData):
    def generate(self):
        sources = np.random.default_rng(0).integers(5, size=(2, 400))
        return sources.T @ np.array([[1.0, 2, 3], [3, 1, 2]]), dict(zip("ab", sources))

def encode(rows):
    return rows[:, :2]
"""


@pytest.fixture
def reviewer(project, tmp_path, monkeypatch):
    """Moves to an empty folder, as someone who has run nothing, with workers in this process."""
    (tmp_path / "reviewer").mkdir()
    monkeypatch.setattr("disbench.launch.workers.Worker.submit", project.work_at_once)

    def become():
        monkeypatch.chdir(tmp_path / "reviewer")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        monkeypatch.setenv("IT_RAN", "no")
        kinds.forget_loaded()
        return tmp_path / "reviewer"

    return become


@pytest.fixture
def sent(finished, reviewer):
    """The bundle of `finished`, in the reviewer's folder, with its data."""
    shutil.copy(finished.path / "dots.npz", reviewer())
    return disbench.bundle("dots", finished.db)


def again(file, **options):
    return disbench.run_study(file, device="cpu", workers=1, quiet=True, **options)


def repacked(path, change):
    """`change` gets the members' contents by name."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def in_sql(statement):
    def change(members):
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(members["results.db"])
            connection.execute(statement)
            members["results.db"] = connection.serialize()

    return change


def test_named_runs_train_again_and_a_wrong_score_shows(finished, sent):
    repacked(sent, in_sql("UPDATE scores SET value = value + 0.25 WHERE metric = 'mig'"))
    run = finished.scores()[0][0]
    found = again(sent, runs=run[:5]).set_index("metric")
    assert set(found.run_id) == {run}
    assert found.difference.to_dict() == pytest.approx(
        {"mig": -0.25, "reconstruction": 0}, abs=1e-9
    )
    ours = disbench.load_results()
    assert (ours.run_id.tolist(), ours.mig[0]) == ([run], found.retrained["mig"])
    assert len(again(sent)) == 4


def test_the_command_lists_and_then_compares(finished, bench, sent):
    bench("bundle", "dots", "--db", finished.db, "--out", sent)
    repacked(sent, in_sql("UPDATE trainings SET versions = json_set(versions, '$.torch', '0.4')"))
    run, _, _, metric, value = finished.scores()[0]
    assert run in bench("run", sent, "--dry-run").out
    assert not Path("results.db").exists()
    words = bench("run", sent, run[:4], "--device", "cpu", "--workers", "1").words
    assert f"{run} beta_vae" in words and f"{metric} {value:.6g} {value:.6g}" in words
    assert "torch is 0.4 in the bundle" in words
    assert "neither --profile nor --set" in bench("run", sent, "--set", "seeds=1", status=2).words
    assert "only with a bundle" in bench("run", "study.yaml", "--trust", status=2).words


def test_a_tuned_study_repeats_its_trials_and_says_if_another_wins(project, reviewer):
    train = {"steps": 4, "batch_size": 16}
    tune = {"trials": 2, "seeds": 1, "metric": "mig"}
    project.write(
        {"name": "beta_vae", "beta": {"uniform": [1, 9]}}, tune=tune, train=train, seeds=1
    )
    project.run()
    file = disbench.bundle("dots", project.db, out=project.path / "dots.zip")
    reviewer()
    found = again(file)
    assert sorted(found.split) == ["test", "test", "validation", "validation"]
    assert found.difference.abs().max() < 1e-6
    assert "wins here" not in project.here("run", "dots.zip", "--db", f"{Path.cwd()}/results.db")
    loser = found[found.split == "validation"].sort_values("stored").run_id.iloc[0]
    repacked(file, in_sql(f"UPDATE choices SET winner = '{loser}'"))
    assert "wins here" in project.here("run", "dots.zip", "--db", f"{Path.cwd()}/results.db")


def test_on_a_cluster_it_takes_the_sites_settings(sent, monkeypatch):
    submitted = []
    target = "disbench.launch.slurm.launcher.run_on_slurm"
    monkeypatch.setattr(target, lambda study, *_: submitted.append(study))
    Path("site.yaml").write_text("slurm: {partition: short}")
    assert again(sent, launcher="slurm", site="site.yaml", detach=True).empty
    assert (submitted[0].slurm.partition, len(submitted[0].runs)) == ("short", 2)


def test_a_bundle_is_never_compared_with_its_own_training(finished, sent):
    with pytest.raises(disbench.UsageError, match="own results for 2 runs"):
        again(sent, db=finished.db)


def test_debugging_trains_the_named_run_and_stores_nothing(finished, bench, sent):
    (run_id, *_), before = finished.scores()[-1], finished.db.read_bytes()
    words = bench("run", sent, run_id, "--debug", "--device", "cpu", "--db", finished.db).words
    stored = disbench.load_results(finished.db).set_index("run_id").reconstruction[run_id]
    assert f"Debugging {run_id}" in words
    assert f"reconstruction (test, step 20): {stored:.4f}" in words
    assert finished.db.read_bytes() == before


def test_it_holds_one_study_and_no_path_of_its_author(finished, reviewer):
    finished.write({"name": "beta_vae", "beta": 2}, name="secret", seeds=1)
    assert not finished.run_here(workers=1)
    with zipfile.ZipFile(disbench.bundle("dots", finished.db, out=reviewer() / "a.zip")) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
        archive.extract("results.db")
    assert b"secret" not in content and bytes(finished.path) not in content
    assert disbench.load_results().equals(disbench.load_results(finished.db, study="dots"))


def test_the_data_must_be_the_same(finished, sent):
    arrays = dict(np.load("dots.npz"))
    arrays["images"][0] = 0
    np.savez("dots.npz", **arrays)
    with pytest.raises(disbench.UsageError, match=r"sha256:.*--data.*dots\.npz holds other data"):
        again(sent)
    assert len(again(sent, data=shutil.copy(finished.path / "dots.npz", "moved.npz"))) == 4


def test_what_this_version_computes_otherwise_is_not_passed_off(sent, monkeypatch, caplog):
    monkeypatch.setattr(disbench.metrics.METRICS["mig"], "version", 9)
    assert set(again(sent).metric) == {"reconstruction"}
    assert "mig is left out" in caplog.text
    monkeypatch.setattr(BetaVAE, "version", 9)
    with pytest.raises(disbench.UsageError, match="none of these runs"):
        again(sent)
    assert "beta_vae has version 9 here, and not 1" in caplog.text


def test_every_kind_of_plugin_comes_along_and_runs_only_with_trust(project, reviewer):
    (project.path / "parts").mkdir()
    (project.path / "parts" / "weight.py").write_text("WEIGHT = 3")
    (project.path / "mine.py").write_text(MINE)
    project.write(
        models=[{"name": "mine.py:Mine", "likelihood": "gaussian"}, "mine.py:encode", "pca"],
        dataset={"name": "mine.py:Mixed", "test_size": 100},
        regimes="mine.py:Left",
        metrics="mine.py:Spread",
        seeds=1,
    )
    assert not project.run_here(workers=1)
    folder, count = reviewer(), len(project.scores())
    file = disbench.bundle("dots", project.db)
    shutil.rmtree(project.path)
    with pytest.raises(disbench.UsageError, match=r"holds code \(mine\.py\).*--trust"):
        again(file)
    assert os.environ["IT_RAN"] == "no"
    assert [*folder.iterdir(), *folder.parent.glob("state")] == [folder / "dots.zip"]
    assert again(file, trust=True).difference.tolist() == pytest.approx([0] * count, abs=1e-9)
    assert count == 6

    def edit(members):
        members[next(name for name in members if name.endswith("weight.py"))] = b"WEIGHT = 4"

    repacked(file, edit)
    with pytest.raises(disbench.UsageError, match="not the code that made the scores"):
        again(file, trust=True, db="other.db")


def adding(name):
    return lambda members: members.update({name: b""})


def in_manifest(**changes):
    def change(members):
        members["bundle.json"] = json.dumps(json.loads(members["bundle.json"]) | changes)

    return change


WITNESS = {"case": "../../x", "name": "", "sources": {}, "witness": {}, "released": False}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (adding("../escaped.py"), "not as `bench bundle`"),
        (adding("/escaped.py"), "not as `bench bundle`"),
        (adding(f"code/{'0' * 16}/../../../escaped.py"), "not as `bench bundle`"),
        (adding(f"code/{'0' * 16}/..\\escaped.py"), "not as `bench bundle`"),
        (adding("results.db.runs/editing.json"), "not as `bench bundle`"),
        (lambda members: members.pop("bundle.json"), "not a bundle"),
        (lambda members: members.update({"bundle.json": b"{"}), "damaged"),
        (lambda members: members.update({"results.db": b"notes"}), "not a disbench database"),
        (in_manifest(format=2), "newer disbench"),
        (in_manifest(data={}), "damaged"),
        (in_manifest(witnesses=[WITNESS]), "not a valid name for a plugin"),
        (in_manifest(plugins={"../x": {}}), "damaged"),
        (in_sql("UPDATE studies SET wanted = json_set(wanted, '$.splits[0]', '/../x')"), "damaged"),
        (in_sql("UPDATE runs SET params = json_set(params, '$.steps', '/../x')"), "has an id"),
    ],
)
def test_a_bad_bundle_is_refused_before_anything_is_written(sent, change, words):
    repacked(sent, change)
    with pytest.raises(disbench.UsageError, match=words):
        again(sent, trust=True)
    assert {path.name for path in Path().iterdir()} == {"dots.zip", "dots.npz"}


def test_a_large_bundle_is_refused_before_it_is_unpacked(finished, sent, monkeypatch):
    monkeypatch.setattr(bundles, "MOST_BYTES", 10**6)
    monkeypatch.delattr(zipfile.ZipFile, "extractall")
    repacked(sent, lambda members: members.update({"results.db": bytes(2 * 10**6)}))
    with pytest.raises(disbench.UsageError, match=r"would unpack to 2 MB .* may have 1 MB"):
        again(sent)
    monkeypatch.setattr(bundles, "MOST_BYTES", 1000)
    with pytest.raises(disbench.UsageError, match="would unpack to"):
        disbench.bundle("dots", finished.db, out="other.zip")


@pytest.mark.slow
@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_a_releases_study_trains_again(release, reviewer, tmp_path):
    db = shutil.copytree(FIXTURES / release, tmp_path / "old") / "results.db"
    folder = reviewer()
    for weights in db.parent.glob("*.npy"):
        shutil.copy(weights, folder)
    found = again(disbench.bundle("small", db), trust=True)
    assert found.retrained.tolist() == pytest.approx(found.stored.tolist(), rel=0.01, abs=0.01)
    assert set(found.run_id) == set(disbench.load_results(db, study="small").run_id)
