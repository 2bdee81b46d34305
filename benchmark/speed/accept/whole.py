"""`bench run` itself: two stacks, stopped and resumed, beside an undisturbed twin in float32."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from disbench.api.results import load_results
from disbench.speed.accept.checks import Check, check, no_fallback
from disbench.speed.accept.fast_path import fastest, is_judged
from disbench.speed.measure import training_records
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint
from disbench.training.modes import Mode

MOST_IDLE, USUAL_STEPS = 0.15, 50_000
_METRICS = ["reconstruction", "mig"]


@dataclass(frozen=True)
class Trial:
    folder: Path
    device: str
    stack: int
    steps: int
    dataset: dict[str, Any]
    model: dict[str, Any]
    seeds: int
    precision: str = "auto"

    @property
    def early(self) -> int:
        return self.steps // 10

    @property
    def results(self) -> ResultsFolder:
        return ResultsFolder.beside(self.folder / "results.db")

    def start(self) -> subprocess.Popen:
        study = {
            "dataset": self.dataset,
            "models": [self.model],
            "seeds": self.seeds,
            "train": {"steps": self.steps, "precision": self.precision},
            "checkpoints": {"at": [self.early], "keep": "all"},
            "metrics": _METRICS,
        }
        self.folder.mkdir(exist_ok=True)
        (self.folder / "study.yaml").write_text(json.dumps(study))
        flags = ["--device", self.device, "--stack-size", str(self.stack)]
        command = [sys.executable, "-m", "disbench", "run", "study.yaml", *flags]
        return subprocess.Popen(command, cwd=self.folder)

    def finish(self) -> None:
        if status := self.start().wait():
            raise SystemExit(f"`bench run` ended with status {status}")

    def early_checkpoints(self) -> dict[Path, int]:
        paths = (self.results.run(i).checkpoint(self.early) for i in self.results.run_ids())
        return {path: path.stat().st_mtime_ns for path in paths if path.exists()}

    def scores(self) -> Any:
        """[seeds, metrics], at the last step."""
        rows = load_results(self.folder / "results.db")
        return rows[rows["step"] == self.steps].set_index("seed").sort_index()[_METRICS]


def checks(device: torch.device) -> Iterator[Check]:
    with TemporaryDirectory(prefix="disbench-accept-") as scratch:
        data: dict[str, Any] = {"name": "dsprites"}
        trial = Trial(
            Path(scratch, "stopped"), str(device), 32, 3000, data, {"name": "beta_tcvae"}, 64
        )
        if device.type != "cuda":
            small = {"name": "beta_tcvae", "architecture": "mlp_small"}
            data = data | {"resolution": 16, "test_size": 1000}
            trial = replace(trial, stack=2, steps=1000, dataset=data, model=small, seeds=4)
        yield from _stopped_and_resumed(trial, device)

        seeds = min(8, trial.stack)
        twin = replace(trial, folder=Path(scratch, "twin"), seeds=seeds, precision="float32")
        twin.finish()
        ours, theirs = (
            each.scores()["reconstruction"].iloc[:seeds].mean() for each in (trial, twin)
        )
        # A CPU trains both in float32, and rounds differently only if its threads differ.
        passed = abs(ours / theirs - 1) <= (0.03 if device.type == "cuda" else 0.003)
        detail = f"mean reconstruction {ours:.3f}, and {theirs:.3f} undisturbed in float32"
        yield check("same result", passed, "wrong", detail, resumed=ours, float32=theirs)


def _stopped_and_resumed(trial: Trial, device: torch.device) -> Iterator[Check]:
    began, process = time.perf_counter(), trial.start()
    while process.poll() is None and not trial.early_checkpoints():
        time.sleep(0.05)
    process.terminate()
    process.wait()
    before = trial.early_checkpoints()
    stops = [trial.results.run(path.parent.name).checkpoint_steps()[-1] for path in before]
    if not stops or min(stops) == trial.steps:
        raise SystemExit("`bench run` could not be stopped in mid-training")
    trial.finish()
    wall = time.perf_counter() - began

    def each_step_once(run_id: str) -> bool:
        last = Checkpoint.read(trial.results.run(run_id).checkpoint(trial.steps))
        counts = {t.item() for name, t in last.state.items() if name.startswith("adam.count.")}
        return counts | {last.curves["loss"][1].sum()} == {trial.steps}

    faults = {
        "it trained saved steps again": not before.items() <= trial.early_checkpoints().items(),
        "Adam or the curves lost steps": not all(map(each_step_once, trial.results.run_ids())),
    }
    said = "; ".join(fault for fault, found in faults.items() if found)
    yield check("resume", not said, "wrong", said or f"from step {min(stops)} of {trial.steps}")

    scored = len(trial.scores().dropna())
    yield check("scores", scored == trial.seeds, "wrong", f"{scored} of {trial.seeds} runs")

    records = training_records(trial.results)
    modes = {f"{record.engine}, stack of {record.stack_size}" for record in records}
    on_gpu = replace(fastest(device)[1], compiled=False)
    wanted = (
        f"{on_gpu if device.type == 'cuda' else Mode(cpu_kernels=True)}, stack of {trial.stack}"
    )
    yield no_fallback("mode", modes, wanted, [note for r in records for note in r.notes])

    if device.type == "cuda":
        training = sum(record.seconds or 0 for record in records)
        waiting = wall - training
        idle = waiting / (waiting + training * USUAL_STEPS / trial.steps)
        detail = (
            f"{waiting:.0f} s of {wall:.0f}, which would be {idle:.0%} at {USUAL_STEPS:,} steps"
        )
        passed = idle <= MOST_IDLE or not is_judged(device)
        yield check("idle GPU", passed, "slow", detail, idle=waiting / wall, projected_idle=idle)
