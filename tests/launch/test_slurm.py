"""Studies on a real one-node Slurm, which `local-slurm` starts on loopback."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
import torch

import disbench
from disbench.base.errors import UsageError
from disbench.web.app import create_app
from disbench.web.library import Library

ODD = {"name": "odd.py:Odd"}
SMALL = {"cpus": 1, "memory_gb": 1.5, "minutes": 10}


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
        patch.setattr("disbench.launch.slurm.launcher._POLL", 0.2)
        Path(home, "site.yaml").write_text("slurm: {partition: main, minutes: 7}")
        started = subprocess.run(["bash", script, "start", home], capture_output=True, text=True)
        if started.returncode:
            unavailable(started.stderr.strip())
        yield
        subprocess.run(["bash", script, "stop", home], check=True)


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def wait_for_empty_queue(project):
    project.wait_for(lambda: not slurm_says("squeue", "--noheader"))


@pytest.fixture(autouse=True)
def empty_queue(slurm, project):
    """A job stays listed while it ends, and the next test would count it as its own."""
    yield
    slurm_says("scancel", f"--user={os.getuid()}")
    wait_for_empty_queue(project)


def logs(project):
    return "".join(path.read_text() for path in project.folder.glob("slurm/*/*_log.out"))


def submit(project, **options):
    assert not project.run_here(launcher="slurm", detach=True, **options)


def wait_until_ended(project):
    wait_for_empty_queue(project)
    return project.states()


def wait_for_steps(project):
    taken = len(project.steps_taken())
    project.wait_for(lambda: len(project.steps_taken()) > taken + 4)


def preempt():
    slurm_says("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")


def test_queued_jobs_give_the_local_scores_despite_the_sites_variables_and_later_edits(
    project, undisturbed, monkeypatch, capsys
):
    project = type(project)(project.path / "it's 100% of %20x")
    settings = {"cpus": 1, "score_jobs": True, "setup": ["echo set-up ran"]}
    project.write_long(2, slurm=settings | {"sbatch": {"hold": True, "mem-per-cpu": "1G"}})
    with monkeypatch.context() as site:
        site.setenv("SBATCH_EXPORT", "NONE")
        site.setenv("SRUN_EXPORT_ENV", "NONE")
        site.setenv("SBATCH_PARTITION", "nowhere")
        site.setenv("SBATCH_JOB_NAME", "other")
        site.setenv("SQUEUE_PARTITION", "urgent")
        submit(project)
        assert capsys.readouterr().out.count("Submitted job") == 2
        (project.path / "dots.npz").chmod(0o440)
        submit(project)
        assert "Already queued or running: 2 runs" in capsys.readouterr().out
        assert {now.state for now in project.states()} == {"queued"}
    (project.path / "odd.py").write_text("raise SystemExit")
    (project.path / "study.yaml").unlink()
    slurm_says("scontrol", "release", ",".join(slurm_says("squeue", "-h", "-o", "%F").split()))
    assert [now.state for now in wait_until_ended(project)] == ["done"] * 2, logs(project)
    assert len(set(project.scores()) & undisturbed) == 4
    assert logs(project).count("set-up ran") == 4
    assert logs(project).count("Loading pickle") == 4  # one worker a job, on its two CPUs


@pytest.mark.slow
def test_a_preemption_with_a_grace_time_saves_and_requeues(project, undisturbed):
    project.write_long(slurm=SMALL | {"partition": "grace", "requeues": 0})
    project.pause(0.5)
    submit(project)
    wait_for_steps(project)
    preempt()
    project.wait_for(lambda: "saved because of a preemption" in logs(project), seconds=60)
    project.pause(0)
    assert [now.state for now in wait_until_ended(project)] == ["done"]
    assert set(project.scores()) < undisturbed
    assert logs(project).count("job starting") == 2
    assert project.steps_taken().count(1) == 1  # it went on from where it was


@pytest.mark.slow
def test_runs_survive_a_time_limit_a_requeue_and_a_preemption(project, undisturbed):
    project.write_long(slurm=SMALL | {"minutes": 1})
    project.pause(1.5)
    process = project.start("run", "study.yaml", "--device", "cpu", "--launcher", "slurm")

    def restarted(times):
        project.wait_for(lambda: logs(project).count("job starting") > times, seconds=300)

    wait_for_steps(project)
    slurm_says("scontrol", "requeue", project.states()[0].task.job_id)
    restarted(1)
    wait_for_steps(project)
    preempt()
    restarted(2)
    project.wait_for(lambda: "requeue 1 of 10" in logs(project))
    project.pause(0)
    assert "1 done" in process.communicate(timeout=400)[0]
    assert "PREEMPTION" in logs(project)
    assert set(project.scores()) < undisturbed
    assert project.steps_taken().count(1) == 1


@pytest.mark.slow
def test_lost_jobs_are_reported_with_their_causes_and_retried(project):
    project.write(ODD | {"trouble": ["none", "raise", "die", "hoard"]}, seeds=1, slurm=SMALL)
    assert "1 done, 3 failed" in project.spawn_run("--launcher", "slurm", status=1)
    runs = {run["params"]["trouble"]: run for run in project.runs()}
    assert runs["raise"]["cause"] == "RuntimeError: a bug in the loss"
    assert "killed" in runs["die"]["cause"]
    assert "out of memory" in runs["hoard"]["cause"]
    assert Path(runs["hoard"]["log"]).exists()
    (project.path / "mended").touch()
    assert "4 done" in project.spawn_run("--launcher", "slurm")


@pytest.mark.slow
def test_cancelling_keeps_the_progress_and_requeues_nothing(project):
    project.write_long(2, slurm=SMALL | {"partition": "grace", "array_parallelism": 1})
    project.pause(0.5)
    submit(project)
    wait_for_steps(project)
    assert "Cancelled 2 Slurm jobs" in project.bench("cancel", "dots")
    states = wait_until_ended(project)
    assert all(now.state == "failed" and "cancelled" in now.cause for now in states)
    assert sorted(now.step for now in states) == [0, max(project.steps_taken()) + 1]


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_a_job_whose_gpu_does_not_work_fails_and_its_scoring_job_ends(project):
    project.write(seeds=1, slurm=SMALL)
    output = project.bench("run", "study.yaml", "--launcher", "slurm", status=1)
    assert "cannot use cuda:0" in output
    assert not project.files("checkpoint-*")
    wait_until_ended(project)


@pytest.mark.slow
def test_a_study_larger_than_an_array_is_split_and_each_part_is_scored(project, undisturbed):
    project.write_long(3, slurm=SMALL | {"array_size": 2, "score_jobs": True})
    assert project.spawn_run("--launcher", "slurm").count("Submitted job") == 4
    assert set(project.scores()) == undisturbed


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("no-such-module load", "exit code 127 at: no-such-module load"),
        ("exit 3", "exit code 3 at: exit 3"),
    ],
)
def test_a_failing_setup_line_is_named_with_its_exit_code(project, line, words):
    (project.path / "env.sh").write_text("false\ntrue\n")
    harmless = [f". {project.path}/env.sh", "false && echo never", "false || true"]
    project.write(seeds=1, slurm=SMALL | {"setup": [*harmless, line, "echo too far"]})
    (cause,) = project.run_here(launcher="slurm")
    assert f"slurm.setup failed with {words}" in cause
    assert "too far" not in logs(project)


def test_a_job_that_can_never_start_names_the_setting_and_is_replaced(project):
    project.write(seeds=1, slurm=SMALL | {"partition": "lean"})
    (cause,) = project.run_here(launcher="slurm")
    # Slurm gives the vaguer reason until its scheduler has looked at the job.
    assert re.search(r"cannot start: (MaxMemPerLimit|PartitionConfig): .*slurm\.memory_gb", cause)
    project.write(seeds=1, slurm=SMALL | {"partition": "theirs"})
    (cause,) = project.run_here(launcher="slurm")
    assert re.search(r"cannot start: .*change .*slurm\.partition", cause)
    assert slurm_says("squeue", "-h", "-o", "%P").split() == ["theirs"]


@pytest.mark.slow
def test_a_bundle_trains_again_as_jobs_which_the_page_follows(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_FOLDER", str(project.path))
    project.write({"name": "odd.py:Odd"})
    assert not project.run_here()
    (sent := tmp_path / "sent").mkdir()
    shutil.copy(project.path / "dots.npz", sent)
    bundle, db = disbench.bundle("dots", project.db, out=sent / "dots.zip"), sent / "results.db"
    options = {"launcher": "slurm", "device": "cpu", "trust": True}
    (sent / "held.yaml").write_text("slurm: {partition: main, sbatch: {hold: true}}")
    disbench.run_study(bundle, db, site=sent / "held.yaml", detach=True, **options)
    jobs = disbench.status(db).set_index("run_id").job
    with closing(Library(db)) as library:
        get = create_app(library, "secret", 1).test_client().get
        assert get("/table?token=secret").text.count('"queued"') == 2
        assert f"Queued as Slurm job {jobs.iloc[0]}." in get(f"/runs/{jobs.index[0]}/state").text
        slurm_says("scancel", *jobs)
        project.wait_for(lambda: "2 failed" in get("/progress").text)
    scores = disbench.run_study(bundle, db, **options)
    assert len(scores) == 4 and scores.difference.abs().max() < 1e-9


def test_a_refused_job_names_the_setting_and_leaves_no_half_of_a_pair(project):
    project.write(slurm={"score_jobs": True, "score_partition": "nowhere"})
    with pytest.raises(UsageError, match=r"(?s)invalid partition.*change slurm\.score_partition"):
        submit(project)
    assert {now.state for now in wait_until_ended(project)} == {"failed"}


def test_a_path_that_would_take_job_ids_is_refused_before_any_work(project):
    project = type(project)(project.path / "50%all")
    with pytest.raises(UsageError, match=r"because of the '%a'.*--db"):
        submit(project)
    assert not project.folder.exists()


@pytest.mark.slow
def test_one_detached_submission_tunes_and_then_trains_the_local_winner(project, twin):
    model = {"name": "beta_vae", "beta": {"log_uniform": [0.1, 10]}}
    for folder in project, twin:
        folder.write(
            model, tune={"trials": 2, "seeds": 1}, slurm=SMALL | {"sbatch": {"hold": True}}
        )
    submit(project, stack_size=2)
    submit(project, stack_size=2)
    held = slurm_says("squeue", "--noheader", "--format=%i").split()
    assert len(held) == 2
    assert [now.state for now in project.states()] == ["queued"] * 4
    slurm_says("scontrol", "release", ",".join(held))
    assert [now.state for now in wait_until_ended(project)] == ["done"] * 4
    assert not twin.run_here(stack_size=2)
    assert project.scores() == twin.scores()


@pytest.mark.slow
def test_a_failed_trial_keeps_the_winner_waiting_and_the_same_command_goes_on(project):
    model = ODD | {"trouble": {"choice": ["raise"]}}
    project.write(
        model, seeds=1, tune={"trials": 1, "seeds": 1}, slurm=SMALL | {"score_jobs": True}
    )
    trial, final = project.run_here(launcher="slurm")
    assert "a bug in the loss" in trial
    assert "no winner yet" in final
    (project.path / "mended").touch()
    assert not project.run_here(launcher="slurm")
    assert [now.state for now in project.states()] == ["done"] * 2
