"""AdamW in one pass over memory, which also sums the gradient."""

import ctypes
from collections.abc import Iterable, Sequence
from functools import cache

from torch import Tensor

from disbench.models.kernels.cpu.library import call, compare, in_memory, random


def _words(numbers: list[int]) -> ctypes.Array:
    return (ctypes.c_size_t * len(numbers))(*numbers)


class AdamInC:
    """Updates contiguous tensors in place. A state is a weight, its moments and its step count."""

    def __init__(self, states: Iterable[Sequence[Tensor]]) -> None:
        self._states = list(states)
        rows = ([own[0].numel(), *(t.data_ptr() for t in own)] for own in self._states)
        self._table = _words([word for row in rows for word in row])

    def step(
        self, gradients: Iterable[Tensor], lr: float, betas: tuple[float, float], decay: float
    ) -> Tensor:
        """Returns the sum of all the gradients, which are in the order of the states."""
        _check()
        return self._step([in_memory(gradient) for gradient in gradients], lr, *betas, decay)

    def _step(self, gradients: list[Tensor], *numbers: float) -> Tensor:
        total, places = gradients[0].new_empty(()), _words([g.data_ptr() for g in gradients])
        call("adam", len(gradients), self._table, places, total, *numbers)
        return total


@cache
def _check() -> None:
    """Against the algorithm itself: importing torch.optim's would cost a worker seconds."""
    w, g, m, v = random(*[(70,)] * 4)
    mean, square = 0.8 * m + 0.2 * g, 0.9 * v.abs_() + 0.1 * g**2
    weight = 0.95 * w - 0.1 * mean / (1 - 0.8**3) / ((square / (1 - 0.9**3)).sqrt() + 1e-8)
    total = AdamInC([(w, m, v, w.new_full((), 2))])._step([g], 0.1, 0.8, 0.9, 0.5)
    compare("the kernel of Adam", [w, m, v, total], [weight, mean, square, g.sum()])
