"""The least memory that training one run needs, found on tensors with shapes but no numbers."""

from contextlib import suppress

import torch
from torch import Tensor

from disbench.models import Batch, Method, Noise
from disbench.training.trial import no_breakpoints


class _Shapes(Noise):
    def _take(self, kind: str, count: int) -> Tensor:
        return torch.empty(count, device="meta")


def least_bytes(model: Method) -> int:
    """Weights, gradients, Adam's two moments, and what the largest loss keeps for its gradient.

    `model` was built on the meta device. Temporaries are not counted, so the truth is higher.
    """
    weights, setup = list(model.parameters()), model.setup
    state = 4 * sum(weight.nbytes for weight in weights)
    if setup.batch_size <= 256 and state < 1e9:  # tracing takes seconds, and would find little
        return state
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage()._cdata] = tensor
        return tensor

    largest, hooks = 0, torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor)
    # A loss that needs real numbers ends the count early. If it is at fault, its runs will say so.
    with torch.device("meta"), torch.enable_grad(), hooks, suppress(Exception), no_breakpoints():
        images = torch.empty(setup.rows_per_step, *setup.image_shape)
        factors = torch.empty(setup.rows_per_step, len(setup.factor_names), dtype=torch.int64)
        batch = Batch.of(setup, images, factors, torch.empty(()), _Shapes(), {})
        for name in dict.fromkeys(phase.loss for phase in model.phases()):
            kept.clear()
            try:
                batch.kept.update(model(name, batch).keep)
            finally:
                for weight in weights:
                    kept.pop(weight.untyped_storage()._cdata, None)
                largest = max(largest, sum(t.untyped_storage().nbytes() for t in kept.values()))
    return state + largest
