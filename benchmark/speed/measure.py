"""The benchmark's rows. Each is measured in fresh processes, with the machine otherwise idle."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from disbench.execution.jobs import THREAD_LIMITS
from disbench.store.folders import ResultsFolder
from disbench.store.records import TrainingRecord, read_record

WORKLOADS = {  # name -> (model, channels)
    "beta_tcvae": ("beta_tcvae", 1),
    "factor_vae": ("factor_vae", 1),
    "colour": ("beta_tcvae", 3),
    "intervention": ("intervention", 1),
    "infogan_cr": ("infogan_cr", 1),
}


@dataclass(frozen=True)
class Row:
    way: str
    rate: float | None = None  # optimiser steps per second, summed over runs and processes
    bytes: int | None = None  # the peak of one process
    seconds: float | None = None  # of the whole command
    remark: str = ""


def training_records(results: ResultsFolder) -> list[TrainingRecord]:
    found = [read_record(results.run(run_id).training) for run_id in results.run_ids()]
    return [record for record in found if isinstance(record, TrainingRecord)]


class _Failed(Exception):
    pass


def _outputs(commands: list[list[str]], **options: Any) -> list[str]:
    """Run the commands at once, with one thread each."""
    env = os.environ | dict.fromkeys(THREAD_LIMITS, "1") | options.pop("env", {})
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    try:
        processes = [subprocess.Popen(command, env=env, **pipes, **options) for command in commands]
    except OSError as error:
        raise _Failed(error) from error
    outputs = [process.communicate()[0].strip() for process in processes]
    for process, output in zip(processes, outputs, strict=True):
        if process.returncode:
            lines = output.splitlines() or [f"exit status {process.returncode}"]
            raise _Failed(next((line for line in lines if line.startswith("Failed")), lines[-1]))
    return outputs


@dataclass(frozen=True)
class Benchmark:
    """On a GPU, one process at a time. On a CPU, `processes` at once: one for each core."""

    device: str
    processes: int
    steps: int
    disent_python: str

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    def rows(self, workload: str, stacks: Sequence[int]) -> Iterator[Row]:
        """The baseline comes first: a CUDA graph on a GPU, and the eager loop on a CPU."""
        model, channels = WORKLOADS[workload]
        arguments = [str(channels), self.device, str(self.steps)]
        for way in ["graph", "eager"] if self.on_gpu else ["eager"]:
            command = [sys.executable, "-m", "disbench.speed.baselines", model, *arguments, way]
            yield self._timed(f"plain PyTorch, {way}", command)
        if model == "beta_tcvae":
            script = str(Path(__file__).with_name("peer.py"))
            yield self._timed("disent", [self.disent_python, script, *arguments])
        for size in stacks:
            # A CPU takes as long for a stack's step as for a step of each of its runs.
            steps = self.steps if self.on_gpu else max(self.steps // size, min(self.steps, 10))
            study: dict[str, Any] = {
                "dataset": "dsprites" if channels == 1 else {"path": "colour.npz"},
                "models": [model],
                "seeds": size * self.processes,
                "train": {"steps": steps},
                "metrics": ["reconstruction"],
            }
            if not self.on_gpu and channels == 1:
                study["dataset"] = {"name": "dsprites", "test_size": 500}
            yield self._engine(f"disbench, stack of {size}", study, "--stack-size", str(size))

    def whole_study(self) -> Row:
        """With the six main metrics: 64 runs of 50,000 steps on a GPU, else the laptop study."""
        if not self.on_gpu:
            return self._engine("correlated_dsprites", "correlated_dsprites")
        study = {
            "dataset": "dsprites",
            "regimes": ["independent", "correlated"],
            "models": [{"name": "beta_tcvae", "beta": [2, 4, 6, 8]}],
            "seeds": 8,
            "train": {"steps": 50_000},
        }
        return self._engine("64 runs of 50,000 steps", study)

    def _timed(self, way: str, command: list[str]) -> Row:
        try:
            outputs = _outputs([command] * self.processes)
        except _Failed as error:
            absent = way == "disent" and "No module named" in str(error)
            return Row(way, remark="not installed" if absent else f"failed: {error}")
        found = [
            json.loads(output[output.rindex('{"rate"') :].splitlines()[0]) for output in outputs
        ]
        return Row(way, sum(each["rate"] for each in found), max(each["bytes"] for each in found))

    def _engine(self, way: str, study: dict[str, Any] | str, *flags: str) -> Row:
        """Through `bench run`. The rate comes from the training times that it stores."""
        with TemporaryDirectory(prefix="disbench-speed-") as scratch:
            folder, env = Path(scratch), {}
            if isinstance(study, dict):
                if study["dataset"] == {"path": "colour.npz"}:
                    noise = np.random.default_rng(0).integers(
                        256, size=(4096, 64, 64, 3), dtype="u1"
                    )
                    np.savez(folder / "colour.npz", images=noise)
                    env = {"DISBENCH_DATA": scratch}  # keeps it out of the user's cache
                (folder / "speed.yaml").write_text(json.dumps(study))
                study = "speed.yaml"
            command = [
                sys.executable,
                "-m",
                "disbench",
                "run",
                study,
                "--device",
                self.device,
                *flags,
            ]
            began = time.perf_counter()
            try:
                _outputs([command], cwd=folder, env=env)
            except _Failed as error:
                return Row(way, remark=f"failed: {error}")
            wall = time.perf_counter() - began
            records = training_records(ResultsFolder.beside(folder / "results.db"))
        training = sum(record.seconds or 0 for record in records) / self.processes
        remarks = [
            f"{training / wall:.0%} of it training",
            records[0].engine or "",
            *records[0].notes,
        ]
        return Row(
            way,
            rate=sum(record.step for record in records) / training,
            bytes=max(record.peak_bytes or 0 for record in records),
            seconds=wall,
            remark="; ".join(remarks),
        )
