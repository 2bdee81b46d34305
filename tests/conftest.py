import gc
import os
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.main
from hypothesis import settings

pytest_plugins = ["databases", "lab", "manual", "projects"]  # the fixtures in support/

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--freeze", action="store_true", help="record the first steps of new versions")


def pytest_collection_modifyitems(items):
    """Long files first, so that no process is left with one while the others have finished."""
    long = ("test_slurm.py", "test_kernels.py", "test_pretend_gpu.py")
    items.sort(key=lambda item: item.path.name not in long)


def pytest_collection_finish():
    """Or the garbage collector walks through torch and the other imports again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def one_parser():
    """Typer would build all of `bench`'s commands again for each call."""
    typer.main.get_command = cache(typer.main.get_command)


@pytest.fixture(scope="session", autouse=True)
def data_home(tmp_path_factory):
    """Keep the tests out of the user's data cache, unless DISBENCH_DATA names one for them."""
    with pytest.MonkeyPatch.context() as patch:
        if "DISBENCH_DATA" not in os.environ:
            patch.setenv("DISBENCH_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("DISBENCH_OFFLINE", "1")
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))  # trusted plugins
        yield Path(os.environ["DISBENCH_DATA"])


@pytest.fixture(scope="session", autouse=True)
def witness_in_this_process():
    """Another would take seconds to import torch. A `bench` that a test starts does use one."""
    from disbench.runs import witnesses

    witnesses.Bystander.apart = witnesses.Bystander.of_method
    witnesses.Bystander.of_method = staticmethod(witnesses.of_method)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real sample files, which are not ours to ship."""
    folder = os.environ.get("DISBENCH_TEST_DATA")
    if not folder:
        pytest.skip("set DISBENCH_TEST_DATA to test against the real files")
    return Path(folder)


@pytest.fixture
def bench(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in an empty folder, at 80 columns."""
    from disbench import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return SimpleNamespace(out=out, err=err, words=" ".join((out + err).split()))

    return call
