"""Studies on a real one-node Slurm, which `local-slurm` starts on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

ODD = {"name": "odd.py:Odd"}
SLURM = ("--launcher", "slurm")
SMALL = {"cpus": 1, "memory_gb": 1.5, "minutes": 10}


def train(steps):
    return {"steps": steps, "batch_size": 16, "precision": "float64"}


def free_ports():
    """The first of two neighbouring ports."""
    for port in range(16817, 16917, 2):
        try:
            with (
                socket.create_server(("127.0.0.1", port)),
                socket.create_server(("127.0.0.1", port + 1)),
            ):
                return port
        except OSError:
            continue
    raise OSError("no free ports")


@pytest.fixture(scope="module", autouse=True)
def slurm():
    def unavailable(why):
        stop = pytest.fail if os.environ.get("DISBENCH_REQUIRE_SLURM") else pytest.skip
        stop(f"the Slurm tests cannot run here: {why}")

    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    if missing := [name for name in programs if not shutil.which(name, path=path)]:
        unavailable(f"{', '.join(missing)} not installed")
    script = Path(__file__).with_name("local-slurm")
    # Not pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        patch.setenv("LOCAL_SLURM_PORT", str(free_ports()))
        patch.setenv("DISBENCH_SITE", f"{home}/site.yaml")
        Path(home, "site.yaml").write_text("slurm: {partition: main, minutes: 7}")
        started = subprocess.run(["bash", script, "start", home], capture_output=True, text=True)
        if started.returncode:
            unavailable(started.stderr.strip())
        yield
        subprocess.run(["bash", script, "stop", home], check=True)


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def logs(project):
    return "".join(path.read_text() for path in project.folder.glob("slurm/*/*_log.out"))


def test_a_detached_study_gives_the_local_scores_despite_later_edits(project, twin):
    """Four GPU stacks need two arrays here, each with its array of scoring jobs."""
    settings = {"cpus": 1, "memory_gb": 1.5, "setup": ["echo set-up ran"], "sbatch": {"hold": True}}
    for each in project, twin:
        each.write(ODD, seeds=4, slurm=settings)
    command = ("run", "study.yaml", *SLURM, "--stack-size", "1")
    plan = [line for line in project.bench(*command, "--dry-run").splitlines() if "sbatch" in line]
    assert ["--gres=gpu:1" in line for line in plan] == [True, False, True, False]
    assert all("--partition=main" in line and "--time=7" in line for line in plan)

    assert project.bench(*command, "--detach").count("Submitted job") == 4
    assert "Already queued or running: 4 runs" in project.bench(*command, "--detach")
    assert {run["state"] for run in project.runs()} == {"queued"}
    (project.path / "odd.py").write_text("raise SystemExit")
    (project.path / "study.yaml").unlink()
    slurm_says("scontrol", "release", ",".join(slurm_says("squeue", "-h", "-o", "%F").split()))
    assert "4 runs: 4 done" in project.bench("status", "--watch")
    twin.run()
    assert project.scores() == twin.scores()
    assert logs(project).count("set-up ran") == 8


def test_runs_survive_a_time_limit_a_requeue_and_a_preemption(project, twin):
    for each in project, twin:
        each.write(ODD, seeds=1, train=train(400), slurm=SMALL | {"minutes": 1})
    project.pause(0.5)
    process = project.start("run", "study.yaml", "--device", "cpu", *SLURM)

    def training_again():
        taken = len(project.steps_taken())
        project.wait_for(lambda: len(project.steps_taken()) > taken + 4)

    def restarted(times):
        project.wait_for(lambda: logs(project).count("job starting") > times, seconds=300)

    training_again()
    slurm_says("scontrol", "requeue", project.runs()[0]["job"])
    restarted(1)
    training_again()
    slurm_says("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    restarted(2)
    project.wait_for(lambda: "requeue 1 of 10" in logs(project))
    project.pause(0)
    assert "1 done" in process.communicate(timeout=400)[0]
    assert "PREEMPTION" in logs(project)
    twin.run()
    assert project.scores() == twin.scores()
    assert project.steps_taken().count(1) == 1  # it went on from where it was, every time


def test_lost_jobs_are_reported_with_their_causes_and_retried(project):
    project.write(ODD | {"trouble": ["none", "raise", "die", "hoard"]}, seeds=1, slurm=SMALL)
    assert "1 done, 3 failed" in project.run(*SLURM, status=1)
    runs = {run["params"]["trouble"]: run for run in project.runs()}
    assert runs["raise"]["cause"] == "RuntimeError: a bug in the loss"
    assert "killed" in runs["die"]["cause"]
    assert "out of memory" in runs["hoard"]["cause"]
    assert Path(runs["hoard"]["log"]).exists()
    (project.path / "mended").touch()
    assert "4 done" in project.run(*SLURM)


def test_cancelling_ends_the_wait_and_keeps_the_progress(project):
    project.write(ODD, train=train(900), slurm=SMALL | {"array_parallelism": 1})
    project.pause(0.2)
    process = project.start("run", "study.yaml", "--device", "cpu", *SLURM)
    project.wait_for(lambda: 3 in project.steps_taken())
    assert "Cancelled 2 Slurm jobs" in project.bench("cancel", "dots")
    assert "0 done, 2 failed" in process.communicate(timeout=120)[0]
    runs = project.runs()
    assert all("cancelled" in run["cause"] for run in runs)
    assert sorted(run["step"] for run in runs) == [0, max(project.steps_taken()) + 1]


def test_a_refused_job_says_why(project):
    project.write(slurm={"partition": "nowhere"})
    assert "invalid partition" in project.run(*SLURM, status=2).lower()
