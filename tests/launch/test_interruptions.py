"""The same command again, after anything, gives the scores of an undisturbed study."""

import os
import random
import resource
import select
import signal
import subprocess
import sys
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


def saved_where_it_stopped(project):
    (now,) = project.states()
    return now.state == "pending" and 5 < now.step == max(project.steps_taken()) + 1 < 60


def test_ctrl_c_saves_and_the_same_command_goes_on(project, undisturbed):
    project.write_long()
    project.pause(0.2)
    process = project.start(*RUN, start_new_session=True)
    project.wait_for(lambda: 5 in project.steps_taken())
    assert project.states()[0].state == "running"
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    output = process.communicate()[0]
    assert process.returncode == 130, output
    assert "Traceback" not in output
    assert saved_where_it_stopped(project)

    project.pause(0)
    assert not project.run_here()
    assert project.steps_taken().count(4) == 1
    assert set(project.scores()) < undisturbed
    assert [path.name for path in project.files("checkpoint-*")] == ["checkpoint-60.safetensors"]


@pytest.mark.slow
def test_closing_the_terminal_saves(project):
    project.write_long()
    project.pause(0.2)
    window, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "disbench", *RUN],
        cwd=project.path,
        env=os.environ | {"TEST_FOLDER": str(project.path)},
        preexec_fn=lambda: os.login_tty(terminal),
    )
    os.close(terminal)
    while 5 not in project.steps_taken():
        if select.select([window], [], [], 0.1)[0]:
            os.read(window, 2**16)
    os.close(window)  # from now on, printing fails
    os.killpg(process.pid, signal.SIGHUP)  # as the shell does
    process.wait(timeout=60)
    assert saved_where_it_stopped(project)


def test_kill_9_ends_the_workers_too_and_loses_only_the_unsaved_steps(project, undisturbed):
    project.write_long(checkpoints={"at": [4]})
    project.pause(0.2)
    process = project.start(*RUN)
    project.wait_for(lambda: 6 in project.steps_taken())
    process.kill()
    process.communicate()  # returns once the orphans have ended too
    assert [(now.state, now.step) for now in project.states()] == [("pending", 4)]
    project.pause(0)
    assert not project.run_here()
    assert set(project.scores()) < undisturbed


@pytest.mark.slow
def test_kill_9_at_random_moments(project, twin):
    kills = 20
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


@pytest.mark.slow
def test_two_commands_at_once_train_each_run_once_while_a_report_reads(project):
    project.write(ODD, seeds=4)
    project.pause(0.05)
    both = [project.start(*RUN[:-1], "1") for _ in range(2)]
    project.wait_for(lambda: project.files("scores-*"))
    assert "mig" in project.bench("report")
    for process in both:
        assert "4 done" in process.communicate()[0]
        assert process.returncode == 0
    assert project.steps_taken().count(10) == 4
    assert len(project.scores()) == 8


def test_a_disk_that_takes_no_more_loses_nothing(finished):
    scores, usual = finished.scores(), resource.getrlimit(resource.RLIMIT_FSIZE)
    finished.write(seeds=3)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, usual[1]))
    try:
        (cause,) = finished.run_here()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "checkpoint-20.safetensors: File too large" in cause
    assert finished.scores() == scores
    assert not finished.files(".*.tmp")
    assert not finished.run_here(workers=1)
    assert len(finished.scores()) == 6
