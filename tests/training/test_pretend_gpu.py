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

VARIANTS = ["colour", "flow", "celeba", "exponents", "smooth", "alone", "t4", "mnist"]
# One of each kind of step. The other cases are opt-in.
QUICK = {"beta_tcvae", "factor_vae", "ada_gvae", "sae", "alone"}


def cases(*names):
    return [pytest.param(n, marks=[] if n in QUICK else [pytest.mark.slow]) for n in names]


@pytest.fixture(scope="module")
def found(request):
    """From one process, for the `name` of each of this file's tests that is selected."""
    mine = [item for item in request.session.items if item.path == request.path]
    names = dict.fromkeys(item.callspec.params["name"] for item in mine)
    command = [sys.executable, Path(__file__).with_name("pretend_gpu.py"), *names]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", cases(*METHODS, *VARIANTS))
def test_no_method_waits_for_the_gpu_or_mixes_devices(found, name):
    assert found[name]["faults"] == []


@pytest.mark.parametrize("name", cases("tripod"))
def test_tripods_published_network_needs_6_gb_for_one_run(found, name):
    assert 5e9 < found[name]["bytes_per_run"] < 7e9


@pytest.mark.parametrize("name", cases(*(name for name in METHODS if name != "tripod")))
def test_a_stack_of_32_needs_under_8_gb(found, name):
    dsprites = 700_000 * 64 * 64 if name in ("beta_tcvae", "factor_vae") else 0
    assert 10**8 < 32 * found[name]["bytes_per_run"] < 8e9 - dsprites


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
    assert words in " ".join(found[name]["faults"])
