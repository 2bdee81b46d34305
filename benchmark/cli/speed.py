"""`bench speed`"""

import platform
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from disbench.base.errors import UsageError, suggest
from disbench.cli.common import option

if TYPE_CHECKING:
    from disbench.speed.accept.checks import Check
    from disbench.speed.measure import Row

_REPORT = "gpu-acceptance.json"
_TIMING = "What to time"
_ACCEPT = "Checking a GPU"
_LAYOUT = "  {:<26}{:>10}{:>8}{:>9}{:>9}  {}"


def speed(
    work: Annotated[
        str | None,
        option(
            "The workloads to time: `beta_tcvae`, `factor_vae`, `colour`, `mlp_small`, "
            "`intervention` or `infogan_cr`. By default, all of them.",
            "A,B",
            panel=_TIMING,
        ),
    ] = None,
    stacks: Annotated[
        str | None,
        option(
            "The numbers of runs to train together as one vectorised model. By default, "
            "1,8,32,128 on a GPU and 1 on a CPU.",
            "N,M",
            panel=_TIMING,
        ),
    ] = None,
    steps: Annotated[
        int | None,
        option(
            "The number of training steps to time. By default, 2,000 on a GPU and 80 on a CPU.",
            "N",
            panel=_TIMING,
            min=1,
        ),
    ] = None,
    study: Annotated[
        bool,
        option(
            "Whether to also time a whole study, with its scoring. By default it is timed.",
            panel=_TIMING,
        ),
    ] = True,
    device: Annotated[
        str,
        option(
            "`auto` uses the first GPU, or the CPU if there is none. You can also give `cpu`, "
            "or a GPU such as `cuda:1`.",
            "NAME",
        ),
    ] = "auto",
    disent_python: Annotated[
        str,
        option(
            "A Python interpreter that has disent installed. By default, the one that runs "
            "disbench.",
            "PATH",
            panel=_TIMING,
            show_default=False,
        ),
    ] = sys.executable,
    accept: Annotated[
        bool,
        option(
            "Instead of the benchmark, check that this GPU computes the right numbers and is "
            "fast enough. This takes at most 8 minutes. The exit status is 0 for a pass, 1 for "
            "wrong numbers, and 2 if a fast path failed, training was too slow or a stage did "
            "not finish. With `--device cpu` it rehearses each stage at a small size.",
            panel=_ACCEPT,
            flag="--accept",
        ),
    ] = False,
    out: Annotated[
        Path | None,
        option(
            f"The file for the report of --accept. By default, `{_REPORT}`.", "FILE", panel=_ACCEPT
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        option(
            "Repeat all timings this many times, and show the median. By default, 1 on a GPU "
            "and 3 on a CPU.",
            "N",
            panel=_TIMING,
            min=1,
        ),
    ] = None,
) -> None:
    """Measure training speed and memory, or check a new GPU.

        bench speed --work beta_tcvae --stacks 1,32 --rounds 5 --no-study
        bench speed --accept

    It prints the optimiser steps per second, summed over runs, and the peak memory of one process.
    It compares disbench with a plain PyTorch loop, and with the library disent if that is
    installed.
    """
    import torch

    from disbench.datasets import DATASETS
    from disbench.launch import devices
    from disbench.speed.measure import WORKLOADS, Benchmark, middle

    if accept and (work or stacks or steps or rounds or not study):
        raise UsageError("--accept has fixed sizes: it takes only --device and --out.")
    if out and not accept:
        raise UsageError("--out names the report of --accept. Add --accept.")
    gpu = next(iter(devices.choose_gpus(device, typer.echo)), None)
    if accept:
        if not gpu and device != "cpu":
            raise UsageError(
                "there is no working GPU to accept. --device cpu rehearses the checks."
            )
        raise typer.Exit(_accept(gpu or "cpu", out or Path(_REPORT)))
    names = work.split(",") if work else list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        raise UsageError(f"unknown --work '{unknown[0]}'. {suggest(unknown[0], WORKLOADS)}")
    sizes = (stacks or ("1,8,32,128" if gpu else "1")).split(",")
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise UsageError(f"--stacks takes sizes such as 1,8,32, not '{stacks}'.")

    processes = 1 if gpu else devices.cpu_workers(0)
    benchmark = Benchmark(gpu or "cpu", processes, steps or (2000 if gpu else 80), disent_python)
    machine = torch.cuda.get_device_name(gpu) if gpu else f"{processes} {platform.machine()} cores"
    DATASETS["dsprites"]().prepare()
    typer.echo(f"{machine}, torch {torch.__version__}. Steps per second are summed over runs.")
    typer.echo(_LAYOUT.format("", "steps/s", "ratio", "peak GB", "wall s", "").rstrip())
    for name in names:
        typer.echo(name)
        first, turns = None, range(rounds or (1 if gpu else 3))
        for row in middle([list(benchmark.rows(name, [*map(int, sizes)])) for _ in turns]):
            first = first or row
            _print(row, first.rate)
    if study:
        typer.echo("whole study")
        _print(benchmark.whole_study(), None)


def _print(row: "Row", baseline: float | None) -> None:
    cells = [
        f"{row.rate:,.1f}" if row.rate else "",
        f"{row.rate / baseline:.2f}" if row.rate and baseline else "",
        f"{row.bytes / 1e9:.2f}" if row.bytes else "",
        f"{row.seconds:.0f}" if row.seconds else "",
    ]
    typer.echo(_LAYOUT.format(row.way, *cells, row.remark).rstrip())


def _accept(device: str, out: Path) -> int:
    from disbench.speed.accept.stages import accept

    def show(stage: str, found: "Check") -> None:
        verdict = found.verdict if found.verdict in ("ok", "skipped") else found.verdict.upper()
        typer.echo(f"{stage:<11}{verdict:<11}{found.name}: {found.detail}".removesuffix(": "))

    report = accept(device, out, show)
    typer.echo("\n| Work | Steps/s | One plain model | Ratio | Peak GB | Set-up s |")
    typer.echo("| --- " * 6 + "|")
    for f in (found.figures for found in report.checks() if "rate" in found.figures):
        typer.echo(
            f"| {f['work']} | {f['rate']:,.1f} | {f['baseline']:,.1f} | "
            f"{f['rate'] / f['baseline']:.2f} | {f['bytes'] / 1e9:.1f} | {f['setup_seconds']:.0f} |"
        )
    endings = [
        "Passed" if device != "cpu" else "Passed on the CPU, which says nothing of a GPU",
        "WRONG NUMBERS: do not trust results from this machine",
        "Not accepted: a fallback, too slow, or unfinished. No number that was checked is wrong",
    ]
    typer.echo(f"\n{endings[report.status]}. The report is {out}.")
    return report.status
