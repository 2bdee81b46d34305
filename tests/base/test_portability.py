"""Systems that lack what Linux on a local disk has."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

from disbench.datasets.cache import build_once
from disbench.store.folders import RunFolder

# Every Python that the test starts runs this first. The standard library and other libraries ask
# `sys.platform` and so still need POSIX here: only disbench's own code is denied it.
WITHOUT_POSIX = """
import builtins, multiprocessing, os, signal, types

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
LACKING = {
    os: '''chown fork getgid getloadavg getpgid getuid geteuid killpg mkfifo nice openpty O_NOFOLLOW
        O_NONBLOCK pread register_at_fork sched_getaffinity sched_setaffinity setsid statvfs sync
        sysconf uname wait wait4 WNOHANG''',
    signal: '''alarm pause pthread_sigmask setitimer SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE
        SIGQUIT SIGSTOP SIGUSR1 SIGUSR2''',
    multiprocessing: "",
}
copies = {}
for module, names in LACKING.items():
    copy = copies[module.__name__] = types.ModuleType(module.__name__)
    vars(copy).update({k: v for k, v in vars(module).items() if k not in names.split()})
copies["multiprocessing"].get_context = lambda how="spawn": multiprocessing.get_context(
    {"spawn": "spawn"}[how]
)
real_import = builtins.__import__

def guarded(name, globals=None, locals=None, fromlist=(), level=0):
    if str((globals or {}).get("__name__")).startswith("disbench."):
        if name in MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}")
        if name in copies:
            return copies[name]
    return real_import(name, globals, locals, fromlist, level)

builtins.__import__ = guarded
"""

USER = """
import importlib, pathlib, disbench, disbench.datasets, disbench.metrics, disbench.models
from disbench.launch import workers

assert not hasattr(workers.signal, "SIGHUP")
for package in disbench, disbench.datasets, disbench.metrics, disbench.models:
    root = pathlib.Path(package.__file__).parent
    for file in root.rglob("*.py"):
        parts = file.relative_to(root).with_suffix("").parts
        if not {"kernels", "migrations", "__main__", "__init__", "peer"} & set(parts):
            importlib.import_module(".".join([package.__name__, *parts]))
scores = disbench.run_study("study.yaml", device="cpu", quiet=True)[["mig", "reconstruction"]]
print(scores.count().sum(), "scores")
"""


def test_everything_imports_and_a_study_runs_without_what_windows_lacks(project):
    project.write(seeds=1)
    (project.path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    env = os.environ | {"PYTHONPATH": str(project.path)}
    command = [sys.executable, "-c", USER]
    done = subprocess.run(command, cwd=project.path, env=env, capture_output=True, text=True)
    assert done.stdout == "2 scores\n", done.stderr


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_flock(request, monkeypatch):
    def refuse(*args):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr("disbench.base.locks._warned", set())


def test_without_flock_a_run_goes_on_with_one_warning(no_flock, tmp_path, caplog):
    folder = RunFolder(tmp_path / "run")
    folder.try_lock().release()
    assert not folder.is_locked()
    assert folder.try_lock() is not None
    assert caplog.text.count(f"{folder.path} is on a file system without flock") == 1


def test_without_flock_two_builders_of_a_cache_leave_each_other_alone(no_flock, tmp_path):
    def slower(folder):
        build_once(tmp_path / "cache", lambda other: (other / "quicker").touch())
        (folder / "slower").touch()

    build_once(tmp_path / "cache", slower)
    assert list(tmp_path.glob("cache*/*")) == [tmp_path / "cache" / "quicker"]
