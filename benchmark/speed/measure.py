"""The benchmark's rows. Each is measured in fresh processes, with the machine otherwise idle."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from disbench.execution.jobs import THREAD_LIMITS
from disbench.store.folders import ResultsFolder
from disbench.store.records import TrainingRecord, read_record


class Workload(NamedTuple):
    model: str
    channels: int = 1
    architecture: str = "conv"  # of a VAE. The other methods have their default
    side: int = 64
    longer: int = 1  # times the usual steps, so that a small network is timed for as long


WORKLOADS = {
    "beta_tcvae": Workload("beta_tcvae"),
    "factor_vae": Workload("factor_vae"),
    "colour": Workload("beta_tcvae", channels=3),
    "mlp_small": Workload("beta_tcvae", architecture="mlp_small", side=32, longer=20),
    "intervention": Workload("intervention"),
    "infogan_cr": Workload("infogan_cr"),
}


@dataclass(frozen=True)
class Row:
    way: str
    rate: float | None = None  # optimiser steps per second, summed over runs and processes
    bytes: int | None = None  # the peak of one process
    seconds: float | None = None  # of the whole command
    remark: str = ""


def middle(rounds: Sequence[Sequence[Row]]) -> Iterator[Row]:
    """Of each way, the round with the median rate, or one that failed. The baseline comes first."""
    for rows in zip(*rounds, strict=True):
        if failed := [row for row in rows if not row.rate]:
            yield failed[0]
            continue
        rates = [row.rate or 0 for row in rows]
        row = rows[rates.index(statistics.median_low(rates))]
        ratios = [
            rate / own[0].rate for rate, own in zip(rates, rounds, strict=True) if own[0].rate
        ]
        if len(ratios) > 1 and rows[0] is not rounds[0][0]:
            spread = f"{min(ratios):.2f} to {max(ratios):.2f} by round"
            row = replace(row, remark=f"{spread}; {row.remark}".removesuffix("; "))
        yield row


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
        work = WORKLOADS[workload]
        solo = self.steps * work.longer
        for way in ["graph", "eager"] if self.on_gpu else ["eager"]:
            command = [sys.executable, "-m", "disbench.speed.baselines", workload, self.device]
            yield self._timed(f"plain PyTorch, {way}", [*command, str(solo), way])
        if (work.model, work.architecture) == ("beta_tcvae", "conv"):
            command = [self.disent_python, str(Path(__file__).with_name("peer.py"))]
            yield self._timed("disent", [*command, str(work.channels), self.device, str(solo)])
        for size in stacks:
            # A CPU takes as long for a stack's step as for a step of each of its runs.
            steps = solo if self.on_gpu else max(solo // size, min(solo, 10))
            sprites = {"name": "dsprites", "resolution": work.side}
            if not self.on_gpu:
                sprites["test_size"] = 500
            network = {} if work.architecture == "conv" else {"architecture": work.architecture}
            study: dict[str, Any] = {
                "dataset": sprites if work.channels == 1 else {"path": "colour.npz"},
                "models": [{"name": work.model, **network}],
                "seeds": size * self.processes,
                "train": {"steps": steps},
                "metrics": ["reconstruction"],
            }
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
