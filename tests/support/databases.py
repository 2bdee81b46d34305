"""Databases to report on: made-up runs with planted effects, and two real ones."""

import io
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest

import disbench
from disbench.spec import Estimator, RunSpec, Wanted
from disbench.store.codes import CachedCodes
from disbench.store.database import Database
from disbench.store.folders import ResultsFolder
from disbench.store.ingest import ingest
from disbench.store.labels import variant
from disbench.store.records import EvaluationRecord, ScoresRecord, StudyRecord, TrainingRecord

VERSIONS = {"translation": "3"}
LOWER = {"reconstruction", "total_correlation", "fairness.parity_gap"}


class MadeUp:
    """Writes made-up runs the way workers do."""

    def __init__(self, db):
        self.db, self.folder, self.runs = db, ResultsFolder.beside(db), []
        self.labels = {}

    def run(
        self,
        scores=None,
        *,
        model="vae",
        seed=0,
        regime="independent",
        regime_params=None,
        dataset="dsprites",
        dataset_params=None,
        status="trained",
        curves=None,
        called=None,
        host=None,
        kind="method",
        random=True,
        factors=("a", "b"),
        joints=None,
        **params,
    ):
        data = {"fingerprint": "made-up"} | (dataset_params or {})
        params = {"steps": 100} | params if kind == "method" else params
        run = RunSpec(dataset, data, regime, regime_params or {}, model, params, seed, kind, random)
        self.runs.append(run)
        self.labels[variant("model", model, run.params)] = called
        if status != "planned":
            record = TrainingRecord(
                run=run,
                status=status,
                step=run.steps,
                factor_names=list(factors),
                data_summary={} if joints is None else {"joints": joints},
                curves=curves or {},
                host=host,
            )
            self.folder.run(run.id).publish(record)
        if scores:
            self.score(run, scores)
        return run

    def score(self, run, scores, *, step=None, split="test", version=None, warnings=(), **settings):
        """A score that is text is skipped, for that reason. A list has one for each factor."""
        lists = {metric: v for metric, v in scores.items() if isinstance(v, list)}
        scores = scores | {m: np.nanmean(np.array(v, float)) for m, v in lists.items()}
        evaluations = []
        for name in dict.fromkeys(metric.partition(".")[0] for metric in scores):
            own = {metric: v for metric, v in scores.items() if metric.partition(".")[0] == name}
            evaluations.append(
                EvaluationRecord(
                    estimator=Estimator(name, settings, version or VERSIONS.get(name, "1")),
                    directions={
                        m: "lower" if m in LOWER or "translation" in m else "higher" for m in own
                    },
                    values={m: v for m, v in own.items() if not isinstance(v, str)},
                    missing={m: v for m, v in own.items() if isinstance(v, str)},
                    matrix=None,
                    per_factor={m: lists[m] for m in own if m in lists},
                    warnings=list(warnings),
                    seconds=None,
                )
            )
        step = run.steps if step is None else step
        record = ScoresRecord(run=run, step=step, split=split, evaluations=evaluations)
        self.folder.run(run.id).publish(record)

    def codes(self, run, codes, logvar, **more):
        arrays = {"codes": codes, "logvar": logvar, "rows": np.arange(len(codes)), **more}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        layout = {"factor_names": ["a", "b"] if "factors" in arrays else []}
        CachedCodes(arrays, layout).publish(self.folder.run(run.id).codes(run.steps, "test"))

    def study(self, name="made_up", runs=None, note="", asks=()):
        """Name the runs in a study, by default all so far, and ingest them."""
        runs = self.runs if runs is None else runs
        wanted = Wanted({run.data_key: list(asks) for run in runs}, [], ["test"], [])
        record = StudyRecord(name=name, note=note, runs=runs, wanted=wanted)
        models = dict.fromkeys(variant("model", run.model, run.params) for run in runs)
        record.labels = [
            pair for pair in self.labels.items() if pair[0] in models or pair[0][0] != "model"
        ]
        self.folder.publish_study(record)
        database = Database(self.db, create=True)
        ingest(database, [])  # the study first, as `bench run` does, which fixes the runs' order
        ingest(database)
        return self.db

    def grid(self, names=("beta_vae", "ffvae"), seeds=4):
        """Planted: the second model leads in mig, a larger beta raises mig and costs
        reconstruction, and the correlated regime costs 0.1 of mig."""
        rng = np.random.default_rng(0)
        regimes = {"independent": {}, "correlated": {"sigma": 0.2}}
        for (m, model), beta, regime, seed in product(
            enumerate(names), (1, 4, 16), regimes, range(seeds)
        ):
            level = np.log2(beta)
            mig = (
                0.15 + 0.2 * m + 0.05 * level - 0.1 * (regime == "correlated") + rng.normal(0, 0.01)
            )
            scores = {
                "mig": mig,
                "dci.disentanglement": mig + 0.3 + rng.normal(0, 0.03),
                "dci.completeness": rng.random(),
                "irs": rng.random(),
                "translation": 50 - 40 * mig + rng.normal(0, 1),
                "reconstruction": 30 + 10 * level + rng.normal(0, 1),
            }
            loss = [(s, 40 + 10 * level + 900 / s + rng.normal(0, 2)) for s in range(5, 101, 5)]
            where = {"regime": regime, "regime_params": regimes[regime]}
            run = self.run(
                scores, model=model, seed=seed, beta=beta, curves={"loss": loss}, **where
            )
            self.score(run, {"mig": abs(rng.normal(0, 0.01))}, step=0)
        return self


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path / "results.db")


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """The database of `MadeUp.grid`. Tests leave it as it is."""
    made_up = MadeUp(tmp_path_factory.mktemp("planted") / "results.db")
    return made_up.grid().study("planted", note="These scores are made up.")


@pytest.fixture
def theirs(tmp_path):
    return MadeUp(tmp_path / "theirs" / "results.db")


STUDY = """
name: tiny
dataset: {path: bars.npz, test_size: 200}
regimes: [{name: independent, label: Fair}]
models:
  - {name: isa_vae, architecture: mlp_small, latents: 2, subspaces: 2,
     learn_exponents: true, lr: 0.003, beta: 0.1}
  - {name: hfvae, architecture: mlp_small, latents: 1, classes: 2, label: Hierarchical}
seeds: 1
train: {steps: 80, batch_size: 16}
checkpoints: {at: [10]}
metrics: [irs, reconstruction]
"""


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A database of real runs on coloured bars, and their ids by model. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("trained")
    factors = np.random.default_rng(0).integers([8, 3], size=(400, 2))
    images = np.zeros((400, 8, 8, 3), np.uint8)
    images[np.arange(400), :, factors[:, 0], factors[:, 1]] = 255
    np.savez(folder / "bars.npz", images=images, factors=factors, factor_names=["place", "hue"])
    (folder / "tiny.yaml").write_text(STUDY)
    db = folder / "results.db"
    runs = disbench.run_study(folder / "tiny.yaml", db, device="cpu", workers=1, quiet=True)
    return db, dict(zip(runs.model, runs.run_id, strict=True))


@pytest.fixture
def tiny(trained, tmp_path):
    """The study's file, in a copy of its folder."""
    return shutil.copytree(trained[0].parent, tmp_path, dirs_exist_ok=True) / "tiny.yaml"


@pytest.fixture
def table(bench):
    """A report's numbers, from its CSV."""

    def call(db, *arguments):
        printed = bench("report", "--db", db, "--format", "csv", *arguments)
        return pd.read_csv(io.StringIO(printed.out), dtype={"run_id": str})

    return call
