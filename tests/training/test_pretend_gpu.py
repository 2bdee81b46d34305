"""Every method on fake CUDA tensors: see pretend_gpu.py."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from disbench.models import METHODS

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("g++"), reason="needs Linux and g++"
)


@pytest.fixture(scope="module")
def found():
    command = [sys.executable, Path(__file__).with_name("pretend_gpu.py")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_no_method_waits_for_the_gpu_or_mixes_devices(found):
    assert found["methods"].keys() > METHODS.keys()
    faults = {
        name: stack["faults"]
        for name, all_ in found["methods"].items()
        for stack in all_
        if stack["faults"]
    }
    assert faults == {}


def test_tripods_published_network_needs_6_gb_for_one_run(found):
    assert 5e9 < found["methods"]["tripod"][-1]["bytes_per_run"] < 7e9


@pytest.mark.parametrize("name", [name for name in METHODS if name != "tripod"])
def test_a_stack_of_32_needs_under_8_gb(found, name):
    dsprites = 700_000 * 64 * 64 if name in ("beta_tcvae", "factor_vae") else 0
    assert 10**8 < 32 * found["methods"][name][-1]["bytes_per_run"] < 8e9 - dsprites


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("item", "DataDependentOutput"),
        ("mask", "DynamicOutputShape"),
        ("cpu tensor", "device"),
        ("cpu scalar", "torch's generator"),
        ("upload", "from the CPU"),
        ("random", "Python values change"),
        ("counter", "Python values change"),
        ("slow vmap", "batching rule"),
    ],
)
def test_a_method_that_is_wrong_on_purpose_is_caught(found, name, words):
    assert words in " ".join(found["wrong"][name]["faults"])
