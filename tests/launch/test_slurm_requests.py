"""What Slurm is asked for, and how its answers are read. None of this needs a Slurm."""

import os
import signal
import time

import pytest
import torch
from typer.testing import CliRunner

from disbench.cli import app
from disbench.execution.backlog import find_backlog
from disbench.execution.jobs import make_jobs
from disbench.launch.slurm import commands
from disbench.launch.slurm.commands import Listing
from disbench.launch.slurm.ledger import Task
from disbench.launch.slurm.task import STARTED, SlurmTask
from disbench.models import BetaVAE
from disbench.store.folders import ResultsFolder
from disbench.study.load import load_study


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A folder for stand-ins, and no real Slurm command or variable."""
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISBENCH_SITE", str(tmp_path / "site.yaml"))
    (tmp_path / "site.yaml").write_text("slurm: {minutes: 7}")
    return tmp_path


def requests(project, *flags, seeds=1, **slurm):
    """The options of each sbatch call that a dry run prints."""
    project.write(seeds=seeds, slurm=slurm)
    args = ["run", str(project.path / "study.yaml"), "--db", str(project.db), "--dry-run"]
    done = CliRunner().invoke(app, [*args, "--launcher", "slurm", *flags], catch_exceptions=False)
    calls = [line.split("  #")[0].split() for line in done.output.splitlines() if "sbatch" in line]
    return [dict(word[2:].partition("=")[::2] for word in call[1:]) for call in calls]


def test_scoring_jobs_stay_out_of_the_gpu_partition_and_qos(project):
    site = {"partition": "gpu", "qos": "gpu", "account": "lab", "sbatch": {"constraint": "h100"}}
    both = {"account": "lab", "mem": "8192M", "time": "7", "array": "0-0%1"}
    training, scoring = requests(project, **site)
    assert training == both | {"gres": "gpu:1", "cpus-per-task": "2", "constraint": "h100"} | {
        "partition": "gpu",
        "qos": "gpu",
    }
    assert scoring == both | {"cpus-per-task": "1"}
    own = {"score_partition": "cpu", "score_qos": "low", "score_sbatch": {"account": "free"}}
    scoring = requests(project, **site, **own)[1]
    assert [scoring[key] for key in ("partition", "qos", "account")] == ["cpu", "low", "free"]
    scoring = requests(project, "--device", "cpu", **site, score_jobs=True)[1]
    assert (scoring["partition"], scoring["qos"]) == ("gpu", "gpu")


@pytest.mark.parametrize(
    ("slurm", "training", "scoring"),
    [
        ({"memory_gb": False}, [], []),
        ({"sbatch": {"mem-per-cpu": "4G"}}, ["mem-per-cpu"], ["mem-per-cpu"]),
        ({"sbatch": {"mem_per_gpu": "9G"}}, ["mem-per-gpu"], ["mem"]),
        ({"score_sbatch": {"mem-per-cpu": "4G"}}, ["mem"], ["mem-per-cpu"]),
    ],
)
def test_memory_is_asked_for_in_one_way_at_most(project, slurm, training, scoring):
    asked = [[key for key in call if "mem" in key] for call in requests(project, **slurm)]
    assert asked == [training, scoring]


def test_no_memory_is_not_taken_for_false(project):
    with pytest.raises(ValueError, match="memory_gb"):
        requests(project, memory_gb=0)


def test_a_job_without_a_gpu_has_one_thread_as_a_local_worker_has(project):
    assert requests(project, "--device", "cpu")[0]["cpus-per-task"] == "1"
    assert requests(project, "--device", "cpu", cpus=8)[0]["cpus-per-task"] == "8"


def test_arrays_are_capped(project):
    calls = requests(project, "--device", "cpu", seeds=5, array_size=2)
    assert [call["array"] for call in calls] == ["0-1%2", "0-1%2", "0-0%1"]


def test_the_sites_variables_only_fill_in_what_is_not_set(project, monkeypatch):
    for name in "PARTITION", "ACCOUNT", "QOS", "RESERVATION":
        monkeypatch.setenv(f"SBATCH_{name}", "theirs")
    training, scoring = requests(project, qos="mine")
    chosen = [training[key] for key in ("partition", "account", "reservation", "qos")]
    assert chosen == ["theirs", "theirs", "theirs", "mine"]
    assert [key for key, value in scoring.items() if value == "theirs"] == ["account"]


def test_a_cluster_that_status_would_not_find_is_refused(project, monkeypatch):
    with pytest.raises(ValueError, match="SLURM_CLUSTERS"):
        requests(project, sbatch={"clusters": "far"})
    monkeypatch.setenv("SLURM_CLUSTERS", "far,near")
    with pytest.raises(ValueError, match="one cluster"):
        requests(project)


def test_sbatch_and_scancel_get_the_clusters_address_and_no_filter(project, programs, monkeypatch):
    for name in "sbatch", "srun", "scancel":
        script = f"#!/bin/sh\n/usr/bin/env > {programs}/{name}.env\necho Submitted batch job 7\n"
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    needed = {"SLURM_CLUSTERS": "far", "SLURM_CONF_SERVER": "localhost"}
    for name in "SLURM_JOB_ID", "SBATCH_WAIT", "SCANCEL_PARTITION":
        monkeypatch.setenv(name, "1")
    for name, value in needed.items():
        monkeypatch.setenv(name, value)
    project.run_here(launcher="slurm", detach=True)
    commands.cancel(["7"])
    for name, unwanted in ("sbatch", "SBATCH_WAIT"), ("scancel", "SCANCEL_PARTITION"):
        lines = (programs / f"{name}.env").read_text().splitlines()
        seen = dict(line.partition("=")[::2] for line in lines)
        assert needed.items() <= seen.items()
        assert not {"SLURM_JOB_ID", unwanted} & seen.keys()


@pytest.fixture
def in_job(project, monkeypatch):
    """Runs a one-run study as a Slurm job would, in this process, and gives the run's folder."""
    monkeypatch.setenv(STARTED, str(time.time()))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "slurm")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGUSR2, signal.SIGTERM)}

    def run(on_gpu):
        study = load_study(project.path / "study.yaml")
        work = find_backlog(None, study.runs, study.wanted).work.values()
        (job,) = make_jobs(study, ResultsFolder(project.folder), work, 1)
        job.data.prepare()
        SlurmTask(project.path, True, True, on_gpu, 3600, 0)(job)
        return job.folder(study.runs[0])

    project.write(seeds=1)
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_a_job_whose_gpu_does_not_work_fails_with_the_cause(in_job):
    folder = in_job(on_gpu=True)
    assert f"torch {torch.__version__} cannot use cuda:0" in folder.failure()["cause"]
    assert not folder.checkpoint_steps()


