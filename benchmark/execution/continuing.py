"""Starting a run from the checkpoints of one that differs from it in `steps` alone.

A trial also takes over the training of its twin on the other kind of validation rows.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from disbench.base.errors import listed
from disbench.datasets import DatasetSpec
from disbench.execution.backlog import Work
from disbench.runs.restore import python_state, reads_steps
from disbench.spec import RunSpec
from disbench.store.files import publish
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint, DamagedCheckpoint
from disbench.training.curves import Curves


def afresh(run: RunSpec, lost: list[str]) -> str:
    return (
        f"{run.model} trains afresh, and not from a checkpoint, because each step changes "
        f"{listed(lost)} in Python, which a checkpoint does not save. Count steps with "
        "batch.step, or keep the value in a buffer"
    )


def continue_earlier(
    work: Work, data: DatasetSpec, results: ResultsFolder, keep: Sequence[int]
) -> str:
    """Copy the checkpoints that save the most training, and say whose they were, if any.

    The run must end up with a checkpoint at each step in `keep`, as it would if trained afresh.
    """
    run, folder = work.run, results.run(work.run.id)
    own = folder.checkpoint_steps()
    for twin in (other for other in work.other_lengths if other.steps == run.steps):
        with suppress(FileNotFoundError):
            last = results.run(twin.id).checkpoint(run.steps).read_bytes()
            publish(folder.checkpoint(run.steps), last)
            return (
                f"these trials reuse the weights of the same trials with {twin.validation} "
                "validation rows"
            )
    offers: dict[int, RunSpec] = {
        step: other
        for other in work.other_lengths
        for step in results.run(other.id).checkpoint_steps()
        if max(own, default=0) < step < run.steps
    }
    lacking = min((s for s in keep if s and s not in {*offers, *own}), default=run.steps)
    start = max((step for step in offers if step < lacking), default=0)
    if not start or reads_steps(run, data, results, start):
        return ""
    if lost := python_state(run, data, results, start):
        return afresh(run, lost)
    # Oldest first, so that whatever is copied before a failure is a sound place to resume from.
    with suppress(DamagedCheckpoint, FileNotFoundError):
        for step in sorted(s for s in offers if s == start or (s < start and s in keep)):
            found = Checkpoint.read(results.run(offers[step].id).checkpoint(step))
            curves = Curves(offers[step].steps, found.curves).stretched(run.steps, step)
            publish(folder.checkpoint(step), replace(found, curves=curves.totals).to_bytes())
        return f"training goes on from step {start:,} of the same run with fewer or more `steps`"
    return ""
