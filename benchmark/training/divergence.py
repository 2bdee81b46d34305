"""Finding the step at which a run stopped being finite, and what went first."""

from collections.abc import Sequence

import numpy as np

from disbench.base.errors import listed

GRADIENT = "gradient of "
"""Starts the names of a step's sums of gradients, which are watched but are no curves."""


def first_broken(names: Sequence[str], history: np.ndarray, losses: Sequence[str]) -> str:
    """What was not finite in `history` [names], one step's log, in the order of computing.

    A phase logs its loss, its terms, then its gradients. All that follows a break is broken by it.
    """
    broken = [name for name, value in zip(names, history, strict=True) if not np.isfinite(value)]
    later = [name for name in names[names.index(broken[0]) + 1 :] if name in losses]
    phase = [name for name in broken if not later or names.index(name) < names.index(later[0])]
    if phase[0].startswith(GRADIENT):
        modules = listed([f"`{name.removeprefix(GRADIENT)}`" for name in phase])
        return f"the gradient of {modules} was not finite, while the loss still was"
    terms = [name for name in phase if name not in losses and not name.startswith(GRADIENT)]
    value = history[names.index((terms or phase)[0])]
    if not terms:
        return f"`{phase[0]}` was {value}, while each of its recorded terms was finite"
    if len(terms) == 1:
        return f"the term `{terms[0]}` was {value}"
    return f"the terms {listed([f'`{name}`' for name in terms])} were not finite"
