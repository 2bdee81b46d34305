"""The Triton kernels against torch: on the GPU if there is one, else in Triton's interpreter."""

import importlib.util
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from disbench.models.kernels.check import kernel_error
from disbench.models.networks import Conv
from disbench.training.modes import Mode

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
DTYPE, TOLERANCE = (torch.bfloat16, 0.02) if GPU else (torch.float32, 1e-5)


@pytest.mark.parametrize(
    ("channels", "side"),
    [([1, 32], 40), ([3, 32], 8), ([32, 32], 8), ([32, 64], 6), ([64, 64], 4), ([1, 16, 32], 8)],
)
@pytest.mark.parametrize("up", [False, True])
def test_outputs_and_gradients_match_torch(channels, side, up):
    if up:
        channels, side = channels[::-1], side >> (len(channels) - 1)
    assert kernel_error(channels, side, up, DEVICE, DTYPE) < TOLERANCE


def losses(trainer):
    return [curves.points()["loss"] for curves in trainer.curves]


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

    right = convolutions.weight_gradient
    monkeypatch.setattr(convolutions, "weight_gradient", lambda *args: right(*args).flip(1))
    trainer = lab.train(
        [lab.member("vae")], precision="float32", mode=Mode(kernels=True), device=DEVICE
    )
    assert trainer.mode == Mode()
    assert "without the Triton kernels: RuntimeError: the kernels differ" in trainer.notes[0]


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from disbench.models.kernels import convolutions as c

TYPES = {"BIAS": "*fp32", "D": "*fp32", "R": "i32", "NB": "i32"}
sizes = {"S": 16, "CB": 32, "CS": 32}
for kernel, constants in [
    (c._down, sizes | {"GATE": None, "RELU": True, "BM": 128, "BK": 64}),
    (c._up, sizes | {"BIAS": None, "RELU": False, "BM": 64, "BN": 128}),
    (c._weight_gradient, sizes | {"CHUNK": 1024, "BM": 64, "BK": 128}),
]:
    types = {n: "constexpr" if n in constants else TYPES.get(n, "*bf16") for n in kernel.arg_names}
    built = triton.compile(ASTSource(kernel, types, constants), GPUTarget("cuda", 90, 32))
    print("mma" in built.asm["ptx"] and len(built.asm["cubin"]) > 0)
"""


def test_the_kernels_compile_for_an_h100(tmp_path):
    """The interpreter accepts code that the compiler refuses, and compiling needs no GPU."""
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 3, done.stderr
