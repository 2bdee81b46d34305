"""`bench speed --accept` passes on sound code, and fails when a kernel, a gradient or resuming is
broken. Each fault is small enough that training would still look fine."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
import torch

from disbench.speed.accept import fast_path, graph, kernels, stages
from disbench.speed.accept.checks import Check

CPU = torch.device("cpu")
FAULTS = {
    "kernel": """
from disbench.models.kernels import convolutions
def skewed(big, small, sound=convolutions.weight_gradient):
    return sound(big[:, 1:].contiguous(), small[:, 1:].contiguous())  # forgets an image
patch(convolutions, "weight_gradient", skewed)
""",
    "gradient": """
from disbench.training.weights import StackedWeights
def skewed(self, gradients, step, sound=StackedWeights.update):
    halved = {n: g * (0.5 if n.startswith("decoder") else 1) for n, g in gradients.items()}
    return sound(self, halved, step)
patch(StackedWeights, "update", skewed)
""",
    "resume": """
from disbench.training.weights import StackedWeights
def forgetful(self, run, state, sound=StackedWeights.restore):
    sound(self, run, {n: t * 0 if n.startswith("adam.count") else t for n, t in state.items()})
patch(StackedWeights, "restore", forgetful)
""",
}
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


def broken(fault, monkeypatch):
    exec(FAULTS[fault], {"patch": monkeypatch.setattr})


@needs_triton
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs Triton's interpreter")
def test_a_broken_kernel_is_caught(monkeypatch):
    assert next(kernels.checks(CPU)).verdict == "ok"
    broken("kernel", monkeypatch)
    assert next(kernels.checks(CPU)).verdict == "wrong"


@pytest.mark.parametrize("fault", [None, "gradient", "resume"])
def test_a_stack_is_compared_with_a_plain_loop(fault, monkeypatch):
    if fault:
        broken(fault, monkeypatch)
    assert graph.compare("factor_vae", CPU).verdict == ("wrong" if fault else "ok")


@pytest.mark.slow
def test_a_wrong_gradient_is_told_from_the_rounding_of_bfloat16(monkeypatch):
    def errors():
        return {found.verdict for found in fast_path.checks(CPU) if "error of" in found.name}

    assert errors() == {"ok"}
    broken("gradient", monkeypatch)
    assert errors() == {"wrong"}


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [(["ok", "skipped"], 0), (["slow", "wrong"], 1), (["ok", "fallback"], 2), (["unfinished"], 2)],
)
def test_the_status_tells_wrong_numbers_from_slow_ones(verdicts, status, monkeypatch, tmp_path):
    out, meanwhile = tmp_path / "accept.json", []
    monkeypatch.setattr(stages, "_run", lambda *_: [Check(name="", verdict=v) for v in verdicts])
    stages.accept("cpu", out, lambda *_: meanwhile.append(json.loads(out.read_text())["status"]))
    assert json.loads(out.read_text())["status"] == status
    assert 0 not in meanwhile  # a job that is killed never leaves a report of a pass


def test_a_stage_that_hangs_is_stopped(monkeypatch, tmp_path):
    monkeypatch.setattr(stages, "STAGES", {"whole": 0.05})
    report = stages.accept("cpu", tmp_path / "accept.json", lambda *_: None)
    assert (report.status, [found.verdict for found in report.checks()]) == (2, ["unfinished"])


@pytest.mark.slow
@needs_triton
@pytest.mark.parametrize(
    ("fault", "wrong"),
    [
        (None, set()),
        ("kernel", {"kernels"}),
        ("gradient", {"graph", "fast_path"}),
        ("resume", {"graph", "whole"}),
    ],
)
def test_the_command_names_the_stages_that_a_fault_reaches(fault, wrong, tmp_path):
    if fault:
        (tmp_path / "sitecustomize.py").write_text(f"patch = setattr\n{FAULTS[fault]}")
    command = [sys.executable, "-m", "disbench", "speed", "--accept", "--device", "cpu"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    status = subprocess.run([*command, "--out", "accept.json"], cwd=tmp_path, env=env).returncode
    report = stages.Acceptance.model_validate_json((tmp_path / "accept.json").read_text())
    found = {n for n, s in report.stages.items() if any(c.verdict == "wrong" for c in s.checks)}
    assert (status, found) == (int(bool(fault)), wrong)
