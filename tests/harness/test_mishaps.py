"""The same command again, after anything, gives the scores of an undisturbed study."""

import os
import random
import resource
import signal
import subprocess
import time

import pytest

ODD = {"name": "odd.py:Odd"}
RUN = ("run", "study.yaml", "--device", "cpu", "--workers", "2")


def train(steps):
    return {"steps": steps, "batch_size": 16, "precision": "float64"}


def workers_of(process):
    listing = subprocess.run(
        ["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], capture_output=True, text=True
    )
    rows = (line.split(maxsplit=2) for line in listing.stdout.splitlines())
    return [
        int(pid)
        for pid, parent, args in rows
        if int(parent) == process.pid and "LokyProcess" in args
    ]


def test_ctrl_c_saves_and_the_same_command_goes_on(project, twin):
    for each in project, twin:
        each.write(ODD, seeds=1, train=train(60))
    project.pause(0.2)
    process = project.start(*RUN, start_new_session=True)
    project.wait_for(lambda: 5 in project.steps_taken())
    (run,) = project.runs()
    assert run["state"] == "running"
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    output = process.communicate()[0]
    assert process.returncode == 130, output
    assert "Traceback" not in output
    (run,) = project.runs()
    assert (run["state"], run["step"]) == ("pending", max(project.steps_taken()) + 1)

    project.pause(0)
    project.run()
    twin.run()
    assert project.steps_taken().count(4) == 1
    assert project.scores() == twin.scores()
    assert [path.name for path in project.files("checkpoint-*")] == ["checkpoint-60.safetensors"]


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_kill_9_at_random_moments(project, twin, kills):
    for each in project, twin:
        each.write(
            ODD, seeds=2 * kills, train=train(60), checkpoints={"minutes": 0.001, "at": [25]}
        )
    rng = random.Random(kills)
    project.pause(0.02)
    for _ in range(kills):
        before = len(project.steps_taken())
        process = project.start(*RUN)
        if rng.random() < 0.8:
            project.wait_for(lambda: len(project.steps_taken()) > before)  # noqa: B023
        time.sleep(rng.uniform(0, 2.5))
        victims = workers_of(process)
        for pid in rng.sample(victims, rng.randint(0, len(victims))):
            os.kill(pid, signal.SIGKILL)
            time.sleep(rng.uniform(0, 0.3))
        assert process.poll() is None
        process.kill()
        process.communicate()  # returns once the orphans have ended too
    project.pause(0)
    project.bench(*RUN)
    twin.bench(*RUN)
    assert len(twin.scores()) == 4 * kills
    assert project.scores() == twin.scores()
    assert project.sql("SELECT * FROM curves ORDER BY 1, 2") == twin.sql(
        "SELECT * FROM curves ORDER BY 1, 2"
    )


def test_two_commands_at_once_train_each_run_once_while_a_report_reads(project):
    project.write(ODD, seeds=6)
    project.pause(0.1)
    both = [project.start(*RUN) for _ in range(2)]
    project.wait_for(lambda: project.files("scores-*"))
    assert "mig" in project.bench("report")
    for process in both:
        assert "6 done" in process.communicate()[0]
        assert process.returncode == 0
    assert project.steps_taken().count(10) == 6
    assert len(project.scores()) == 12


def tear(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_torn_files_are_named_and_their_work_is_redone(finished):
    scores = finished.scores()
    first, second = sorted(finished.folder.glob("runs/*"))
    for path in (
        first / "training.json",
        first / "checkpoint-20.safetensors",
        *second.glob("scores-*"),
    ):
        tear(path)
    assert "2 done" in finished.run()  # the database still has it all
    assert finished.scores() == scores

    finished.db.unlink()
    output = finished.run()
    assert f"{first / 'training.json'} is damaged" in output
    assert f"{first / 'checkpoint-20.safetensors'} is damaged" in output
    assert finished.scores() == scores
    assert len(finished.files("*.damaged")) == 3
    assert finished.sql("SELECT count(*) FROM trainings") == [(2,)]


def test_torn_codes_are_made_again(finished):
    tear(next(iter(finished.files("codes-*"))))
    finished.write(metrics=["irs"])
    assert "codes-20-test.npz is damaged" in finished.run(status=1)
    finished.run()
    assert len(finished.scores()) == 6


def test_a_disk_that_takes_no_more_loses_nothing(finished):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19))

    scores = finished.scores()
    finished.write(seeds=3)
    output = finished.run(status=1, preexec_fn=limit_files)
    assert "checkpoint-20.safetensors: File too large" in output
    assert finished.scores() == scores
    assert not finished.files(".*.tmp")
    finished.run()
    assert len(finished.scores()) == 6
