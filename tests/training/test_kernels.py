"""The Triton kernels against torch: on the GPU if there is one, else in Triton's interpreter."""

import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from disbench.models.kernels.check import ChainShape, kernel_error
from disbench.models.networks import Conv
from disbench.training.modes import Mode

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
DTYPE, TOLERANCE = (torch.bfloat16, 0.02) if GPU else (torch.float32, 1e-5)
slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(autouse=True)
def no_overflow_test(monkeypatch):
    """The interpreter spends half its time on one, whose result it ignores unless `debug` is on."""
    from triton.runtime.interpreter import interpreter_builder as builder

    monkeypatch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))


@pytest.mark.parametrize(
    ("channels", "side"),
    [
        *[([1, 32], 40), ([3, 32], 8), ([32, 64], 6), ([64, 64], 4), ([1, 16, 32], 8)],
        slow([32, 32], 8),
    ],
)
@pytest.mark.parametrize("up", [False, True])
def test_outputs_and_gradients_match_torch(channels, side, up):
    if up:
        channels, side = channels[::-1], side >> (len(channels) - 1)
    assert kernel_error(ChainShape(tuple(channels), up, side, 3), DEVICE, DTYPE) < TOLERANCE


def losses(trainer):
    return [curves.points()["loss"] for curves in trainer.curves]


@pytest.mark.slow
@pytest.mark.skipif(GPU, reason="the next test covers this on a GPU")
def test_a_traced_stack_trains_with_the_kernels_as_without(lab, monkeypatch):
    """Dynamo and AOTAutograd trace as on a GPU; only the generation of code is left out."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(Conv, "channels", (16,))  # the interpreter is slow
    fast, plain = (
        lab.train(
            [lab.member("factor_vae", s, steps=1, lr=1e-3) for s in (0, 1)],
            precision="float32",
            mode=mode,
        )
        for mode in (Mode(kernels=True, compiled=True), Mode())
    )
    assert (fast.mode, fast.notes) == (Mode(kernels=True, compiled=True), [])
    np.testing.assert_allclose(losses(fast), losses(plain), rtol=1e-4)
    moments = [
        {k: v for k, v in t.checkpoint(1).state.items() if "adam.mean" in k} for t in (fast, plain)
    ]
    torch.testing.assert_close(*moments, rtol=1e-2, atol=1e-3)


@pytest.mark.skipif(not GPU, reason="needs a GPU")
@pytest.mark.parametrize("method", ["beta_tcvae", "factor_vae"])
def test_the_fastest_mode_works_on_this_gpu(lab, method):
    mode = Mode(kernels=True, compiled=True, graphed=True)
    fast, plain = (
        lab.train([lab.member(method, s, steps=60) for s in (0, 1)], **options)
        for options in ({"precision": "bfloat16", "mode": mode, "device": "cuda"}, {})
    )
    assert (fast.mode, fast.notes) == (mode, [])
    np.testing.assert_allclose(losses(fast), losses(plain), rtol=0.05)


def test_wrong_kernels_are_not_used(lab, monkeypatch):
    from disbench.models.kernels import convolutions

    monkeypatch.setattr(Conv, "channels", (16,))  # the interpreter is slow
    right = convolutions.weight_gradient
    monkeypatch.setattr(convolutions, "weight_gradient", lambda *args: right(*args).flip(1))
    trainer = lab.train(
        [lab.member("vae")], precision="float32", mode=Mode(kernels=True), device=DEVICE
    )
    assert trainer.mode == Mode()
    assert "without the Triton kernels: RuntimeError: the kernels differ" in trainer.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("sm", ["80", "90"])
def test_each_kernel_of_conv_fits_an_a100_and_an_h100(tmp_path, sm):
    """The interpreter accepts code that the compiler refuses, and compiling needs no GPU."""
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("kernel_resources.py"), sm, "conv"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kernels = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(k["sm"], k["kernel"]) for k in kernels} == {
        (int(sm), name) for name in ("_down", "_up", "_weight_gradient")
    }
    for kernel in kernels:
        # A pixel of the image has only 2 or 8 bytes, and its neighbour may lie outside.
        widest = min(16, 2 * kernel["CB"]) if kernel["kernel"] == "_up" else 16
        assert kernel["store_bytes"] == [widest], kernel
        assert kernel["tensor_cores"] and not kernel["spilled"], kernel
        assert kernel["sm"] == 90 or kernel["shared"] <= 101_376, kernel  # an A10's limit
