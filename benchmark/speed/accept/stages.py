"""Running the stages, each in a process with a time limit, and the report that they fill."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel, Field

from disbench.provenance import now, versions
from disbench.speed.accept.checks import Check
from disbench.store.files import publish

MARK = "check: "
STAGES = {"machine": 60, "kernels": 90, "graph": 130, "fast_path": 240, "whole": 240}
"""The modules that hold the checks, each with the most seconds that it may take."""
GPU_SECONDS = 465
"""For all stages together. A CPU has no such limit: its speed is not judged."""


class Stage(BaseModel):
    seconds: float = 0
    checks: list[Check] = []


class Acceptance(BaseModel):
    device: str
    began: str = Field(default_factory=now)
    versions: dict[str, str] = Field(default_factory=versions)
    status: int = 2
    """0: passed. 1: wrong numbers. 2: a fallback, too slow, or unfinished."""
    stages: dict[str, Stage] = {}

    def checks(self) -> list[Check]:
        return [found for stage in self.stages.values() for found in stage.checks]

    def write(self, path: Path, finished: bool = False) -> None:
        verdicts = {found.verdict for found in self.checks()} - {"ok", "skipped"}
        self.status = 1 if "wrong" in verdicts else 2 if verdicts or not finished else 0
        publish(path, self.model_dump_json(indent=1).encode())


def accept(device: str, out: Path, show: Callable[[str, Check], None]) -> Acceptance:
    """Run every stage. `out` is rewritten after each check, so that it outlasts a killed job."""
    report = Acceptance(device=device)
    report.write(out)
    deadline = time.monotonic() + (math.inf if device == "cpu" else GPU_SECONDS)
    for name, limit in STAGES.items():
        stage = report.stages[name] = Stage()
        began = time.monotonic()
        for found in _run(
            name, device, min(limit * (4 if device == "cpu" else 1), deadline - began)
        ):
            stage.checks.append(found)
            stage.seconds = round(time.monotonic() - began, 1)
            report.write(out)
            show(name, found)
    report.write(out, finished=True)
    return report


def _end(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _run(stage: str, device: str, seconds: float) -> Iterator[Check]:
    command = [sys.executable, "-P", "-m", "disbench.speed.accept", stage, device]
    env = os.environ | {"TRITON_INTERPRET": str(int(device == "cpu")), "PYTHONUTF8": "1"}
    process = psutil.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    timer, said = threading.Timer(seconds, _end, [process]), []
    began = time.monotonic()
    timer.start()
    try:
        for line in process.stdout:
            if line.startswith(MARK):
                yield Check.model_validate_json(line.removeprefix(MARK))
            elif line.strip():
                said.append(line.rstrip())
        late = time.monotonic() - began >= seconds
        if status := process.wait():
            cause = said[-1] if said and status > 0 else f"it ended with status {status}"
            detail = f"stopped after {max(seconds, 0):.0f} s" if late else cause
            yield Check(
                name=stage, verdict="unfinished", detail=detail, figures={"output": said[-40:]}
            )
    finally:
        timer.cancel()
        _end(process)