@pytest.mark.parametrize(
    ("state", "requeued"), [("RUNNING 2030-01-01", True), ("COMPLETING", False)]
)
def test_sigterm_saves_and_only_a_grace_time_requeues(
    in_job, programs, monkeypatch, state, requeued
):
    for name, script in ("squeue", f"echo {state}"), ("scontrol", f"echo $@ > {programs}/asked"):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    regulariser = BetaVAE.regulariser

    def signalling(self, kl, q, z, batch):
        if batch.step == 5:
            signal.raise_signal(signal.SIGTERM)
        return regulariser(self, kl, q, z, batch)

    monkeypatch.setattr(BetaVAE, "regulariser", signalling)
    assert in_job(on_gpu=False).checkpoint_steps() == [6]
    asked = [path.read_text() for path in programs.glob("asked")]
    assert asked == ["requeue Incomplete 7\n"] * requeued


def pending(reason, trains=True, partitions="main"):
    return Task("name", "7", "me", trains, [], None, Listing("PENDING", partitions, reason))


# Spelt as in Slurm 22.05's library, or as its squeue prints them.
@pytest.mark.parametrize(
    ("reason", "setting"),
    [
        ("QOSMinGRES", "slurm.gpus"),
        ("QOSMaxGRESPerJob", "slurm.gpus"),
        ("QOSMinCpuNotSatisfied", "slurm.cpus"),
        ("AssocMaxCpuPerNode", "slurm.cpus"),
        ("QOSMinMemory", "slurm.memory_gb"),
        ("MaxMemPerLimit", "slurm.memory_gb"),
        ("AssocMaxMemPerNode", "slurm.memory_gb"),
        ("QOSMaxWallDurationPerJobLimit", "slurm.minutes"),
        ("QOSMaxCpuMinutesPerJobLimit", "slurm.minutes"),
        ("PartitionTimeLimit", "slurm.minutes"),
        ("QOSNotAllowed", "slurm.qos"),
        ("InvalidQOS", "slurm.qos"),
        ("QOSMinBilling", "slurm.qos"),
        ("Job's QOS not permitted to use this partition (bigMem allows a not b)", "slurm.qos"),
        ("AccountNotAllowed", "slurm.account"),
        ("InvalidAccount", "slurm.account"),
        ("Job's account not permitted to use this partition (p allows a not b)", "slurm.account"),
        ("PartitionConfig", "slurm.partition"),
        ("BadConstraints", "slurm.sbatch"),
    ],
)
def test_a_reason_that_cannot_clear_names_its_setting(reason, setting):
    assert pending(reason).stuck
    assert setting in pending(reason).cause(None)
    assert "slurm.score_" in pending(reason, trains=False).cause(None)
    assert not pending(reason, partitions="a,b").stuck


@pytest.mark.parametrize(
    ("reason", "setting"),
    [
        *[(reason, None) for reason in ("Priority", "Resources", "Dependency", "PartitionDown")],
        *[(reason, None) for reason in ("QOSMaxJobsPerUserLimit", "JobArrayTaskLimit")],
        ("Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority", None),
        ("QOSMaxCpuPerUserLimit", "slurm.cpus"),
        ("AssocGrpGRES", "slurm.gpus"),
    ],
)
def test_a_reason_that_may_clear_is_waited_for(reason, setting):
    assert not pending(reason).stuck
    said = pending(reason).waiting_for
    assert setting in said if setting else said == reason
