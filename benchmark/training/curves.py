"""Loss curves, averaged over windows of steps so that they stay small."""

import numpy as np

POINTS = 200


class Curves:
    """One run's curves. `totals[term]` is [2, windows]: the sums, and the steps in each."""

    def __init__(self, steps: int, totals: dict[str, np.ndarray] | None = None) -> None:
        self._steps, self._window = steps, max(1, -(-steps // POINTS))
        self.totals = dict(totals or {})

    def add(self, term: str, first_step: int, values: np.ndarray) -> None:
        totals = self.totals.setdefault(term, np.zeros((2, POINTS)))
        windows = (first_step + np.arange(len(values))) // self._window
        np.add.at(totals[0], windows, values)
        np.add.at(totals[1], windows, 1)

    def stretched(self, steps: int, done: int) -> "Curves":
        """The first `done` steps, in the windows of a run of `steps`. Split windows are shared."""
        other, old = Curves(steps), np.arange(done) // self._window
        for term, totals in self.totals.items():
            per_step = totals[:, old] / np.bincount(old)[old]
            new = np.arange(done) // other._window
            other.totals[term] = np.stack([np.bincount(new, row, POINTS) for row in per_step])
        return other

    def points(self) -> dict[str, list[tuple[int, float]]]:
        """For each term, (the window's last step, its mean)."""
        return {
            term: [
                (min((window + 1) * self._window, self._steps), float(total / count))
                for window, (total, count) in enumerate(totals.T)
                if count
            ]
            for term, totals in self.totals.items()
        }
