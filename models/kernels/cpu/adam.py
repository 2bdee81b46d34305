"""AdamW in one pass over memory, which also sums the gradient."""

from functools import cache

from torch import Tensor

from disbench.models.kernels.cpu.library import call, compare, in_memory, random


@cache
def _check() -> None:
    """Against the algorithm itself: importing torch.optim's would cost a worker seconds."""
    w, g, m, v = random(*[(70,)] * 4)
    count, total, v = w.new_full((), 2), w.new_zeros(()), v.abs()
    mean, square = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g**2
    weight = 0.95 * w - 0.1 * mean / (1 - 0.8**3) / ((square / (1 - 0.9**3)).sqrt() + 1e-8)
    call("adam", 70, w, g, m, v, count, total, 0.1, 0.8, 0.9, 0.5)
    compare("the kernel of Adam", [w, m, v, total], [weight, mean, square, g.sum()])


def adam_in_c(
    weight: Tensor,
    gradient: Tensor,
    mean: Tensor,
    square: Tensor,
    count: Tensor,
    total: Tensor,
    lr: float,
    betas: tuple[float, float],
    decay: float,
) -> None:
    """One step, in place, after `count` earlier ones. The gradient's sum is added to `total`."""
    _check()
    arrays = weight, in_memory(gradient), mean, square, count, total
    call("adam", weight.numel(), *arrays, lr, *betas, decay)
