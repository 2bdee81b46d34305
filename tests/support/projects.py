"""A user's folder with a small study, in which `bench` really runs."""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import pytest

# Settings that misbehave on purpose. None of them changes what a run learns.
PLUGIN = """
import os, pathlib, signal, time
from disbench.models import BetaVAE

class Odd(BetaVAE):
    class Settings(BetaVAE.Settings):
        trouble: str = "none"

    def regulariser(self, kl, q, z, batch):
        if batch.images.is_meta or (batch.images % 1).any():  # made up, and no dots
            return super().regulariser(kl, q, z, batch)
        step, trouble = int(batch.step), self.settings.trouble
        here = pathlib.Path(os.environ["TEST_FOLDER"])
        with (here / "steps.log").open("a") as log:
            log.write(f"{step}\\n")
        if (here / "pause").exists():
            time.sleep(float((here / "pause").read_text() or 0))
        if step == 3 and not (here / "mended").exists():
            if trouble == "raise":
                raise RuntimeError("a bug in the loss")
            if trouble == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            if trouble == "hoard":
                self.hoard = b"x" * 2**31
                time.sleep(60)
        return super().regulariser(kl, q, z, batch)
"""

TINY = {"architecture": "mlp_small", "latents": 3, "lr": 1e-3}


def work_at_once(worker, job, train):
    """`Worker.submit` without its process, which takes seconds to import torch."""
    from disbench.launch import workers

    future = Future()
    future.set_result(workers._work(job, worker.device if train else None))
    return future


class Project:
    """A user's folder, with a small data set of dots, a study and a database."""

    work_at_once = staticmethod(work_at_once)

    def __init__(self, path):
        self.path, self.db = path, path / "results.db"
        self.folder = path / "results.db.runs"
        path.mkdir(exist_ok=True)
        factors = np.random.default_rng(0).integers(6, size=(900, 2))
        images = np.zeros((900, 8, 8), np.uint8)
        for image, (x, y) in zip(images, factors, strict=True):
            image[y : y + 3, x : x + 3] = 255
        np.savez(path / "dots.npz", images=images, factors=factors, factor_names=["x", "y"])
        (path / "odd.py").write_text(PLUGIN)
        self.write()

    def write(self, /, *tiny, **changes):
        study = {
            "name": "dots",
            "dataset": {"path": "dots.npz", "test_size": 300},
            "models": [TINY | model for model in tiny or [{"name": "beta_vae"}]],
            "seeds": 2,
            "train": {"steps": 20, "batch_size": 16, "precision": "float64"},
            "metrics": ["mig", "reconstruction"],
        }
        (self.path / "study.yaml").write_text(json.dumps(study | changes, indent=1))

    def start(self, *args, **options):
        env = os.environ | {"TEST_FOLDER": str(self.path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, "-m", "disbench", *args]
        return subprocess.Popen(command, cwd=self.path, env=env, **pipes, **options)

    def bench(self, *args, status=0, **options):
        process = self.start(*args, **options)
        try:
            output = process.communicate(timeout=600)[0]
        finally:
            process.kill()
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def spawn_run(self, *args, **options):
        return self.bench("run", "study.yaml", "--device", "cpu", *args, **options)

    def here(self, *args, status=0):
        """`bench` and its local workers in this process, which saves importing torch."""
        from disbench import cli

        output = io.StringIO()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
            patch.chdir(self.path)
            patch.setenv("TEST_FOLDER", str(self.path))
            patch.setattr("disbench.launch.workers.Worker.submit", work_at_once)
            patch.setattr(sys, "argv", ["bench", *args])
            patch.setattr(sys, "stdout", output)
            patch.setattr(sys, "stderr", output)
            cli.main()
        assert stopped.value.code == status, output.getvalue()
        return output.getvalue()

    def run(self, *args, **options):
        return self.here("run", "study.yaml", "--device", "cpu", *args, **options)

    def run_here(self, **options):
        """`run`, with its local workers in this process. Gives the cause of each failed run."""
        import disbench

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TEST_FOLDER", str(self.path))
            patch.setattr("disbench.launch.workers.Worker.submit", work_at_once)
            try:
                disbench.run_study(self.path / "study.yaml", self.db, device="cpu", **options)
            except disbench.RunsFailed as error:
                return list(error.causes.values())
        return []

    def states(self):
        """How each run stands, asked in this process."""
        from disbench.launch.status import stored_studies, study_states
        from disbench.store.ingest import open_database

        database = open_database(self.db)
        return [state for _, state in study_states(database, stored_studies(database)[0])]

    def write_long(self, seeds=1, **changes):
        """Up to three of the runs that `undisturbed` has, which are long enough to interrupt."""
        train = {"steps": 60, "batch_size": 16, "precision": "float64"}
        self.write({"name": "odd.py:Odd"}, seeds=seeds, train=train, **changes)

    def sql(self, query):
        with closing(sqlite3.connect(self.db)) as connection:
            return connection.execute(query).fetchall()

    def scores(self):
        return self.sql(
            "SELECT run_id, step, split, metric, value FROM results ORDER BY 1, 2, 3, 4"
        )

    def runs(self):
        return json.loads(self.here("status", "--json"))["studies"][0]["runs"]

    def files(self, pattern):
        """Matching files of the run folders, with the times they were written."""
        return {p: p.stat().st_mtime_ns for p in sorted(self.folder.glob(f"runs/*/{pattern}"))}

    def steps_taken(self):
        """By the `Odd` plugin. Starting a run takes one step more, to try it out."""
        log = self.path / "steps.log"
        return [int(n) for n in log.read_text().split()] if log.exists() else []

    def pause(self, seconds):
        """Slow each of `Odd`'s steps down, from now on."""
        (self.path / "pause").write_text(str(seconds))

    @staticmethod
    def wait_for(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited too long"
            time.sleep(0.1)
        return found


@pytest.fixture(scope="session")
def make_project():
    return Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def twin(tmp_path):
    """A second folder, for the same study undisturbed."""
    return Project(tmp_path / "twin")


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The scores of `write_long`'s three seeds, when nothing goes wrong."""
    calm = Project(tmp_path_factory.mktemp("undisturbed"))
    calm.write_long(seeds=3)
    assert not calm.run_here()
    return set(calm.scores())


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    done = Project(tmp_path_factory.mktemp("finished"))
    done.write(checkpoints={"at": [10]})
    assert not done.run_here()
    return done


@pytest.fixture
def finished(_finished, project):
    """A copy of a study that has run: two seeds of a β-VAE, with checkpoints at 10 and 20."""
    shutil.copytree(_finished.path, project.path, dirs_exist_ok=True)
    return project
