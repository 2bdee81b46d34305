"""Training curves as TensorBoard's event files, written while the runs train."""

from collections.abc import Sequence
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from disbench.spec import RunSpec, to_json
from disbench.training.curves import Curves


class Boards:
    """A folder for each run of a stack. A resumed run replaces what it had written before."""

    def __init__(self, folder: Path, runs: Sequence[RunSpec]) -> None:
        self._writers, self._written = [], 0
        for run in runs:
            parts = [run.dataset, run.regime, run.model, f"seed{run.seed}-{run.id}"]
            path = folder.joinpath(*(part.replace(":", "-") for part in parts))
            self._writers.append(SummaryWriter(str(path), purge_step=0))
            self._writers[-1].add_text("settings", to_json(run.as_dict()))

    def write(self, curves: Sequence[Curves], step: int) -> None:
        """The windows that have filled since the last call."""
        for writer, own in zip(self._writers, curves, strict=True):
            points = [(at, term, y) for term, line in own.points().items() for at, y in line]
            for at, term, value in sorted(points):
                if self._written < at <= step:
                    writer.add_scalar(term, value, at)
            writer.flush()
        self._written = step

    def close(self) -> None:
        for writer in self._writers:
            writer.close()
