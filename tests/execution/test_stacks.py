"""A training job on a device that is too small, or that does not work."""

import pytest
import torch

from disbench.base.errors import UsageError
from disbench.execution import stack_limit, training
from disbench.execution.backlog import find_backlog
from disbench.execution.jobs import make_jobs
from disbench.launch import devices
from disbench.store.ingest import ingest, open_database
from disbench.study.load import load_study


def train(project):
    """The missing runs as one job, in this process."""
    study = load_study(project.path / "study.yaml")
    database = open_database(project.db, create=True)
    work = find_backlog(database, study.runs, study.wanted).work.values()
    (job,) = make_jobs(study, database.folder, [item for item in work if item.train], 8)
    outcome = training.train_job(job, "cpu", lambda: False)
    ingest(database)
    assert not outcome.failed
    return outcome.notes


@pytest.fixture
def tried(monkeypatch):
    """The (size, first step) of each stack, on a device that fails over two runs after step 10."""
    stacks = []

    class Cramped(training.Trainer):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            stacks.append((len(self.curves), self.step))

        def advance(self, *args, **options):
            if len(self.curves) > 2 and self.step >= 10:
                raise RuntimeError("CUDA error: out of memory")
            super().advance(*args, **options)

    monkeypatch.setattr(training, "Trainer", Cramped)
    monkeypatch.setattr(stack_limit, "free_bytes", lambda device: 1000)
    return stacks


def test_a_stack_that_does_not_fit_is_halved_and_loses_no_step(project, tried):
    project.write(seeds=6, checkpoints={"at": [10]})
    assert "6 runs do not fit on cpu at once, so they train 3 at a time" in train(project)[0]
    assert tried == [(6, 0), (3, 10), (2, 10), (1, 10), (2, 10), (1, 10)]
    assert project.sql("SELECT stack_size FROM trainings ORDER BY 1") == [(1,)] * 2 + [(2,)] * 4


def test_later_jobs_start_at_the_size_that_fitted_until_more_is_free(project, tried, monkeypatch):
    def first_stack(seeds):
        tried.clear()
        project.write(seeds=seeds, checkpoints={"at": [10]})
        train(project)
        return tried[0][0]

    assert (first_stack(4), first_stack(8)) == (4, 2)
    monkeypatch.setattr(stack_limit, "free_bytes", lambda device: 2000)
    assert first_stack(12) == 4


@pytest.fixture
def broken_gpu(monkeypatch):
    """torch counts a GPU, but an operation on it really fails."""
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_auto_passes_over_a_gpu_that_does_not_work_and_says_why(broken_gpu):
    said = []
    assert devices.choose_gpus("auto", said.append) == []
    assert f"torch {torch.__version__} cannot use cuda:0: " in said[0]


def test_a_gpu_that_was_asked_for_must_work_and_an_old_one_gets_advice(broken_gpu, monkeypatch):
    fault = "CUDA error: no kernel image is available for execution on the device"
    monkeypatch.setattr(devices, "_PROBE", f"""print('probed ["cuda:0", "{fault}"]')""")
    with pytest.raises(UsageError, match=f"{fault}.*cu126"):
        devices.choose_gpus("cuda")


def test_a_device_that_works_has_no_fault():
    assert devices.gpu_faults(["cpu"]) == {}
